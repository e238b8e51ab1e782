#include <gmock/gmock.h>

#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/job_input.hpp"
#include "client/cli/terminal.hpp"
#include "core/model/text.hpp"

namespace tutti::cli {
namespace {

using namespace std::chrono_literals;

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
