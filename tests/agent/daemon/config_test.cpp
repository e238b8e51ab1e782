#include "agent/daemon/config.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include "agent/backends/table/table.hpp"
#include "core/model/text.hpp"
#include "tests/federation/federation.hpp"
#include "tests/support/input_error.hpp"

namespace tutti::agent {
namespace {

using testing::HasSubstr;

LedgerSettings ledger_settings(const AgentConfig& config) { return config.backend->ledger_settings(config); }

class AgentFile : public testing::Test {
 protected:
  AgentFile() { net::write_key_file(folder.path() / "key", net::generate_keys()); }

  // `rest` starts on line 7.
  AgentConfig read(const std::string& source, const std::string& rest) {
    replace_file(folder.path() / "agent.toml",
                 "name = 'alpha'\nsource = '" + source + "'\nbroker = 'tcp://127.0.0.1:1'\nbroker-key = '" +
                     std::string(64, 'a') + "'\nkey-file = 'key'\nstate = 'state'\n" + rest,
                 0600);
    return read_config(folder.path() / "agent.toml");
  }
  std::string error_reading(const std::string& source, const std::string& rest) {
    return test::input_error_of([&] { read(source, rest); });
  }

  ScratchFolder folder;
};

TEST_F(AgentFile, GivesPathsFromItsOwnFolderAndTheSitesLimits) {
  const AgentConfig config =
      read("4x2", "[limits]\nnodes = 3\nduration = '24h'\nlead-time = '14d'\npartitions = ['batch']\n");
  EXPECT_EQ(config.spool, folder.path() / "state/spool");
  EXPECT_EQ(config.graph->hosts(), "alpha[0-3]");
  EXPECT_EQ(config.ledger.address, "127.0.0.1");
  EXPECT_EQ(config.ledger.limits.nodes, 3);
  EXPECT_EQ(config.ledger.limits.lead_time, std::chrono::days{14});
}

TEST_F(AgentFile, BoundsLogs) {
  EXPECT_EQ(read("4x2", "").log_limit, 256 << 20);
  EXPECT_EQ(read("4x2", "log-limit = '8G'\n").log_limit, std::int64_t{8} << 30);
  EXPECT_THAT(error_reading("4x2", "log-limit = 'much'\n"), HasSubstr("agent.toml:7: log-limit"));
}

TEST_F(AgentFile, OnlyReservationsNeedALeadAndAMargin) {
  const LedgerSettings reserving = ledger_settings(read("slurm:", "start-early = '1m'\n"));
  EXPECT_EQ(reserving.address, "{host}");
  EXPECT_EQ(reserving.lead, Seconds{60});
  EXPECT_EQ(reserving.margin, Seconds{60});
  const LedgerSettings queueing = ledger_settings(read("flux:", "holds = 'Placeholder'\n"));
  EXPECT_EQ(queueing.guarantee, Guarantee::estimated);
  EXPECT_EQ(queueing.lead, Seconds{0});
}

TEST_F(AgentFile, RefusesUsersWhoseAccountIsSharedOrMissing) {
  const std::string users = "[users]\nalice = 'root'\nbob = 'no-such-account'\n";
  const auto forbidden = read("1x1", users).ledger.forbidden;
  EXPECT_THAT(forbidden.at("alice"), HasSubstr(::geteuid() == 0 ? "allow-shared-account" : "cannot become"));
  EXPECT_THAT(forbidden.at("bob"), HasSubstr("no account"));
  EXPECT_EQ(read("1x1", "allow-shared-account = true\n" + users).ledger.forbidden.contains("alice"),
            ::geteuid() != 0);
}

TEST_F(AgentFile, AMistakeGetsItsLineAndItsRemedy) {
  EXPECT_THAT(error_reading("1x1", "adress = 'x'\n"),
              testing::AllOf(HasSubstr("agent.toml:7"), HasSubstr("address")));
  EXPECT_THAT(error_reading("1x1", "address = 5\n"), HasSubstr("agent.toml:7: address must be"));
  EXPECT_EQ(read("1x1", "address = '{host}.a'\n").ledger.address, "{host}.a");
  EXPECT_THAT(error_reading("1x1", "holds = 'placeholder'\n"), HasSubstr("a local cluster has none"));
  EXPECT_THAT(error_reading("1x1", "[limits]\npartitions = []\n"),
              HasSubstr("agent.toml:8: partitions is empty"));
  EXPECT_THAT(error_reading("1x1", "poll-interval = '0s'\n"), HasSubstr("longer than 0s"));
  EXPECT_THAT(error_reading("slurm:missing.conf", ""), HasSubstr("agent.toml:2: source: there is no file"));
}

TEST(BackendTable, SelectsByPrefixInAnyLetterCaseAndOtherwiseTheLocalBackEnd) {
  EXPECT_EQ(backend_for_source("slurm:").name, "slurm");
  EXPECT_EQ(backend_for_source("FLUX:local:///run/flux/local").name, "flux");
  for (const char* source : {"4x4", "slurm.conf", "slurm", "odd:name.toml", ""})
    EXPECT_EQ(backend_for_source(source).name, "local") << source;
}

// The client learns the prefixes from each back end's CMakeLists.txt, and the agent from its descriptor. This
// also fails for a back end whose line in the table was forgotten.
TEST(BackendTable, HasThePrefixesThatTheClientAcceptsAndNoUnsetMember) {
  std::vector<std::string_view> for_client{""};
  for (const std::string_view form : split(TUTTI_SOURCE_FORMS, ' '))
    for_client.push_back(form.substr(0, form.find(':') + 1));
  std::vector<std::string_view> in_table;
  for (const BackendDescriptor& backend : all_backends()) {
    in_table.push_back(backend.source_prefix);
    EXPECT_TRUE(backend.read_source && backend.ledger_settings && backend.make_backend && backend.check_site)
        << backend.name;
  }
  EXPECT_THAT(in_table, testing::UnorderedElementsAreArray(for_client));
}

TEST(Doctor, PassesASoundSiteBesideItsRunningAgent) {
  test::TestFederation federation({.clusters = {{"alpha", "1x1"}}});
  EXPECT_THAT(federation.ok({"doctor", "agents/alpha.toml"}), HasSubstr("admits this agent"));
  EXPECT_EQ(federation.query_json({"doctor"}).items.at(1).at("status").text, "ok");
}

TEST(Doctor, GivesTheRemedyForEachFailure) {
  test::TestFederation federation({.clusters = {{"alpha", "1x1"}}});
  federation.ok({"revoke", "cluster", "alpha"}, "admin");
  federation.replace("agents/alpha.toml", "allow-shared-account = true", "shepherd = 'missing'");
  const ProcessResult examined = federation.tutti({"doctor", "--config", "agents/alpha.toml"});
  EXPECT_EQ(examined.exit_code, 1);
  EXPECT_THAT(examined.output,
              testing::AllOf(HasSubstr("tutti enroll cluster alpha"), HasSubstr("under [users]"),
                             HasSubstr("install tutti-shepherd")));
}

TEST_F(AgentFile, GrantedReservationsNeedSlurm) {
  const AgentConfig config = read("slurm:", "holds = 'Granted'\nreservations = 'beam*'\n");
  EXPECT_TRUE(config.ledger.granted);
  EXPECT_EQ(config.ledger.guarantee, Guarantee::reserved);
  EXPECT_THAT(config.reservations, testing::ElementsAre("beam*"));
  EXPECT_THAT(error_reading("flux:", "holds = 'granted'\n"),
              HasSubstr("agent.toml:7: holds: a flux cluster"));
  EXPECT_THAT(error_reading("slurm:", "reservations = ['a']\n"), HasSubstr("agent.toml:7: reservations"));
}

TEST_F(AgentFile, NamesAProxyWithoutItsPassword) {
  const auto proxy = [&](const std::string& url) {
    return *read("4x2", "proxy = '" + url + "'\n").broker.proxy;
  };
  EXPECT_EQ(proxy(" HTTP://ann:s%40cret@proxy.example.org:3128/ ").name, "http://proxy.example.org:3128");
  EXPECT_EQ(proxy("proxy:8080").name, "http://proxy:8080");
  EXPECT_THAT(proxy("socks5://[::1]:1080").url, testing::StartsWith("socks5h://[::1]:1080"));
  for (const std::string url :
       {"https://ann:secret@proxy:443", "http://ann:secret@proxy", "http://proxy:99999", ""}) {
    EXPECT_THAT(error_reading("4x2", "proxy = '" + url + "'\n"),
                testing::AllOf(HasSubstr("agent.toml:7: proxy"), testing::Not(HasSubstr("secret"))));
  }
}

}  // namespace
}  // namespace tutti::agent
