#include "agent/backends/local/visible_gpus.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "core/match/grant_conversion.hpp"

namespace tutti::agent {
namespace {

constexpr const char* visible_devices = "CUDA_VISIBLE_DEVICES";

// The ids of the GPUs of which any unit is taken. A part that has shards of a GPU sees that GPU.
template <class IsTaken>
std::string gpus_among(const match::UnitTree& node, IsTaken is_taken) {
  std::vector<std::int64_t> ids;
  for (match::Index gpu = 0; gpu < node.units.size(); ++gpu) {
    if (node.units[gpu].type != match::TypeId::gpu) continue;
    match::Index unit = gpu;
    while (unit < node.units[gpu].end && !is_taken(unit)) ++unit;
    if (unit < node.units[gpu].end) ids.push_back(node.units[gpu].id);
  }
  return fmt::to_string(fmt::join(ids, ","));
}

std::map<match::Index, std::string> gpus_by_node(const ResourceGraph& graph, const Allocation& allocation) {
  std::map<match::Index, std::string> gpus;
  for (const match::Word& nodes : allocation.whole) {
    for (const match::Index node : nodes)
      gpus[node] = gpus_among(graph.unit_tree_of(node), [](match::Index) { return true; });
  }
  match::each_shared_node(
      allocation.slices, [&](match::Index node, std::span<const match::NodeSlice> slices) {
        if (node == graph.outer_index()) return;
        match::Bits taken(graph.unit_tree_of(node).units.size());
        for (const match::NodeSlice& slice : slices) taken[slice.units.index] |= slice.units.bits;
        gpus[node] = gpus_among(graph.unit_tree_of(node), [&](match::Index unit) { return taken.has(unit); });
      });
  return gpus;
}

}  // namespace

void show_gpus(const ResourceGraph& graph, const Grant& grant, LaunchSpec& spec) {
  if (graph.size().gpus == 0 || spec.env.contains(visible_devices)) return;
  const auto gpus = gpus_by_node(graph, match::allocation_of(graph, grant).value_or(Allocation{}));
  const auto first_with_gpus =
      std::ranges::find_if(gpus, [](const auto& node) { return !node.second.empty(); });
  spec.env[visible_devices] = first_with_gpus == gpus.end() ? "" : first_with_gpus->second;
  if (spec.copies == 0) return;
  for (const auto& [node, ids] : gpus) spec.copy_env.push_back({{visible_devices, ids}});
}

}  // namespace tutti::agent
