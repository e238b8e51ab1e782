#include <gmock/gmock.h>
#include <zlib.h>

#include <fstream>
#include <random>

#include "client/replay/plot.hpp"
#include "client/replay/replay.hpp"
#include "core/process/scratch_folder.hpp"
#include "tests/support/input_error.hpp"

namespace tutti::replay {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::Pair;
using namespace std::chrono_literals;

class Swf : public testing::Test {
 protected:
  SwfLog read(const std::string& text, std::optional<std::int64_t> nodes = {}) {
    std::ofstream(path_) << text;
    return read_swf(path_, nodes);
  }

  ScratchFolder folder_;
  std::filesystem::path path_ = folder_.path() / "log";
};

TEST_F(Swf, FillsInWhatIsMissingAndCountsWhatIsSkipped) {
  const SwfLog log = read(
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
  EXPECT_EQ(read_swf(path_, 4).jobs.size(), 2);
  std::filesystem::resize_file(path_, std::filesystem::file_size(path_) - 12);
  EXPECT_THAT(test::input_error_of([&] { read_swf(path_, 4); }), HasSubstr("cut short"));
}

// The second job needs the whole cluster. The third job would end before the first job's estimate, so it can
// be backfilled, and the fourth would not.
std::vector<LoggedCluster> four_jobs() {
  return {
      {"a", {4, {{1, 0s, 2, 100s, 80s}, {2, 1s, 4, 50s, 50s}, {3, 2s, 1, 30s, 30s}, {4, 3s, 1, 200s, 20s}}}}};
}

TEST(Replay, FcfsLetsNoJobOvertake) {
  EXPECT_THAT(run_replay(four_jobs(), {QueuePolicy::fcfs}).waits, ElementsAre(0s, 79s, 128s, 127s));
}

TEST(Replay, EasyBackfillsOnlyWhatDelaysNoReservation) {
  const ReplayResult result = run_replay(four_jobs(), {QueuePolicy::easy});
  EXPECT_THAT(result.waits, ElementsAre(0s, 79s, 0s, 127s));
  EXPECT_DOUBLE_EQ(result.total.mean_wait, 51.5);
  EXPECT_DOUBLE_EQ(result.total.mean_bounded_slowdown, (1 + 129.0 / 50 + 1 + 147.0 / 20) / 4);
  EXPECT_DOUBLE_EQ(result.total.utilisation, 410.0 / (4 * 150));
}

TEST(Replay, AClustersUtilisationIsOverItsOwnLogsTime) {
  const std::vector<LoggedCluster> clusters{{"brief", {4, {{1, 0s, 4, 100s, 100s}}}},
                                            {"long", {4, {{1, 9000s, 4, 100s, 100s}}}}};
  const ReplayResult result = run_replay(clusters, {QueuePolicy::easy, 1});
  EXPECT_EQ(result.clusters[0].cross.jobs, 2);
  EXPECT_DOUBLE_EQ(result.clusters[0].all.utilisation, 0.5);
}

TEST(Replay, AFederationIsRepeatableAndNeverOverfull) {
  std::mt19937 random(1);
  std::vector<LoggedCluster> clusters{{"a", {8}}, {"b", {3}}};
  for (auto& [name, log] : clusters) {
    for (std::int64_t number = 0; number < 40; ++number) {
      const Seconds run{1 + random() % 100};
      log.jobs.push_back(
          {number, Seconds{20 * number}, 1 + static_cast<std::int64_t>(random()) % log.nodes, 2 * run, run});
    }
  }
  const ReplayOptions options{QueuePolicy::conservative, 0.3, 7};
  const ReplayResult result = run_replay(clusters, options);
  EXPECT_EQ(result.waits, run_replay(clusters, options).waits);
  EXPECT_EQ(result.total.jobs, 80);
  EXPECT_GT(result.clusters[0].cross.jobs, 0);
  EXPECT_EQ(result.clusters[0].cross_with_few_windows.value().jobs, result.clusters[0].cross.jobs);
  EXPECT_EQ(result.clusters[1].alone.value().jobs, 40);
  EXPECT_THAT(waits_as_svg(result), HasSubstr("jobs across clusters"));

  std::map<std::pair<std::size_t, Seconds>, std::int64_t> changes;
  for (std::size_t index = 0; index < result.jobs.size(); ++index) {
    const auto& [logged, parts] = result.jobs[index];
    for (const auto& [cluster, nodes] : parts) {
      changes[{cluster, logged.submitted + result.waits[index]}] += nodes;
      changes[{cluster, logged.submitted + result.waits[index] + logged.run}] -= nodes;
    }
  }
  for (std::int64_t busy = 0; const auto& [place, change] : changes) {
    busy += change;
    EXPECT_LE(busy, clusters[place.first].log.nodes);
  }
}

}  // namespace
}  // namespace tutti::replay
