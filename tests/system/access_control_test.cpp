#include <thread>
#include "core/formats/toml.hpp"
#include "core/model/text.hpp"
#include "core/net/blocking_connection.hpp"
#include "core/protocol/wire.hpp"
#include "tests/system/system_test.hpp"

namespace tutti::test {
namespace {

std::string broker_key(const TestFederation& federation) {
  return read_toml_file(federation.folder() / "users/admin.toml").at("broker-key").text;
}

std::string join(TestFederation& federation, const std::string& member) {
  return std::string(trimmed(federation.ok(
      {"join", ".", "--broker", federation.address(), "--broker-key", broker_key(federation), member})));
}

net::BrokerEndpoint endpoint_of(const TestFederation& federation, const std::string& member) {
  return {federation.address(), broker_key(federation),
          net::read_key_file(federation.folder() / (member + ".key"))};
}

// Empty unless the answer is a refusal.
std::string refusal_for(net::BlockingConnection& connection, const std::string& bytes) {
  connection.send(bytes);
  const auto reply = wire::decode_reply(connection.receive(Seconds{20}).bytes);
  const auto* refusal = std::get_if<client::Refusal>(&reply.body);
  return refusal ? refusal->text : "";
}

std::string any_request() { return wire::encode(client::Request{Ticket{1}, client::ListJobs{}}); }

TEST(AccessControl, AdmitsAUserOnlyWhileEnrolled) {
  TestFederation federation;
  const auto key = join(federation, "--user=carol");
  EXPECT_THAT(federation.tutti({"jobs"}, "carol"), Exits(1, key));
  federation.ok({"enroll", "user", "carol", key}, "admin");
  federation.kill("broker");
  federation.launch("broker");
  federation.ok({"jobs"}, "carol");

  net::BlockingConnection open_connection(endpoint_of(federation, "users/carol"));
  EXPECT_EQ(refusal_for(open_connection, any_request()), "");
  federation.ok({"revoke", "user", "carol"}, "admin");
  EXPECT_THAT(refusal_for(open_connection, any_request()), HasSubstr("revoked"));
  EXPECT_THAT(federation.tutti({"jobs"}, "carol"), Exits(1, "does not know your key"));
}

TEST(AccessControl, LetsAClusterJoinAndLeaveWithoutARestart) {
  TestFederation federation;
  const auto key = join(federation, "--cluster=gamma=2x2");
  federation.append(
      "agents/gamma.toml",
      "allow-shared-account = true\n[users]\nalice = " +
          json_string(
              read_toml_file(federation.folder() / "agents/alpha.toml").at("users").at("alice").text));
  federation.launch("gamma");
  federation.ok({"enroll", "cluster", "gamma", key}, "admin");
  federation.await_clusters();
  const Words run{"run", "-t", "1", "--on", "gamma", "true"};
  federation.ok(run);
  EXPECT_THAT(federation.tutti(run, "bob"), Exits(1, "gamma"));
  federation.ok({"revoke", "cluster", "gamma"}, "admin");
  EXPECT_THAT(federation.tutti(run), Exits(1, "gamma"));
}

TEST(AccessControl, ARevokedClustersLinkBlocksNoReloadAndEnrollingKeepsAnEdit) {
  TestFederation federation({.policy = "[[links]]\nbetween = ['alpha', 'beta']\nbandwidth = '1Gb/s'"});
  federation.ok({"revoke", "cluster", "beta"}, "admin");
  federation.ok({"reload"}, "admin");
  federation.replace("broker.toml", "'beta']", "'betta']");
  EXPECT_THAT(federation.tutti({"reload"}, "admin"), Exits(1, "betta"));

  federation.replace("members.toml", "bob =", "# bob =");
  EXPECT_THAT(federation.tutti({"enroll", "user", "carol", broker_key(federation)}, "admin"),
              Exits(1, "broker's own key"));
  federation.ok({"enroll", "user", "carol", join(federation, "--user=carol")}, "admin");
  EXPECT_THAT(federation.tutti({"jobs"}, "bob"), Exits(1, "does not know your key"));
  EXPECT_THAT(federation.read("broker.log"), HasSubstr("which is not enrolled"));
}

TEST(AccessControl, AnAgentSaysWhyItHasNotJoinedOrUnderWhatName) {
  TestFederation federation({.start = false});
  const auto await_line = [&](const std::string& text) {
    federation.until(text, [&] { return federation.read("alpha.log").find(text) != std::string::npos; });
  };
  federation.launch("alpha");
  await_line("no broker answers at " + federation.address());
  federation.daemon("alpha").signal(SIGHUP);
  await_line("restart it");
  federation.replace("members.toml", "alpha =", "alfa =");
  federation.launch("broker");
  await_line("enrolled as the cluster alfa");
}

// The twin has a store of its own: an empty one, or a copy of the first agent's.
TEST(AccessControl, ASecondAgentWithAClustersKeyDoesNotDisturbTheFirst) {
  namespace fs = std::filesystem;
  for (const bool copied_store : {false, true}) {
    TestFederation federation;
    const Words run{"run", "-t", "1", "--on", "alpha", "true"};
    federation.ok(run);
    federation.write("agents/twin.toml", federation.read("agents/alpha.toml"));
    federation.replace("agents/twin.toml", "state/agents/alpha", "state/agents/twin");
    federation.kill("alpha");
    const auto state = federation.folder() / "state/agents";
    if (copied_store) fs::copy(state / "alpha", state / "twin");
    federation.launch("alpha");
    federation.ok(run);

    const auto log_before = federation.read("broker.log").size();
    const auto log = [&] { return federation.read("broker.log").substr(log_before); };
    federation.launch("twin");
    federation.until("a warning", [&] { return log().find("two agents") != std::string::npos; });
    for (int jobs = 0; jobs < 3; ++jobs) federation.ok(run);
    EXPECT_THAT(log(), Not(HasSubstr("session ended")));

    // With the first agent gone too, the twin is the first to greet the new broker.
    federation.kill("broker");
    federation.kill("alpha");
    federation.launch("broker");
    std::this_thread::sleep_for(Seconds{1});
    federation.launch("alpha");
    federation.ok(run);
    EXPECT_THAT(federation.read("twin.log"), Not(HasSubstr("joined the broker")));
  }
}

TEST(AccessControl, KeepsJobsToTheirOwnersAndTheFederationToAdministrators) {
  TestFederation federation;
  const auto job = federation.submit(pair_job("echo secret; sleep 300"));
  federation.await_state(job, "running");
  for (const auto& words : std::vector<Words>{{"cancel", job},
                                              {"priority", job, "1"},
                                              {"update", job, "-t", "9"},
                                              {"logs", job},
                                              {"logs", "-f", job},
                                              {"drain", "alpha"},
                                              {"resume", "alpha"},
                                              {"reload"},
                                              {"recover"},
                                              {"revoke", "user", "alice"},
                                              {"enroll", "user", "eve", std::string(64, 'e')}}) {
    const auto attempt = federation.tutti(words, "bob");
    EXPECT_THAT(attempt, Exits(1, "administrator")) << words.front();
    EXPECT_EQ(attempt.output, "");
  }
  EXPECT_THAT(federation.ok({"show", job, "--json"}, "bob"), Not(HasSubstr("secret")));
  EXPECT_EQ(federation.state(job), "running");
}

TEST(AccessControl, ReadsEachKeysMessagesInItsOwnRoleOnly) {
  TestFederation federation({.start = false});
  federation.launch("broker");
  net::BlockingConnection user(endpoint_of(federation, "users/admin"));
  net::BlockingConnection agent(endpoint_of(federation, "agents/alpha"));
  EXPECT_THAT(refusal_for(user, wire::encode(peer::AgentFrame{.messages = {peer::Hello{1}}})),
              Not(IsEmpty()));
  agent.send(wire::encode(client::Request{Ticket{1}, client::Revoke{client::Role::user, "alice"}}));
  agent.receive(Millis{500});
  EXPECT_THAT(column(federation.query_json({"clusters"}), "state"), ElementsAre("down", "down"));
  federation.ok({"jobs"}, "alice");
}

TEST(AccessControl, ServesOthersWhileAUserFloodsStallsAndSendsGarbage) {
  TestFederation federation;
  net::BlockingConnection flood(endpoint_of(federation, "users/bob"));
  const auto run = federation.in_background(
      {"run", "-t", "1", "--on", "alpha", "true", ":", "--on", "beta", "true"}, "run.log");
  federation.until("alice's job", [&] {
    for (int count = 0; count < 1000; ++count)
      flood.send(count % 2 == 0 ? any_request() : std::string(count, static_cast<char>(count)));
    return run->wait(Millis{0}).has_value();
  });
  EXPECT_EQ(run->wait(Millis{0}), 0) << federation.read("run.log");
  EXPECT_LT(federation.read("broker.log").size(), 10'000);
}

}  // namespace
}  // namespace tutti::test
