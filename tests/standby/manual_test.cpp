// Runs the manual's commands for standby brokers, each block on the host that its first line names.
#include <regex>

#include "core/formats/file.hpp"
#include "tests/federation/standby_site.hpp"
#include "tests/system/system_test.hpp"

namespace tutti::test {
namespace {

class StandbyManual : public testing::Test {
 protected:
  void SetUp() override {
    if (const auto reason = StandbySite::skip_reason()) GTEST_SKIP() << *reason;
    network.emplace(hosts);
    std::filesystem::permissions(folder.path(), std::filesystem::perms::all);
    std::filesystem::create_directory(folder.path() / "shared");
  }

  void TearDown() override {
    if (IsSkipped()) return;
    for (const std::string& host : hosts)
      run_on(host, host.starts_with("db") ? "pg_ctl stop -D ~/pg -m immediate" : "kill -KILL $(cat ~/pids)");
  }

  // The hosts' homes are folders that are named by their addresses.
  ProcessResult run_on(const std::string& host, std::string script) {
    for (const std::string& name : hosts)
      script =
          std::regex_replace(script, std::regex(fmt::format(R"(\b{}\b)", name)), network->address_of(name));
    script = std::regex_replace(script, std::regex("/shared/tutti"), (folder.path() / "shared").string());
    const std::string prologue = R"sh(
      mkdir -p ~; cd; exec 3>&1 > output; trap 'jobs -p >> ~/pids; cat ~/output >&3' EXIT
      scp() { local to=../${!#}; mkdir -p "${to%:}"; cp "${@:1:$#-1}" "${to%:}"; }
      tutti-broker() { exec tutti-broker "$@" 3>&-; }
      pg_ctl() { command pg_ctl "$@" 3>&-; }
    )sh";
    const Words argv{"bash", "--norc", "-e", "-c", prologue + script};
    const auto there = network->visit(host);
    return execute(
        host.starts_with("db") ? as_ordinary_account(argv) : argv,
        {{"HOME", folder.path() / network->address_of(host)},
         {"PATH", fmt::format("{}:{}", Postgres::programs().string(), test_environment().at("PATH"))},
         {"password", "first secret"},
         {"replica_password", "second secret"}});
  }

  const Words hosts{"broker1", "broker2", "db1", "db2"};
  ScratchFolder folder;
  std::optional<LocalNetwork> network;
};

TEST_F(StandbyManual, RunsAsWrittenAndSurvivesTheLossOfABrokerAndADatabase) {
  const std::string page = read_file(source_path("docs/operations.md"), mebibyte);
  const Words blocks = fenced_blocks_in(page.substr(page.find("## Standby brokers")), "sh");
  ASSERT_EQ(blocks.size(), 6);
  const std::string admin = "TUTTI_TIMEOUT=60 tutti --config ~/tutti/users/admin.toml ";
  for (const std::string& block : blocks) {
    std::smatch host;
    ASSERT_TRUE(std::regex_search(block, host, std::regex("^# On (\\w+):")));
    ASSERT_THAT(run_on(host[1], block), Exits(0, "")) << block;
    if (host[1] != "broker2") continue;
    ASSERT_THAT(run_on("broker2", "until grep -q 'standing by' broker.log; do sleep 0.1; done"),
                Exits(0, ""));
    ASSERT_THAT(run_on("broker1", admin + "token create --name kept"), Exits(0, ""));
  }
  EXPECT_THAT(run_on("broker1", "kill -KILL $(cat pids); : > pids; " + admin + "token list").output,
              HasSubstr("kept"));
  EXPECT_THAT(
      run_on("broker2", "cat broker.log").output,
      AllOf(HasSubstr("this broker leads"), Not(HasSubstr("secret")), Not(HasSubstr("users' files"))));
}

}  // namespace
}  // namespace tutti::test
