#include "agent/backends/batch/batch_system.hpp"

#include <fmt/core.h>

#include "agent/backends/batch/site_command.hpp"

namespace tutti::agent {

std::string native_name(const std::string& tag, const PartId& id) {
  return fmt::format("tutti-{}-{}", tag, label_of(id));
}

std::optional<PartId> parse_native_name(const std::string& tag, std::string_view name) {
  const std::string prefix = fmt::format("tutti-{}-", tag);
  return name.starts_with(prefix) ? parse_part_id(name.substr(prefix.size())) : std::nullopt;
}

std::vector<std::string> with_node_rank(std::string_view index_variable,
                                        const std::vector<std::string>& command) {
  return shell_command(
      fmt::format(R"(export TUTTI_NODE_RANK=$((TUTTI_NODE_OFFSET + {})); exec "$@")", index_variable),
      command);
}

}  // namespace tutti::agent
