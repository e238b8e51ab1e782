// Runs PBS's commands against one server.
#pragma once

#include <filesystem>
#include <stop_token>
#include <string>
#include <vector>

#include "agent/backends/pbs/listings.hpp"
#include "core/process/account.hpp"

namespace tutti::agent {

// Every call throws SiteError.
class PbsCommands {
 public:
  // `conf` is the path of pbs.conf, or empty for the host's own. `stop` must outlive this object.
  PbsCommands(std::string conf, Seconds timeout, const std::stop_token& stop);

  // Runs the command as that user, or else as the agent. Returns its output.
  std::string run(std::vector<std::string> argv, const std::optional<Account>& user = std::nullopt,
                  std::string_view input = {}) const;

  // Lists these jobs, without those that the server no longer knows or does not show to that user.
  [[nodiscard]] std::vector<PbsObject> jobs(const std::vector<std::string>& ids,
                                            const std::optional<Account>& user = std::nullopt,
                                            bool from_history = false) const;

  // Where pbs.conf says that the command is.
  [[nodiscard]] std::filesystem::path program(const std::string& name) const;

 private:
  std::string conf_;
  Seconds timeout_;
  const std::stop_token& stop_;
};

// The qsub command for a job that runs once, sends no mail, and writes to the files at these paths, which may
// begin with "HOST:".
std::vector<std::string> qsub_command(const std::string& name, Seconds walltime, const std::string& output,
                                      const std::string& errors);

}  // namespace tutti::agent
