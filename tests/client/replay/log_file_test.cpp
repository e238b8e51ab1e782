#include "client/replay/log_file.hpp"

#include <gmock/gmock.h>
#include <zlib.h>

#include <fstream>

#include "core/process/scratch_folder.hpp"
#include "tests/support/input_error.hpp"

namespace tutti::replay {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using namespace std::chrono_literals;

class LogFile : public testing::Test {
 protected:
  WorkloadLog read(const std::string& text, std::optional<std::int64_t> nodes = {}) {
    std::ofstream(path_) << text;
    return read_log(path_, nodes);
  }

  std::string error_of(const std::string& text, std::optional<std::int64_t> nodes = 4) {
    return test::input_error_of([&] { read(text, nodes); });
  }

  ScratchFolder folder_;
  std::filesystem::path path_ = folder_.path() / "log";
};

using Swf = LogFile;
using Sacct = LogFile;

TEST_F(Swf, FillsInWhatIsMissingAndCountsWhatIsSkipped) {
  const WorkloadLog log = read(
      "; MaxProcs: 8\r\n\r\n"
      "2 110 0 500 3 1.5 -1 -1 60\r\n"
      "1 100 0  40 9 -1 -1  2 -1 -1 1 1 1 -1 -1 -1 -1 -1\n"
      "3 120 0   0 1 -1 -1  1 60\n"
      "; MaxProcs: was 8 throughout\n"
      "4 130 0  10 -1 -1 -1 -1 60\n"
      "5 140 0  10 9 -1 -1  9 60");
  EXPECT_EQ(log.nodes, 8);
  EXPECT_THAT(log.jobs, ElementsAre(FieldsAre(1, 0s, 2, 40s, 40s), FieldsAre(2, 10s, 3, 60s, 60s)));
  EXPECT_THAT(log.skipped, ElementsAre(Pair("no_run_time", 1), Pair("no_size", 1), Pair("too_large", 1)));
}

TEST_F(Swf, NamesTheLineOfAMalformedJob) {
  EXPECT_THAT(test::input_error_of([&] { read(";\n1 0 0 ten 1 1 1 1 1\n", 4); }),
              HasSubstr("log:2: field 4 must be a number"));
  EXPECT_THAT(test::input_error_of([&] { read("1 0 0\n", 4); }), HasSubstr("log:1: a job has 18 fields"));
  const std::string whole = "1 0 0 10 1 -1 -1 1 3600 -1 1 1 1 -1 -1 -1 -1 -1\n";
  EXPECT_THAT(test::input_error_of([&] { read(whole + "2 0 0 10 1 -1 -1 1 36", 4); }),
              HasSubstr("log:2: a job has 18 fields"));
  EXPECT_THAT(test::input_error_of([&] { read("1 0 0 10 1 -1 -1 1 10 -1 1 bob\n", 4); }),
              HasSubstr("log:1: field 12"));
  EXPECT_THAT(test::input_error_of([&] { read("1 0 0 4e9 1 -1 -1 1 -1\n", 4); }),
              HasSubstr("limit is 10 years"));
  EXPECT_THAT(test::input_error_of([&] { read("1 0 0 1 1 1 1 1 1\n"); }), HasSubstr("no MaxProcs"));
}

TEST_F(Swf, MayBeGzippedButNotCutShort) {
  gzFile file = gzopen(path_.c_str(), "wb");
  gzputs(file, "1 0 0 10 1 -1 -1 1 10\n2 0 0 10 1 -1 -1 1 10\n");
  gzclose(file);
  EXPECT_EQ(read_log(path_, 4).jobs.size(), 2);
  std::filesystem::resize_file(path_, std::filesystem::file_size(path_) - 12);
  EXPECT_THAT(test::input_error_of([&] { read_log(path_, 4); }), HasSubstr("cut short"));
}

TEST_F(Swf, TakesItsSizeFromMaxNodesIfItLacksMaxProcs) {
  const std::string jobs = "1 0 0 10 2 -1 -1 2 10\n2 0 0 10 6 -1 -1 6 10\n";
  EXPECT_EQ(read("; MaxNodes: 4\n; MaxProcs: 16\n" + jobs).nodes, 16);
  EXPECT_THAT(read("; MaxNodes: 8\n" + jobs).notes, IsEmpty());
  const WorkloadLog log = read("; MaxProcs: -1\n; MaxNodes: 4\n" + jobs);
  EXPECT_EQ(log.nodes, 4);
  EXPECT_THAT(log.notes, ElementsAre(HasSubstr("log: some jobs have more processors than MaxNodes")));
}

TEST_F(Swf, MayHaveARowOfColumnNames) {
  const std::string job = "1 0 0 10 2 -1 -1 2 20\n";
  for (const std::string names :
       {"JobID\tSubmit\tWait\tRun\n", "Job Number Submit Time\n", "# Theta, 2022\n"})
    EXPECT_THAT(read(names + job, 4).jobs, ElementsAre(FieldsAre(1, 0s, 2, 20s, 10s))) << names;
  EXPECT_THAT(error_of(job + "job submit wait\n"), HasSubstr("log:2: field 1 must be a number"));
  EXPECT_THAT(error_of("x 0 0 10 2 -1 -1 2 20\n"), HasSubstr("log:1: field 1 must be a number"));
  EXPECT_THAT(error_of("job wait submit d e f g h i j k l m n o p q r\n"), HasSubstr("'submit' is column 3"));
  EXPECT_THAT(error_of("```\n" + job), HasSubstr("log:1: ``` is a Markdown code fence"));
}

TEST_F(Swf, JoinsTheRecordsOfAJobThatRanInPieces) {
  const WorkloadLog log = read(
      "1  0 0 30 2 -1 -1 2 100 -1 2\n"
      "2  5 0 10 1 -1 -1 1 100 -1 0\n"
      "1 -1 9 20 2 -1 -1 2 100 -1 3\n"
      "3  7 0 80 1 -1 -1 1 100 -1 2\n"
      "3 -1 0 70 3 -1 -1 3 100 -1 4\n"
      "4  8 0 10 1 -1 -1 1 100 -1 2\n"
      "4  8 0 15 1 -1 -1 1 100 -1 1\n",
      4);
  EXPECT_THAT(log.jobs, ElementsAre(FieldsAre(1, 0s, 2, 100s, 50s), FieldsAre(2, 5s, 1, 100s, 10s),
                                    FieldsAre(3, 7s, 3, 150s, 150s), FieldsAre(4, 8s, 1, 100s, 25s)));
  EXPECT_THAT(log.skipped, IsEmpty());
}

TEST_F(Swf, CountsAJobOnceIfItHasASummaryBesideItsPieces) {
  const std::string summary = "1 0 0 50 2 -1 -1 2 100 -1 1\n";
  const std::string pieces = "1 0 0 30 2 -1 -1 2 100 -1 2\n1 -1 9 20 2 -1 -1 2 100 -1 3\n";
  for (const auto& text : {summary + pieces, pieces + summary})
    EXPECT_THAT(read(text, 4).jobs, ElementsAre(FieldsAre(1, 0s, 2, 100s, 50s))) << text;
}

TEST_F(Sacct, GivesJobsWithoutTheirSteps) {
  const WorkloadLog log = read(
      "JobID|JobName|Submit|Start|End|Timelimit|NCPUS|NNodes|State\n"
      "12|a|2027-01-05T08:00:00|2027-01-05T08:00:00|2027-01-05T08:10:00|1-00:00:00|64|2|FAILED\n"
      "12.batch|batch|2027-01-05T08:00:00|2027-01-05T08:00:00|2027-01-05T08:10:00||32|1|FAILED\n"
      "13_1|b|2027-01-05T08:01:00|2027-01-05T08:05:00|2027-01-05T08:06:00|UNLIMITED|1|1|COMPLETED\n"
      "13_2|b|2027-01-05T08:01:00|2027-01-05T08:06:00|2027-01-05T08:08:00|Partition_Limit|1|1|COMPLETED\n"
      "13_[3-9%1]|b|2027-01-05T08:01:00|Unknown|Unknown|10:00|1|1-2|PENDING\n"
      "14+1|c|2027-01-05T08:02:00|2027-01-05T08:10:00|2027-01-05T08:20:20|10:00|2|2|TIMEOUT\n"
      "15|d|2027-01-05T08:03:00|None|2027-01-05T08:04:00|10:00|1|1|CANCELLED by 0\n");
  EXPECT_THAT(log.jobs,
              ElementsAre(FieldsAre(12, 0s, 2, 24h, 10min), FieldsAre(13, 1min, 1, 1min, 1min),
                          FieldsAre(13, 1min, 1, 2min, 2min), FieldsAre(14, 2min, 2, 10min, 10min)));
  EXPECT_THAT(log.skipped, ElementsAre(Pair("no_run_time", 2)));
  EXPECT_EQ(log.nodes, 3);
  EXPECT_THAT(log.notes, ElementsAre(HasSubstr("3 nodes, the most in use at once")));
}

TEST_F(Sacct, TakesRawColumnsInAnyOrderAndCase) {
  const WorkloadLog log = read(
      "alloccpus|TIMELIMITRAW|ElapsedRaw|State|Submit|JobID|JobIDRaw|\r\n"
      "1.50K|2|90|COMPLETED|1799431200|7_1|8|\r\n"
      "2K|2|30|RUNNING|1799431260|9|9|\r\n",
      4096);
  EXPECT_THAT(log.jobs, ElementsAre(FieldsAre(8, 0s, 1536, 2min, 90s)));
  EXPECT_THAT(log.notes, ElementsAre(HasSubstr("each CPU counts as a node")));
}

TEST_F(Sacct, CountsAJobOnceInTheOutputsOfTwoPeriods) {
  const std::string header = "JobID|Submit|Elapsed|NNodes|State\n";
  EXPECT_THAT(read(header + "1|50|01:00|1|RUNNING\n" + header + "1|50|03:00|1|COMPLETED\n", 4).jobs,
              ElementsAre(FieldsAre(1, 0s, 1, 3min, 3min)));
}

TEST_F(Sacct, TakesABarInANameWhereTheColumnsCanBeTold) {
  EXPECT_THAT(read("JobID|JobName|Constraints|Submit|Elapsed|NNodes\n1|a|b|x|y|50|01:00|2\n", 4).jobs,
              ElementsAre(FieldsAre(1, 0s, 2, 1min, 1min)));
  EXPECT_THAT(error_of("JobID|JobName|Submit|Elapsed|NNodes|Comment\n1|a|b|50|01:00|2|\n"),
              HasSubstr("log:2: a '|' in jobname or comment hides which field is Submit"));
}

TEST_F(Sacct, MayHaveATitleQuotesOrAnotherDelimiter) {
  for (const auto* text : {"$ sacct -P | gzip\nJobID|JobName|Submit|Elapsed|NNodes\n1|\"a|50|01:00|2\n||||\n",
                           "Job ID,JobName,Submit,Elapsed,NNodes\n\"1\",\"a,\"\"b\"\"\",50,01:00,\"2\"\n",
                           "JobID\tSubmit\tElapsed\tNNodes\tComment\n1\t50\t01:00\t2\t\n"}) {
    EXPECT_THAT(read(text, 4).jobs, ElementsAre(FieldsAre(1, 0s, 2, 1min, 1min))) << text;
  }
  EXPECT_THAT(error_of("JobID,JobName,Submit,Elapsed,NNodes,NodeList\n1,a,50,01:00,2,n[1,3]\n"),
              HasSubstr("the header has 6 columns, and this line 7"));
}

TEST_F(Sacct, NamesWhatIsMissingAndHowToGetIt) {
  EXPECT_THAT(error_of("JobID|JobName|Partition|Account|AllocCPUS|State|ExitCode\n"),
              AllOf(HasSubstr("log:1: the header names no column Submit"), HasSubstr("--format=JobID,")));
  EXPECT_THAT(error_of("JobID|Submit|NNodes|Start\n"), HasSubstr("no column Elapsed"));
  EXPECT_THAT(error_of("JobID    Submit\n-------- -------\n"), HasSubstr("without -P"));
  EXPECT_THAT(error_of("1|50|01:00|1\n"), HasSubstr("log:1: the header names no column JobID"));
  const std::string header = "JobID|Submit|Elapsed|NNodes\n";
  EXPECT_THAT(error_of(header + "1|50|01:00\n"),
              HasSubstr("log:2: the header has 4 columns, and this line 3"));
  EXPECT_THAT(error_of(header + "1|01/02/27|01:00|1\n"),
              HasSubstr("log:2: Submit: '01/02/27' is not a time"));
  EXPECT_THAT(error_of(header + "1|50|01:00|two\n"), HasSubstr("log:2: NNodes: 'two' is not a count"));
  EXPECT_THAT(error_of(header + "1|50|01:00|1\n", {}), HasSubstr("give it as FILE:NODES"));
}

}  // namespace
}  // namespace tutti::replay
