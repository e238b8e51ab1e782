// What the tests of the real programs on PostgreSQL share.
#pragma once

#include "tests/federation/postgres.hpp"
#include "tests/system/system_test.hpp"

namespace tutti::test {

class OnPostgres : public testing::Test {
 protected:
  void SetUp() override {
    if (const auto reason = Postgres::skip_reason()) GTEST_SKIP() << *reason;
    database.emplace();
  }

  // By default the broker leads, and the standby follows it.
  TestFederation& make_federation(FederationOptions options = {}) {
    options.store = database->url(replica ? &*replica : nullptr);
    options.has_standby = true;
    return federation.emplace(options);
  }

  [[nodiscard]] ProcessResult run_broker(Words flags, const std::string& file = "broker.toml") const {
    flags.insert(flags.begin(), {"tutti-broker", "--config", file});
    return execute(flags, {}, federation->folder());
  }

  void await_log(const std::string& daemon, const std::string& text) const {
    federation->until(fmt::format("{} to log '{}'", daemon, text),
                      [&] { return federation->read(daemon + ".log").find(text) != std::string::npos; });
  }

  // Its parts print "before", wait for the file `go`, and then note that they have run.
  std::string start_waiting_job() {
    const std::string job = federation->submit(
        pair_job(fmt::format("echo before; until [ -e {0}/go ]; do sleep 0.1; done; echo x >> {0}/ran",
                             federation->folder().string())));
    federation->await_state(job, "running");
    return job;
  }

  void expect_to_end_once(const std::string& job) {
    federation->write("go", "");
    federation->await_state(job, "completed");
    EXPECT_EQ(federation->read("ran"), "x\nx\n");
  }

  std::optional<Postgres> database;
  std::optional<Postgres> replica;
  std::optional<TestFederation> federation;
};

}  // namespace tutti::test
