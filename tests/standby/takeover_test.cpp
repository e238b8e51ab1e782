// A broker or the database fails.
#include <csignal>

#include "core/model/text.hpp"
#include "core/net/blocking_connection.hpp"
#include "core/protocol/wire.hpp"
#include "tests/federation/standby_site.hpp"
#include "tests/standby/standby_test.hpp"

namespace tutti::test {
namespace {

using Takeover = OnPostgres;

TEST_F(Takeover, CarriesJobsAndTheirWatchersFromAKilledLeader) {
  make_federation();
  const auto job = start_waiting_job();
  const auto booked = federation->submit(tomorrows_job());
  const auto wait = federation->in_background({"wait", job}, "wait.log");
  federation->await_state(booked, "reserved");
  federation->kill("broker");
  EXPECT_EQ(federation->state(booked), "reserved");
  EXPECT_EQ(federation->ok({"exec", job, "a", "--", "echo", "inside"}), "inside\n");
  expect_to_end_once(job);
  EXPECT_EQ(wait->wait(Seconds{30}), 0);

  federation->launch("broker");
  await_log("broker", "standing by");
  federation->daemon("standby").signal(SIGTERM);
  EXPECT_EQ(federation->daemon("standby").wait(Seconds{10}), 0);
  federation->ok({"run", "-t", "1", "true"});
  EXPECT_THAT(federation->ok({"recover", "--json"}, "admin"), HasSubstr("nothing to recover"));
  for (const char* log : {"broker.log", "standby.log"})
    EXPECT_THAT(federation->read(log), Not(HasSubstr(Postgres::password)));
}

TEST_F(Takeover, DeposesAFrozenLeaderWhichThenStandsBy) {
  make_federation();
  const auto job = start_waiting_job();
  EXPECT_EQ(federation->ok({"exec", job, "a", "--", "echo", "first"}), "first\n");
  federation->daemon("broker").signal(SIGSTOP);
  const auto patient = federation->tutti({"submit", federation->job_file(tomorrows_job())}, "alice",
                                         {{"TUTTI_TIMEOUT", "30"}});
  ASSERT_THAT(patient, Exits(0, ""));
  federation->await_clusters();
  EXPECT_EQ(federation->ok({"exec", job, "a", "--", "echo", "second"}), "second\n");

  federation->daemon("broker").signal(SIGCONT);
  await_log("broker", "standing by");
  EXPECT_EQ(federation->await_leader(), "standby");
  federation->await_state(std::string(trimmed(patient.output)), "reserved");
  expect_to_end_once(job);
}

TEST_F(Takeover, AStandbySendsOnWhoeverKnowsOnlyIt) {
  make_federation({.start = false});
  for (const char* file : {"users/alice.toml", "agents/alpha.toml"})
    federation->replace(file, fmt::format("\"{}\", ", federation->address()), "");
  federation->start();
  federation->write("input", "carried\n");
  const auto job = federation->submit(
      "duration: 1m\nparts: [{name: a, cluster: alpha, nodes: 1, inputs: [input], outputs: [output], "
      "command: 'cp input output'}]");
  federation->await_state(job, "completed");
  federation->kill("broker");
  federation->ok({"fetch", job});
  EXPECT_EQ(federation->read(fmt::format("tutti-{}/a/output", job)), "carried\n");
  EXPECT_THAT(federation->read("standby.log"), Not(HasSubstr("users' files")));
}

TEST_F(Takeover, EndsTheCommandOfAUserWhoKnowsOnlyTheStandby) {
  make_federation();
  federation->replace("users/alice.toml", fmt::format("\"{}\", ", federation->address()), "");
  const auto job = start_waiting_job();
  const auto inside =
      federation->in_background({"exec", job, "a", "--", "sleep 4; echo in; sleep 100"}, "exec.log");
  await_log("exec", "in\n");
  federation->daemon("broker").signal(SIGSTOP);
  EXPECT_EQ(inside->wait(Seconds{60}), 3);
  expect_to_end_once(job);
}

TEST_F(Takeover, HealthChecksAndMetricsSayWhoLeads) {
  make_federation({.start = false});
  const std::array ports{free_loopback_port(), free_loopback_port()};
  federation->append("broker.toml", fmt::format("[web]\nlisten = '127.0.0.1:{}'", ports[0]));
  federation->append("standby.toml", fmt::format("[web]\nlisten = '127.0.0.1:{}'", ports[1]));
  federation->start();
  const auto get = [&](std::size_t broker, const std::string& path) {
    return execute({"curl", "-si", fmt::format("http://127.0.0.1:{}{}", ports.at(broker), path)}).output;
  };
  const std::string leader_info = fmt::format("tutti_leader_info{{address=\"{}\"}} 1", federation->address());
  EXPECT_THAT(get(0, "/healthz"), HasSubstr("200 OK"));
  EXPECT_THAT(get(1, "/healthz"), AllOf(HasSubstr(" 503 "), testing::EndsWith("standby\n")));
  EXPECT_THAT(get(0, "/metrics"), AllOf(HasSubstr("\ntutti_leader 1"), HasSubstr(leader_info),
                                        testing::ContainsRegex("tutti_store_write_seconds_count [1-9]")));
  EXPECT_THAT(get(1, "/metrics"), AllOf(HasSubstr("\ntutti_leader 0"), HasSubstr(leader_info)));
  EXPECT_THAT(get(1, "/v1/jobs?all=true"),
              AllOf(HasSubstr(" 307 "),
                    HasSubstr(fmt::format("Location: http://127.0.0.1:{}/v1/jobs?all=true", ports[0]))));

  // The leader answers while a write hangs, and then ceases to say that it leads.
  database->signal(SIGSTOP);
  const auto submitter =
      federation->in_background({"submit", federation->job_file(tomorrows_job())}, "submit.log");
  federation->until("the lease to lapse", [&] {
    const std::string metrics = get(0, "/metrics");
    EXPECT_THAT(metrics, HasSubstr("200 OK"));
    return metrics.find("\ntutti_leader 0") != std::string::npos;
  });
  EXPECT_THAT(get(0, "/v1/jobs"), AllOf(HasSubstr(" 503 "), HasSubstr("waiting for its database")));
  EXPECT_EQ(submitter->wait(Millis{0}), std::nullopt);
  database->signal(SIGCONT);
  federation->until("a leader", [&] {
    return (get(0, "/healthz") + get(1, "/healthz")).find("200 OK") != std::string::npos;
  });
}

TEST_F(Takeover, TheBrokersWaitForADatabaseThatRestartsOrFailsOver) {
  replica.emplace(*database, true);
  make_federation();
  const auto job = start_waiting_job();
  const auto submit_through = [&](const std::function<void()>& repair) {
    database->kill();
    const auto submitter =
        federation->in_background({"submit", federation->job_file(tomorrows_job())}, "submit.log");
    repair();
    EXPECT_EQ(submitter->wait(Seconds{30}), 0) << federation->read("submit.log");
  };
  submit_through([&] { database->start(); });
  EXPECT_EQ(federation->await_leader(), "broker");
  submit_through([&] {
    replica->promote();
    database->follow(*replica);
  });
  expect_to_end_once(job);
  EXPECT_EQ(federation->query_json({"jobs"}).items.size(), 2);
  EXPECT_THAT(federation->ok({"recover", "--json"}, "admin"), HasSubstr("nothing to recover"));
}

// If the leader dies with the primary, only the agents know of the loss.
class LostWrites : public OnPostgres, public testing::WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(LeaderDies, LostWrites, testing::Bool());

TEST_P(LostWrites, OfAnAsynchronousReplicaHoldEveryJob) {
  replica.emplace(*database, false);
  make_federation();
  const auto kept = federation->submit(tomorrows_job());
  federation->await_state(kept, "reserved");
  const std::string count = "SELECT writes FROM tutti_store";
  federation->until("the replica to catch up", [&] { return replica->sql(count) == database->sql(count); });
  replica->kill();
  federation->ok({"revoke", "user", "bob"}, "admin");
  const auto lost = federation->submit(pair_job("true", "duration: 1m\npriority: 0"));

  if (GetParam()) federation->daemon("broker").signal(SIGSTOP);
  database->kill();
  if (GetParam()) federation->kill("broker");
  replica->start();
  replica->promote();
  federation->until("recovery", [&] {
    return federation->tutti({"recover"}, "admin").errors.find("recovered") != std::string::npos;
  });
  federation->await_state(kept, "reserved");
  EXPECT_GT(std::stoi(federation->submit(pair_job("true"))), std::stoi(lost));
  EXPECT_THAT(federation->tutti({"jobs"}, "bob"), Exits(1, "does not know your key"));
}

TEST_F(Takeover, CommandsSayWhyNoBrokerLeads) {
  make_federation({.start = false});
  database->kill();
  federation->launch("broker");
  await_log("broker", "the broker waits for it");
  EXPECT_THAT(federation->tutti({"jobs"}, "alice", {{"TUTTI_TIMEOUT", "1"}}),
              AllOf(Exits(3, "waiting for its database"), Exits(3, "no answer")));
  database->start();
  EXPECT_THAT(federation->tutti({"jobs"}), Exits(0, ""));
}

TEST_F(Takeover, ToAClientFromBeforeStandbysABrokerWithoutItsDatabaseIsDown) {
  federation.emplace(FederationOptions{.store = database->url()});
  net::BlockingConnection old({federation->address(),
                               net::read_key_file(federation->folder() / "broker.key").public_key,
                               net::read_key_file(federation->folder() / "users/alice.key")});
  const auto ask = [&](Ticket ticket) {
    old.send(wire::encode(client::Request{ticket, client::CountJobs{}}));
  };
  database->kill();
  await_log("broker", "the broker waits for it");
  ask(Ticket{1});
  ASSERT_THAT(federation->tutti({"jobs"}, "alice", {{"TUTTI_TIMEOUT", "8"}}),
              Exits(3, "waiting for its database"));
  ask(Ticket{2});
  EXPECT_EQ(old.receive(Seconds{1}).kind, net::ReceiveResult::Kind::timeout);
  database->start();
  federation->await_clusters();
  ask(Ticket{3});
  EXPECT_EQ(wire::decode_reply(old.receive(Seconds{30}).bytes).ticket, Ticket{3});
}

TEST(Partition, AStandbyReplacesALeaderThatNoAgentReaches) {
  if (const auto reason = StandbySite::skip_reason()) GTEST_SKIP() << *reason;
  StandbySite site({});
  site.set_cut_off("broker", StandbySite::From::members, true);
  EXPECT_THAT(site.federation->tutti({"run", "-t", "1", "true"}, "alice", {{"TUTTI_TIMEOUT", "60"}}),
              Exits(0, ""));
  EXPECT_EQ(site.federation->await_leader(), "standby");
}

}  // namespace
}  // namespace tutti::test
