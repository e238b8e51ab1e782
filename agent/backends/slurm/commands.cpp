#include "agent/backends/slurm/commands.hpp"

#include <cstdlib>

#include "agent/backends/batch/site_command.hpp"
#include "agent/backends/slurm/reasons.hpp"

namespace tutti::agent {

SlurmCommands::SlurmCommands(std::string conf, Seconds timeout, const std::stop_token& stop)
    : conf_(std::move(conf)), timeout_(timeout), stop_(stop) {
  const char* inherited = std::getenv("SLURM_CONF");
  if (conf_.empty() && inherited != nullptr) conf_ = inherited;
}

std::string SlurmCommands::ask(std::vector<std::string> argv, Variables env) const {
  env.merge(login_environment(Account{}));
  env.insert({{"TZ", "UTC"}, {"SLURM_TIME_FORMAT", "%s"}});
  return run({.argv = std::move(argv), .env = std::move(env)}, {});
}

std::string SlurmCommands::run_as(const Account& user, std::vector<std::string> argv, Variables env,
                                  std::string_view input) const {
  env.merge(login_environment(user));
  return run({.argv = std::move(argv), .env = std::move(env), .account = user}, input);
}

std::string SlurmCommands::run(Invocation command, std::string_view input) const {
  if (!conf_.empty()) command.env["SLURM_CONF"] = conf_;
  try {
    return run_site_command(command, {timeout_, stop_}, input);
  } catch (const SiteError& error) {
    throw classify_slurm_error(error);
  }
}

}  // namespace tutti::agent
