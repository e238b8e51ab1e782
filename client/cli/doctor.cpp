// `tutti doctor`: checks a site, given its agent's file, or checks that every cluster is up,
// given a user's file.
#include <unistd.h>

#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/terminal.hpp"
#include "core/command/diagnosis.hpp"
#include "core/formats/toml.hpp"
#include "core/process/files.hpp"
#include "core/process/spawn.hpp"

namespace tutti::cli {
namespace {

// Replaces this process with `tutti-agent --doctor`, since only the agent has the back ends' checks.
[[noreturn]] void exec_agent_doctor(const std::filesystem::path& agent_file, bool json) {
  const std::filesystem::path agent = sibling_program("tutti-agent");
  ::execl(agent.c_str(), "tutti-agent", "--doctor", "--config", agent_file.c_str(), json ? "--json" : nullptr,
          nullptr);
  throw_errno("cannot run " + agent.string());
}

// Nothing if the proxy gets through to any of the brokers.
std::optional<net::ProxyFailure> find_proxy_failure(const client::ClientSettings& settings) {
  if (!settings.broker.proxy) return std::nullopt;
  std::optional<net::ProxyFailure> failure;
  for (const std::string& url : settings.broker.urls()) {
    failure = net::try_handshake(settings.broker.at(url), settings.timeout).proxy_failure;
    if (!failure) break;
  }
  return failure;
}

std::vector<Diagnosis> check_federation(const std::filesystem::path& user_file) {
  const client::ClientSettings settings = client_settings(user_file);
  if (const auto failure = find_proxy_failure(settings))
    return {{"proxy", Diagnosis::Status::failed, failure->detail, failure->remedy}};
  client::BrokerClient broker(settings);
  const auto clusters = broker.ask<client::Clusters>(client::ListClusters{}).clusters;
  std::vector<Diagnosis> found{{.check = "keys", .detail = "the broker admits you"}};
  for (const ClusterView& cluster : clusters) {
    if (cluster.up) {
      found.push_back({.check = cluster.name,
                       .detail = fmt::format("{}, {}; its clock is {} ms off", cluster.backend,
                                             size_text(cluster.size), cluster.clock_offset.count())});
    } else {
      found.push_back({cluster.name, Diagnosis::Status::failed, cluster.reason,
                       "if that names no remedy, run at that site: tutti doctor AGENT_FILE"});
    }
  }
  return found;
}

ExitStatus run_doctor(const Arguments& arguments) {
  const std::filesystem::path file =
      arguments.operands.empty() ? user_config(arguments) : std::filesystem::path(arguments.operands.front());
  const Value settings = read_toml_file(file);
  if (settings.find("listen") != nullptr)
    settings.fail(
        "this is the broker's file, which `tutti-broker --check` validates; give an agent's or a user's");
  if (settings.find("source") != nullptr) exec_agent_doctor(file, arguments.has("json"));
  return print_diagnoses(check_federation(file), arguments.has("json"));
}

}  // namespace

Command doctor_command() {
  return {.name = "tutti doctor",
          .operands = "[AGENT_FILE]",
          .summary = "Check a site before its first job",
          .details =
              "Given an agent's file, on its host and as its account, it checks the proxy, the keys, the "
              "users, the clocks, the scheduler, its reservations and the shared spool. Given a user's, it "
              "checks that every "
              "cluster is up. Each failure comes with its remedy.",
          .options = {config_option(), json_option()},
          .example = "tutti doctor /etc/tutti/agents/alpha.toml",
          .run = run_doctor};
}

}  // namespace tutti::cli
