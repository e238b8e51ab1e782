// Members, tokens and policy, on brokers that each have files of their own.
#include <csignal>

#include "core/model/text.hpp"
#include "tests/standby/standby_test.hpp"

namespace tutti::test {
namespace {

class SharedSettings : public OnPostgres {
 protected:
  void SetUp() override {
    OnPostgres::SetUp();
    if (IsSkipped()) return;
    make_federation({.clusters = {{"alpha", "4x4"}}, .start = false});
    std::filesystem::create_directory(federation->folder() / "other");
    federation->write("other/members.toml", federation->read("members.toml"));
    federation->replace("standby.toml", "\"members.toml\"", "'other/members.toml'");
    federation->replace("standby.toml", "\"state/broker\"", "'other/state'");
  }

  // Returns the new user's key.
  std::string join(const std::string& user) {
    const std::string file = federation->read("users/alice.toml");
    const std::string key = file.substr(file.find("broker-key = \"") + 14, 64);
    return std::string(trimmed(federation->ok(
        {"join", ".", "--user", user, "--broker", federation->address(), "--broker-key", key})));
  }

  bool is_admitted(const std::string& user) { return federation->tutti({"jobs"}, user).exit_code == 0; }
  std::string queue_policy() {
    const std::string shown = federation->ok({"queues"});
    return shown.substr(0, shown.find('\n')).substr(std::string_view("queue-policy: ").size());
  }

  // The other broker takes over, and this one stands by.
  void restart(const std::string& leader) {
    federation->kill(leader);
    federation->await_leader();
    federation->write(leader + ".log", "");
    federation->launch(leader);
    await_log(leader, "standing by");
  }
};

TEST_F(SharedSettings, EveryChangeToMembersAndTokensReachesTheOtherBroker) {
  federation->start();
  await_log("standby", "is not the folder in which the leader keeps users' files");
  federation->ok({"enroll", "user", "carol", join("carol")}, "admin");
  federation->ok({"revoke", "user", "bob"}, "admin");
  federation->ok({"token", "create", "--name", "kept"});
  federation->ok(
      {"token", "revoke", std::string(trimmed(federation->ok({"token", "create", "--name", "gone"})))});
  federation->replace("members.toml", "[users]", fmt::format("[users]\ndave = '{}'", join("dave")));
  federation->ok({"reload"}, "admin");

  restart("broker");
  EXPECT_TRUE(is_admitted("carol"));
  EXPECT_TRUE(is_admitted("dave"));
  EXPECT_FALSE(is_admitted("bob"));
  EXPECT_THAT(federation->ok({"token", "list"}), AllOf(HasSubstr("kept"), Not(HasSubstr("gone"))));

  federation->replace("other/members.toml", "carol =", "# carol =");
  federation->daemon("standby").signal(SIGHUP);
  federation->until("the edit to be copied",
                    [&] { return federation->read("members.toml").find("carol") == std::string::npos; });
  EXPECT_FALSE(is_admitted("carol"));
}

TEST_F(SharedSettings, ABrokerThatWasAwayRevivesNobodyAndKeepsItsOwnEdit) {
  federation->start();
  federation->kill("standby");
  federation->ok({"revoke", "user", "bob"}, "admin");
  federation->kill("broker");
  federation->replace("other/members.toml", "[users]", fmt::format("[users]\ncarol = '{}'", join("carol")));
  federation->launch("standby");
  federation->await_leader();
  EXPECT_FALSE(is_admitted("bob"));
  EXPECT_THAT(federation->read("other/members.toml"), AllOf(HasSubstr("carol"), Not(HasSubstr("bob"))));
  federation->write("users/carol.toml", federation->read("users/alice.toml"));
  federation->replace("users/carol.toml", "alice.key", "carol.key");
  EXPECT_TRUE(is_admitted("carol"));
}

TEST_F(SharedSettings, ANewBrokersFilesYieldToTheStore) {
  federation->launch("broker");
  federation->ok({"revoke", "user", "bob"}, "admin");
  federation->kill("broker");
  federation->append("standby.toml", "[policy.scheduler]\nqueue-policy = 'fcfs'");
  federation->launch("standby");
  EXPECT_FALSE(is_admitted("bob"));
  EXPECT_EQ(queue_policy(), "hybrid");
  await_log("standby", "is not the federation's");
  EXPECT_THAT(federation->read("other/members.toml.replaced"), HasSubstr("bob"));
}

TEST_F(SharedSettings, ThePolicyOutlivesItsBrokerAndAnOutOfDateFileCannotChangeIt) {
  federation->start();
  federation->append("broker.toml",
                     "[policy.scheduler]\nqueue-policy = 'easy'\n[banks.z]\nusers = "
                     "['alice']\n[banks.a]\nusers = ['alice', 'bob', 'admin']");
  federation->ok({"reload"}, "admin");
  await_log("standby", "is not the federation's");
  restart("broker");
  EXPECT_EQ(queue_policy(), "easy");
  EXPECT_EQ(
      federation
          ->query_json({"show", federation->submit("duration: 1m\nparts: [{nodes: 1, command: 'true'}]")})
          .at("bank")
          .text,
      "z");
  EXPECT_THAT(federation->tutti({"reload"}, "admin"), Exits(0, "is not the federation's"));

  const std::string own = federation->read("standby.toml");
  federation->append("standby.toml", "[policy.scheduler]\nqueue-policy = 'fcfs'");
  EXPECT_THAT(federation->tutti({"reload"}, "admin"), Exits(1, "policy-in-force.toml"));
  federation->write("standby.toml", own + federation->read("other/state/policy-in-force.toml"));
  federation->ok({"reload"}, "admin");
  federation->replace("standby.toml", "easy", "fcfs");
  federation->ok({"reload"}, "admin");
  restart("standby");
  EXPECT_EQ(queue_policy(), "fcfs");
}

TEST_F(SharedSettings, AnEditCountsWhenTheOnlyBrokerRestarts) {
  federation->launch("broker");
  EXPECT_EQ(queue_policy(), "hybrid");
  federation->kill("broker");
  federation->append("broker.toml", "[policy.scheduler]\nqueue-policy = 'easy'");
  federation->launch("broker");
  EXPECT_EQ(queue_policy(), "easy");
}

TEST_F(SharedSettings, AnotherFederationsBrokerIsRefused) {
  federation->launch("broker");
  EXPECT_TRUE(is_admitted("alice"));
  federation->ok({"init", "stranger", "--store", database->url(), "--listen",
                  fmt::format("tcp://127.0.0.1:{}", free_loopback_port())});
  EXPECT_THAT(run_broker({}, "stranger/broker.toml"), Exits(2, "another key"));
  federation->kill("broker");
  EXPECT_THAT(run_broker({}, "stranger/broker.toml"), Exits(2, "another key"));

  // Nor does it help that it has led a database of its own.
  database->sql("CREATE DATABASE tutti2 OWNER tutti");
  federation->replace("stranger/broker.toml", database->url(), database->url() + "2");
  {
    const BackgroundProcess stranger(
        {"tutti-broker", "--config", federation->folder() / "stranger/broker.toml"}, test_environment(),
        federation->folder() / "stranger.log");
    federation->until("its copy", [&] { return !federation->read("stranger/members.stored").empty(); });
  }
  federation->replace("stranger/broker.toml", database->url() + "2", database->url());
  EXPECT_THAT(run_broker({}, "stranger/broker.toml"), Exits(2, "another key"));
  federation->launch("broker");
  EXPECT_TRUE(is_admitted("alice"));
}

TEST_F(SharedSettings, ABrokerThatKnowsOfARevocationTakesOverFromARestoredOne) {
  federation->start();
  const std::string token(trimmed(federation->ok({"token", "create", "--name", "gone"})));
  federation->until("its copy", [&] { return !federation->read("other/tokens.toml").empty(); });
  ASSERT_THAT(run_broker({"--backup", "copy.db"}), Exits(0, ""));
  federation->kill("standby");
  federation->ok({"revoke", "user", "bob"}, "admin");
  federation->ok({"token", "revoke", token});
  federation->kill("broker");
  database->sql("DROP TABLE tutti_records, tutti_store");
  ASSERT_THAT(run_broker({"--restore", "copy.db"}, "standby.toml"), Exits(0, ""));
  federation->launch("standby");
  federation->ok({"token", "create", "--name", "later"});

  federation->launch("broker");
  await_log("broker", "revoked the user bob, revoked 1 token");
  await_log("standby", "this broker stands by");
  EXPECT_FALSE(is_admitted("bob"));
  EXPECT_THAT(federation->ok({"token", "list"}), AllOf(HasSubstr("later"), Not(HasSubstr("gone"))));
}

TEST_F(SharedSettings, AnEditOnAStandbyIsReportedAndYieldsToARevocation) {
  federation->start();
  federation->kill("standby");
  const std::string carol = fmt::format("[users]\ncarol = '{}'", join("carol"));
  for (const char* file : {"members.toml", "other/members.toml"}) federation->replace(file, "[users]", carol);
  federation->replace("other/members.toml", "bob =", "# bob =");
  EXPECT_THAT(federation->tutti({"reload"}, "admin"), Exits(0, "enrolled the user carol"));
  federation->ok({"revoke", "user", "carol"}, "admin");
  federation->launch("standby");
  await_log("standby", "not in force (revoked the user bob)");

  federation->kill("broker");
  EXPECT_TRUE(is_admitted("bob"));
  EXPECT_THAT(federation->tutti({"reload"}, "admin"), Exits(0, "has it; revoked the user bob\n"));
  EXPECT_FALSE(is_admitted("carol"));
  federation->replace("other/members.toml", "[users]", carol);
  federation->ok({"reload"}, "admin");
  federation->write("broker.log", "");
  federation->launch("broker");
  await_log("broker", "standing by");
  restart("standby");
  EXPECT_TRUE(is_admitted("carol"));
}

TEST_F(SharedSettings, ABrokerLeadsWithoutItsFolderOfFiles) {
  std::filesystem::create_directory(federation->folder() / "other/state");
  std::filesystem::create_directory_symlink("not-mounted", federation->folder() / "other/state/files");
  federation->launch("standby");
  await_log("standby", "jobs with inputs or outputs will fail");
  EXPECT_TRUE(is_admitted("alice"));
}

}  // namespace
}  // namespace tutti::test
