// Checks that this version carries on from the stores of earlier releases. Each folder in `released` holds
// the stores of a federation as that release left them.
#include "core/formats/file.hpp"
#include "tests/federation/postgres.hpp"
#include "tests/system/system_test.hpp"

namespace tutti::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* keep_old_jobs = "[bounds]\nfinished-age = '36500d'";

fs::path sample_of(const std::string& version) { return source_path("tests/system/released/" + version); }

void expect_to_carry_on(TestFederation& federation, const std::string& version) {
  fs::copy(sample_of(version), federation.folder() / "state", fs::copy_options::recursive);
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
  if (exists(sample_of(version) / "broker/files")) {
    federation.ok({"fetch", "1", "--to", "got"});
    EXPECT_EQ(federation.read("got/a/result"), "42\n");
  }
  if (version >= "0.7.0") {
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

class ReleasedStores : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Version, ReleasedStores,
                         testing::Values("0.1.0", "0.3.0", "0.4.0", "0.5.0", "0.6.0", "0.7.0"));

TEST_P(ReleasedStores, OpenWholeAndTheirJobsGoOn) {
  TestFederation federation({.policy = keep_old_jobs, .start = false});
  expect_to_carry_on(federation, GetParam());
}

// The sample has what pg_dump printed. The new federation's keys count as an edit of the stored members.
TEST(ReleasedDatabase, OpensWholeAndItsJobsGoOn) {
  if (const auto reason = Postgres::skip_reason()) GTEST_SKIP() << *reason;
  const Postgres database;
  database.sql("SET ROLE tutti;" + read_file(sample_of("0.9.0") / "broker/database.sql", mebibyte));
  TestFederation federation({.policy = keep_old_jobs, .start = false, .store = database.url()});
  fs::copy(sample_of("0.9.0") / "broker/members.stored", federation.folder());
  expect_to_carry_on(federation, "0.9.0");
}

}  // namespace
}  // namespace tutti::test
