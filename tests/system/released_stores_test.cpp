// Checks that this version carries on from the stores of earlier releases. Each folder in `released` holds
// the stores of a federation as that release left them.
#include "tests/system/system_test.hpp"

namespace tutti::test {
namespace {

class ReleasedStores : public testing::TestWithParam<std::string> {};

TEST_P(ReleasedStores, OpenWholeAndTheirJobsGoOn) {
  TestFederation federation({.policy = "[bounds]\nfinished-age = '36500d'", .start = false});
  std::filesystem::copy(source_path("tests/system/released/" + GetParam()), federation.folder() / "state",
                        std::filesystem::copy_options::recursive);
  federation.start();

  EXPECT_EQ(federation.await_state("4", "reserved").at("start").text, "4102444800");
  const Value jobs = federation.query_json({"jobs", "--all"});
  EXPECT_THAT(column(jobs, "name"), ElementsAre("done", "broken", "held", "booked", "dependent"));
  EXPECT_THAT(column(jobs, "state"), ElementsAre("completed", "failed", "pending", "reserved", "pending"));
  EXPECT_THAT(column(jobs.items.at(1).at("parts"), "exit_code"), ElementsAre("7"));
  EXPECT_THAT(column(federation.query_json({"show", "1"}).at("history"), "state"),
              ElementsAre("pending", "reserved", "starting", "running", "completed"));
  federation.until("the bookings", [&] {
    return column(federation.query_json({"bookings"}), "hosts") == Words{"alpha[0-1]", "beta0"};
  });
  EXPECT_THAT(federation.ok({"clusters"}), HasSubstr("new fans"));
  if (exists(source_path("tests/system/released/" + GetParam()) / "broker/files")) {
    federation.ok({"fetch", "1", "--to", "got"});
    EXPECT_EQ(federation.read("got/a/result"), "42\n");
  }
  if (GetParam() >= "0.7.0") {
    EXPECT_THAT(federation.ok({"show", "2", "--spec"}), HasSubstr("exit 7"));
    EXPECT_EQ(federation.query_json({"jobs", "-l", "study=storm"}).items.at(0).at("array").at("index").text,
              "9");
  }

  EXPECT_EQ(federation.ok({"submit", "--key", "third", federation.job_file(pair_job("true"))}), "3\n");
  federation.ok({"priority", "3", "16"});
  federation.ok({"wait", "3", "5"});
  EXPECT_EQ(federation.ok({"logs", "3", "a"}), "hello\n");
  EXPECT_EQ(federation.submit(pair_job("true")), "6");
}

INSTANTIATE_TEST_SUITE_P(Version, ReleasedStores,
                         testing::Values("0.1.0", "0.3.0", "0.4.0", "0.5.0", "0.6.0", "0.7.0"));

}  // namespace
}  // namespace tutti::test
