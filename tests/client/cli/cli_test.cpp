#include <gmock/gmock.h>

#include <fstream>

#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/job_input.hpp"
#include "client/cli/terminal.hpp"
#include "core/model/text.hpp"
#include "core/process/scratch_folder.hpp"
#include "tests/support/input_error.hpp"

namespace tutti::cli {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::StartsWith;

JobSpec job_of(const std::vector<std::string>& words) {
  auto arguments = parse_arguments(run_command(), words);
  return job_of_flags(run_command(), arguments);
}

TEST(JobFlags, GiveEachPartItsOwnOptionsAndTheJobThoseOfAll) {
  const auto job = job_of({"-t", "30", "--on", "a,b", "-N", "2", "-n", "7", "./sea", "-N", "9", ":", "--part",
                           "io", "--bank", "x", "--env", "A=b=c", "echo $A"});
  EXPECT_EQ(job.name, "sea");
  EXPECT_EQ(job.duration, 30min);
  EXPECT_EQ(job.bank, "x");
  EXPECT_THAT(
      job.parts,
      testing::ElementsAre(PartSpec{.name = "part0",
                                    .clusters = {"a", "b"},
                                    .request = whole_nodes(2, {.cores = 4}),
                                    .launch = {.command = {"./sea", "-N", "9"}, .tasks_per_node = 4}},
                           PartSpec{.name = "io",
                                    .request = shared_cores(1),
                                    .launch = {.command = {"sh", "-c", "echo $A"}, .env = {{"A", "b=c"}}}}));
}

TEST(JobFlags, NeedACommandForEveryPart) { EXPECT_THROW(job_of({"true", ":", "-N", "1"}), InputError); }

std::string error_of_tutti(const std::vector<std::string>& words) {
  return test::input_error_of([&] { dispatch(program(), words); });
}

TEST(JobFlags, AreNamedInErrorsAsTheyWereTyped) {
  const auto error_with = [](std::vector<std::string> flags) {
    flags.emplace_back("true");
    return test::input_error_of([&] { job_of(flags); });
  };
  EXPECT_EQ(error_with({"-N", "x"}), "-N: 'x' is not a whole number");
  EXPECT_THAT(error_with({"--nodes=0"}), StartsWith("--nodes must be a whole number from 1"));
  EXPECT_THAT(error_with({"-N2", "-n0"}), StartsWith("-n must be a whole number from 1"));
  EXPECT_THAT(error_with({"-N1", "--mem", "lots"}), StartsWith("--mem: 'lots'"));
  EXPECT_THAT(error_with({"true", ":", "-t", "soon"}), StartsWith("-t: 'soon' is not a duration"));
  EXPECT_THAT(error_with({"--on", ","}), StartsWith("--on: "));
  EXPECT_THAT(error_with({"--part", "a b"}), StartsWith("--part: "));
  EXPECT_THAT(error_with({"-J", std::string(300, 'x')}), StartsWith("-J: "));
  EXPECT_THAT(error_with({"--start", "soon"}), StartsWith("--start: 'soon' is not a time"));
}

TEST(SubmitFlags, ChangeTheFilesParts) {
  const auto overrides_of = [](const std::vector<std::string>& words) {
    return part_overrides(parse_arguments(submit_command(), words));
  };
  EXPECT_THAT(
      overrides_of({"--on", "a, b", "--env", "A=1", "--env=B=c=d", "-D", "runs", "--arg", "-v", "--arg="}),
      testing::FieldsAre(testing::ElementsAre("a", "b"), Variables{{"A", "1"}, {"B", "c=d"}}, "runs",
                         testing::ElementsAre("-v", ""), testing::IsEmpty(), false, false));
  EXPECT_EQ(overrides_of({"--chdir", "."}).workdir, std::filesystem::current_path().string());
  EXPECT_EQ(overrides_of({"-D./runs/"}).workdir, (std::filesystem::current_path() / "runs").string());
}

TEST(Suggestions, PointToWhatTuttiCallsIt) {
  EXPECT_EQ(error_of_tutti({"squeue", "-u", "me"}), "unknown command 'squeue'; use `tutti jobs`");
  EXPECT_THAT(error_of_tutti({"run", "--ntasks=4", "true"}), HasSubstr("did you mean --cores?"));
  EXPECT_THAT(error_of_tutti({"submit", "--begin=now", "f"}), HasSubstr("did you mean --not-before?"));
  EXPECT_THAT(error_of_tutti({"submit", "--gres=gpu:1", "f"}), HasSubstr("resources go in the file"));
}

TEST(Suggestions, PointFromAScriptsArgumentToArg) {
  const ScratchFolder folder;
  const std::string script = folder.path() / "run.sh";
  std::ofstream(script) << "#!/bin/sh\ntrue\n";
  EXPECT_THAT(error_of_tutti({"submit", script, "5"}), HasSubstr("write --arg 5"));
  EXPECT_THAT(error_of_tutti({"submit", script, "other.sh"}), testing::Not(HasSubstr("--arg")));
}

TEST(ReplayOutput, NeverOverwritesALog) {
  const ScratchFolder folder;
  const std::string log = folder.path() / "log";
  const std::string job = "1 0 0 10 1 -1 -1 1 10\n";
  std::ofstream(log) << job;
  std::filesystem::create_symlink(log, folder.path() / "soft");
  std::filesystem::create_hard_link(log, folder.path() / "hard");
  for (const auto* name : {"log", "./log", "soft", "hard"}) {
    for (const auto* option : {"--csv", "--svg"}) {
      EXPECT_THAT(error_of_tutti({"replay", "--cluster", "a=" + log + ":4", option, folder.path() / name}),
                  HasSubstr("would overwrite the input " + log));
    }
  }
  EXPECT_EQ(read_file(log, mebibyte), job);
}

template <class Error>
ExitStatus status_after(const Error& thrown) {
  try {
    return with_exit_statuses([&]() -> ExitStatus { throw Error(thrown); });
  } catch (const CommandError& error) {
    EXPECT_STREQ(error.what(), thrown.what());
    return error.status();
  }
}

TEST(ClientErrors, KeepTheirMessagesAndGetTheirExitStatuses) {
  using client::RefusalKind;
  EXPECT_EQ(status_after(client::RequestRefused({RefusalKind::invalid, "a"})), ExitStatus::bad_input);
  EXPECT_EQ(status_after(client::RequestRefused({RefusalKind::refused, "b"})), ExitStatus::refused);
  EXPECT_EQ(status_after(client::RequestRefused({RefusalKind::busy, "c"})), ExitStatus::refused);
  EXPECT_EQ(status_after(client::KeyNotEnrolled("d")), ExitStatus::refused);
  EXPECT_EQ(status_after(client::BrokerUnreachable("e")), ExitStatus::no_broker);
}

TEST(Terminal, GetsNoControlSequence) {
  EXPECT_EQ(printable("é \"a\\b\"\x1b[2J\n\u009b\xff"), R"(é "a\b"\x1b[2J\n\x9b\xff)");
}

TEST(Csv, HoldsNoFormula) {
  EXPECT_EQ(csv_field("plain"), "plain");
  EXPECT_EQ(csv_field("=A1,\"x\""), R"("'=A1,""x""")");
}

}  // namespace
}  // namespace tutti::cli
