#include "agent/backends/batch/site_command.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <system_error>

#include "agent/backends/batch/site_error.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {

std::vector<std::string> shell_command(std::string script, const std::vector<std::string>& arguments) {
  std::vector<std::string> words{"/bin/sh", "-c", std::move(script), "tutti"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

std::string run_site_command(const Invocation& command, const WaitLimit& wait_limit, std::string_view input,
                             std::span<const int> also_successes) {
  ProcessResult finished;
  try {
    finished = ChildProcess(command).finish(input, wait_limit);
  } catch (const std::system_error& error) {
    throw SiteError(fmt::format("{}; see that it is installed and on the agent's PATH", error.what()),
                    SiteError::Kind::unanswered);
  }
  const std::string& program = command.argv.front();
  if (!finished.exit_code) throw SiteError(program + " timed out", SiteError::Kind::unanswered);
  if (*finished.exit_code == 0 || std::ranges::count(also_successes, *finished.exit_code) > 0)
    return std::move(finished.output);

  // A site's plugin may print a long banner before the error.
  constexpr std::size_t most_shown = 500;
  std::string said(trimmed(finished.errors.empty() ? finished.output : finished.errors));
  if (said.size() > most_shown) said.replace(0, said.size() - most_shown, "...");
  std::ranges::replace(said, '\n', ' ');
  throw SiteError(said.starts_with(program) ? said : fmt::format("{}: {}", program, said));
}

}  // namespace tutti::agent
