#include "agent/daemon/command.hpp"

#include <fmt/core.h>

#include "agent/daemon/daemon.hpp"
#include "agent/daemon/detach.hpp"
#include "agent/daemon/doctor.hpp"

namespace tutti::agent {
namespace {

ExitStatus run_agent(const Arguments& arguments) {
  const std::string file = arguments.required("config");
  AgentConfig config = read_config(file);
  configure_log(config.log);
  if (arguments.has("doctor")) return print_diagnoses(examine_site(config), arguments.has("json"));
  if (arguments.has("check")) {
    for (const auto& [user, why] : config.ledger.forbidden)
      log_warning(fmt::format("user {} is refused: {}", user, why));
    fmt::print("{} is valid\n", file);
    return ExitStatus::done;
  }
  if (arguments.has("detach")) return run_detached(std::move(config));
  AgentDaemon(std::move(config)).run();
  return ExitStatus::done;
}

}  // namespace

Command agent_command() {
  return {.name = "tutti-agent",
          .summary = "Offer one cluster to a Tutti federation",
          .details =
              "It dials the broker, keeps the cluster's bookings and runs their parts. It stays in the "
              "foreground, logs to standard error and stops on SIGTERM. Running parts outlive it.",
          .options = {{"config", "FILE", "the agent's file, as 'tutti init' or 'tutti join' wrote it"},
                      {"detach", "",
                       "run in the background, unless it is running already; log to STATE/agent.log"},
                      {"check", "", "only validate that file"},
                      {"doctor", "", "check the site, and give the remedy for each failure"},
                      {"json", "", "with --doctor, print one JSON value"}},
          .example = "tutti-agent --config federation/agents/alpha.toml",
          .run = &run_agent};
}

}  // namespace tutti::agent
