#include "core/formats/cluster_source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <iomanip>
#include <variant>

#include "core/formats/file.hpp"
#include "core/formats/flux_config.hpp"
#include "core/formats/jgf.hpp"
#include "core/formats/pasted_text.hpp"
#include "core/formats/slurm_conf.hpp"
#include "core/formats/toml.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

ClusterSpec read_shorthand(const std::string& source, std::string_view host_prefix) {
  const auto lower = lower_case(source);
  const auto fields = split(lower, 'x');
  const auto number = [&](std::size_t field, std::string_view name, std::int64_t min, std::int64_t max) {
    const auto value = field < fields.size() ? parse_digits(fields[field]) : 0;
    if (value && *value >= min && *value <= max) return *value;
    throw InputError(
        fmt::format("{}: in NODESxCORES[xGPUS], {} must be from {} to {}", excerpt(source), name, min, max));
  };
  const auto nodes = number(0, "NODES", 1, most_nodes);
  const auto cores = number(1, "CORES", 1, most_units_in_node);
  return uniform_cluster(host_prefix, nodes, cores, number(2, "GPUS", 0, most_units_in_node - cores));
}

// Whether some line opens the TOML table `resource` or sets a key in it.
bool has_resource_table(std::string_view text) {
  constexpr std::string_view table = "resource";
  for (auto at = text.find(table); at != std::string_view::npos; at = text.find(table, at + 1)) {
    const auto before = text.substr(0, at).find_last_not_of("[\" \t");
    const auto after = text.find_first_not_of("\" \t", at + table.size());
    if (before != std::string_view::npos && text[before] != '\n') continue;
    if (after != std::string_view::npos &&
        std::string_view("].=").find(text[after]) != std::string_view::npos)
      return true;
  }
  return false;
}

// Only JSON gets the higher limit, because only a JGF graph, which lists every core, is ever large. A pipe
// gets the lower limit, because peeking at it would consume its first bytes.
std::size_t size_limit(const std::filesystem::path& path) {
  std::error_code unreadable;
  std::string start;
  if (std::filesystem::is_regular_file(path, unreadable)) std::ifstream(path) >> std::setw(8) >> start;
  return (without_byte_order_mark(start).starts_with('{') ? 256 : 16) * mebibyte;
}

std::variant<ClusterSpec, GraphSpec> read_cluster_file(const std::filesystem::path& path) {
  const auto text = read_file(path, size_limit(path));
  const auto origin = path.string();
  if (text.find('\0') != std::string::npos) {
    throw InputError(fmt::format("{}: this is not UTF-8 text; unpack it, or save it as UTF-8", origin));
  }
  refuse_markdown_fence(text, origin);
  refuse_json_comment(text, origin);
  if (trimmed(text).starts_with('{')) return read_json_cluster(text, origin);
  if (has_resource_table(text)) return read_flux_config(load_toml(text, origin));
  auto cluster =
      read_slurm_conf(text, path, [](const auto& included) { return read_file(included, 16 * mebibyte); });
  if (cluster.nodes.empty()) {
    throw InputError(
        fmt::format("{}: no nodes found; a cluster file is Flux R, JGF, TOML with a [resource] table, or a "
                    "slurm.conf with NodeName lines",
                    origin));
  }
  return cluster;
}

}  // namespace

bool is_cluster_shorthand(std::string_view source) {
  const auto lower = lower_case(source);
  const auto fields = split(lower, 'x');
  return (fields.size() == 2 || fields.size() == 3) &&
         std::ranges::all_of(fields, [](std::string_view field) {
           return !field.empty() && field.find_first_not_of("0123456789") == std::string_view::npos;
         });
}

std::shared_ptr<const ResourceGraph> load_cluster(const std::string& source, std::string_view host_prefix,
                                                  const std::filesystem::path& relative_to,
                                                  const Amounts& licenses) {
  const auto build = [&](auto spec) {
    for (const auto& [name, count] : licenses) spec.licenses[name] = count;
    return std::make_shared<const ResourceGraph>(spec);
  };
  if (is_cluster_shorthand(source)) return build(read_shorthand(source, host_prefix));

  const auto path = relative_to / source;
  auto cluster = read_cluster_file(path);
  return at_place(path.string(), [&] { return std::visit(build, std::move(cluster)); });
}

}  // namespace tutti
