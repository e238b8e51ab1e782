// --move-store, --backup and --restore.
#include "tests/standby/standby_test.hpp"

namespace tutti::test {
namespace {

using MoveStore = OnPostgres;

TEST_F(MoveStore, GoesBothWaysUnderARunningJob) {
  federation.emplace();
  const std::string on_sqlite = federation->read("broker.toml");
  const auto job = start_waiting_job();
  const auto large =
      federation->submit(fmt::format("duration: 1m\npriority: 0\nparts: [{{name: a, nodes: 1, command: 'echo "
                                     "${{#BIG}}', env: {{BIG: {}}}}}]",
                                     std::string(100'000, 'x')));
  const std::string url = database->url();
  EXPECT_THAT(run_broker({"--move-store", url}), Exits(1, "in use"));
  federation->kill("broker");
  const auto moved = run_broker({"--move-store", url});
  ASSERT_THAT(moved, Exits(0, "Name that as `store`"));
  EXPECT_THAT(moved.errors, Not(HasSubstr(Postgres::password)));
  EXPECT_THAT(run_broker({}), Exits(1, "it was moved to postgresql://tutti@"));
  EXPECT_THAT(run_broker({"--move-store", url}), Exits(1, "has a store already"));
  EXPECT_THAT(run_broker({"--move-store", "other.db"}), Exits(1, "it was moved to"));

  federation->write("broker.toml", fmt::format("store = '{}'\n{}", url, on_sqlite));
  federation->launch("broker");
  federation->await_clusters();
  EXPECT_EQ(federation->state(job), "running");
  federation->ok({"priority", large, "16"});
  federation->await_state(large, "completed");
  EXPECT_EQ(federation->ok({"logs", large, "a"}), "100000\n");
  federation->ok({"revoke", "user", "bob"}, "admin");
  EXPECT_THAT(run_broker({"--move-store", "sqlite:state/broker/broker.db"}), Exits(1, "in use"));

  federation->kill("broker");
  ASSERT_THAT(run_broker({"--move-store", "sqlite:state/broker/broker.db"}), Exits(0, "Remove `store`"));
  EXPECT_THAT(run_broker({}), Exits(1, "it was moved to"));
  federation->write("broker.toml", on_sqlite);
  federation->launch("broker");
  expect_to_end_once(job);
  EXPECT_EQ(federation->state(large), "completed");
  EXPECT_THAT(federation->tutti({"jobs"}, "bob"), Exits(1, "does not know your key"));
  EXPECT_THAT(federation->ok({"recover", "--json"}, "admin"), HasSubstr("nothing to recover"));
}

TEST_F(MoveStore, WhatChangesOnSqliteOutranksABrokerThatWasAway) {
  make_federation();
  const std::string members = federation->read("members.toml");
  federation->ok({"revoke", "user", "bob"}, "admin");
  for (const char* name : {"standby", "broker"}) federation->kill(name);
  std::filesystem::create_directory(federation->folder() / "away");
  for (const std::string file : {"members.toml", "members.stored"})
    federation->write("away/" + file, federation->read(file));
  federation->replace("standby.toml", "\"members.toml\"", "'away/members.toml'");

  ASSERT_THAT(run_broker({"--move-store", "one.db"}), Exits(0, ""));
  federation->write("alone.toml", federation->read("broker.toml"));
  federation->replace("alone.toml", database->url(), "one.db");
  federation->write("members.toml", members);
  std::filesystem::remove(federation->folder() / "members.stored");
  ASSERT_THAT(run_broker({"--move-store", "two.db"}, "alone.toml"), Exits(0, ""));
  EXPECT_THAT(run_broker({"--move-store", "one.db"}), Exits(1, "has a store already"));
  federation->replace("alone.toml", "one.db", "two.db");
  ASSERT_THAT(run_broker({"--move-store", database->url()}, "alone.toml"), Exits(0, ""));
  federation->launch("standby");
  federation->await_leader();
  EXPECT_THAT(federation->tutti({"jobs"}, "bob"), Exits(0, ""));
}

TEST_F(MoveStore, ARestoreRevivesNothingThatWasRevoked) {
  make_federation();
  const auto booked = federation->submit(tomorrows_job());
  federation->await_state(booked, "reserved");
  const std::string token = federation->ok({"token", "create", "--name", "gone"});
  ASSERT_THAT(run_broker({"--backup", "copy.db"}), Exits(0, "--restore"));
  database->sql("CREATE TABLE dumped AS SELECT * FROM tutti_records WHERE kind = 'federation'");
  federation->ok({"revoke", "user", "bob"}, "admin");
  federation->ok({"token", "revoke", token.substr(0, token.find('\n'))});
  const auto expect_revoked = [&] {
    federation->await_state(booked, "reserved");
    EXPECT_THAT(federation->tutti({"jobs"}, "bob"), Exits(1, "does not know your key"));
    EXPECT_THAT(federation->ok({"token", "list"}), Not(HasSubstr("gone")));
  };

  // By the database's own means, which bring the old members back.
  for (const char* name : {"standby", "broker"}) federation->kill(name);
  database->sql(
      "DELETE FROM tutti_records WHERE kind = 'federation'; INSERT INTO tutti_records TABLE dumped");
  federation->launch("broker");
  expect_revoked();

  federation->kill("broker");
  EXPECT_THAT(run_broker({"--restore", "copy.db"}), Exits(1, "has a store already"));
  database->sql("DROP TABLE tutti_records, tutti_store");
  ASSERT_THAT(run_broker({"--restore", "copy.db"}), Exits(0, "Restored the store"));
  federation->launch("standby");
  federation->until("recovery", [&] {
    return federation->tutti({"recover"}, "admin").errors.find("recovered") != std::string::npos;
  });
  expect_revoked();
}

}  // namespace
}  // namespace tutti::test
