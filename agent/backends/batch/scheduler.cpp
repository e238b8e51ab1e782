#include "agent/backends/batch/scheduler.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/model/text.hpp"

namespace tutti::agent {

std::string native_name(const std::string& tag, const PartId& id) {
  return fmt::format("tutti-{}-{}", tag, label_of(id));
}

std::optional<PartId> parse_native_name(const std::string& tag, std::string_view name) {
  const std::string prefix = fmt::format("tutti-{}-", tag);
  return name.starts_with(prefix) ? parse_part_id(name.substr(prefix.size())) : std::nullopt;
}

std::string run_site_command(const Invocation& command, const WaitLimit& patience, std::string_view input) {
  ProcessResult finished;
  try {
    finished = ChildProcess(command).finish(input, patience);
  } catch (const std::system_error& error) {
    throw SiteError(fmt::format("{}; see that it is installed and on the agent's PATH", error.what()),
                    SiteError::Kind::unanswered);
  }
  const std::string& program = command.argv.front();
  if (!finished.exit_code) throw SiteError(program + " timed out", SiteError::Kind::unanswered);
  if (*finished.exit_code == 0) return std::move(finished.output);

  // A site's plugin may print a long banner before the error.
  constexpr std::size_t most_shown = 500;
  std::string said(trimmed(finished.errors.empty() ? finished.output : finished.errors));
  if (said.size() > most_shown) said.replace(0, said.size() - most_shown, "...");
  std::ranges::replace(said, '\n', ' ');
  throw SiteError(said.starts_with(program) ? said : fmt::format("{}: {}", program, said));
}

std::vector<std::string> with_node_rank(std::string_view index_variable,
                                        const std::vector<std::string>& command) {
  std::vector<std::string> wrapped{
      "/bin/sh", "-c",
      fmt::format(R"(export TUTTI_NODE_RANK=$((TUTTI_NODE_OFFSET + {})); exec "$@")", index_variable),
      "tutti"};
  wrapped.insert(wrapped.end(), command.begin(), command.end());
  return wrapped;
}

}  // namespace tutti::agent
