// The manual's page on joining without privileges, as written, by an ordinary account that has only the
// tarball. The two clusters and the user's computer reach the broker only through a proxy, and cannot see the
// checkout.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <regex>

#include "core/command/command.hpp"
#include "core/formats/file.hpp"
#include "core/model/text.hpp"
#include "tests/federation/network.hpp"
#include "tests/federation/proxy.hpp"
#include "tests/sites/slurm_cluster.hpp"

namespace tutti::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

// The first group of the pattern's first match, or empty.
std::string captured(const std::string& text, const std::string& pattern) {
  std::smatch match;
  return std::regex_search(text, match, std::regex(pattern)) ? match.str(1) : "";
}

class Walk : public testing::Test {
 protected:
  void SetUp() override {
    for (const auto& reason :
         {SlurmDbd::skip_reason(), TestSlurmCluster::skip_reason(), TestProxy::skip_reason()}) {
      if (reason) GTEST_SKIP() << *reason;
    }
    if (!TwoHosts::possible()) GTEST_SKIP() << "making network namespaces needs root and iproute2";
    if (!fs::exists(TUTTI_TARBALL)) GTEST_SKIP() << "there is no tarball; run make test-tarball";
    hosts.emplace();
    proxy.emplace(ProxyOptions{.address = TwoHosts::near_address, .allowed_port = 443});
    federation.emplace(FederationOptions{.clusters = {}, .init_flags = {"--listen", "tcp://127.0.0.1:443"}});
    federation->ok({"revoke", "user", "alice"}, "admin");
    hosts->on_far_host([&] {
      for (const char* name : {"north", "south"})
        clusters.try_emplace(name,
                             SlurmClusterOptions{.name = name, .fast_scheduling = false, .accounting = true});
    });
    for (const char* host : {"north", "south", "computer"}) make_home(host);
  }

  void TearDown() override {
    for (const auto& [name, cluster] : clusters) {
      const std::string state = fmt::format("{0}/tutti/state/agents/{0}/", name);
      if (HasFailure()) fmt::print("--- {}\n{}", name, federation->read(state + "agent.log"));
      if (const auto pid = parse_digits(trimmed(federation->read(state + "agent.pid"))))
        ::kill(static_cast<pid_t>(*pid), SIGKILL);
    }
  }

  void make_home(const std::string& host) {
    const fs::path home = federation->folder() / host;
    fs::create_directory(home);
    fs::copy(TUTTI_TARBALL, home);
    execute({"chown", ordinary_account, home});
    profiles[host] = fmt::format("KEY={}\n", captured(federation->read("broker.toml"), "([0-9a-f]{64})"));
    if (clusters.contains(host))
      profiles[host] += fmt::format("export SLURM_CONF={}\n", clusters.at(host).conf());
  }

  // Runs commands in a new shell, which has what earlier ones on that host exported.
  ProcessResult type_on(const std::string& host, std::string commands) {
    commands = std::regex_replace(commands, std::regex("http://proxy.example.org:3128"), proxy->url());
    commands = std::regex_replace(commands, std::regex("broker.example.org"), "localhost");
    const fs::path home = federation->folder() / host;
    Words argv = as_ordinary_account({"env", "-i", "PATH=" + environment("PATH"), "HOME=" + home.string(),
                                      "sh", "-ec", profiles[host] + commands});
    argv.insert(argv.begin(), {"unshare", "--mount", "sh", "-c", R"(mount -t tmpfs hidden "$0" && exec "$@")",
                               source_path("")});
    ProcessResult result;
    hosts->on_far_host([&] {
      result = ChildProcess({.argv = argv, .env = test_environment(), .directory = home})
                   .finish("", {Seconds{600}});
    });
    profiles[host] += captured(commands, "\n(export .*\n)");
    fmt::print("--- on {}\n{}{}{}", host, commands, result.output, result.errors);
    return result;
  }

  // Does what a command's output tells the user to ask the administrator or the centre for.
  void grant_requests(const ProcessResult& result) {
    if (const std::string enroll = captured(result.errors, "to run: tutti (enroll .*)"); !enroll.empty()) {
      const auto words = split(enroll, ' ');
      federation->ok({words.begin(), words.end()}, "admin");
    }
    const std::string request = captured(result.output, "Ask for: a reservation of (.* on north .*)");
    if (request.empty()) return;
    const auto time_after = [&](const std::string& word) {
      return std::regex_replace(captured(request, word + " ([-0-9]+ [:0-9]+)"), std::regex(" "), "T");
    };
    hosts->on_far_host([&] {
      clusters.at("north").run({"scontrol", "create", "reservation", "ReservationName=beamtime",
                                "Accounts=physics", "NodeCnt=" + captured(request, "([0-9]+) node"),
                                "StartTime=" + time_after("from"), "EndTime=" + time_after("to")});
    });
  }

  std::optional<TwoHosts> hosts;
  std::optional<TestProxy> proxy;
  std::optional<TestFederation> federation;
  std::map<std::string, TestSlurmCluster> clusters;
  std::map<std::string, std::string> profiles;
};

TEST_F(Walk, TwoClustersAreJoinedThroughAProxyAndOneJobRunsOnBoth) {
  const std::string page =
      execute({"tar", "-xOf", TUTTI_TARBALL, "--wildcards", "*/docs/unprivileged.md"}).output;
  ProcessResult last;
  for (const std::string& block : fenced_blocks_in(page, "sh")) {
    const std::string where = block.substr(0, block.find('\n'));
    const bool asks_windows = block.find("tutti windows") != std::string::npos;
    if (asks_windows) federation->await_clusters();
    for (const std::string host : {"north", "south", "computer"}) {
      if (where.find(host) == std::string::npos && where.find("each") == std::string::npos) continue;
      last = type_on(host, block);
      ASSERT_EQ(last.exit_code, asks_windows ? 1 : 0);
      grant_requests(last);
    }
  }
  EXPECT_THAT(last.output, testing::AllOf(HasSubstr("ocean: "), HasSubstr("air: ")));
  const Value parts = federation->query_json({"show", "1"}).at("parts");
  EXPECT_EQ(parts.items.at(0).at("reservation").text, "beamtime");
  EXPECT_EQ(parts.items.at(1).at("guarantee").text, "estimated");
}

}  // namespace
}  // namespace tutti::test
