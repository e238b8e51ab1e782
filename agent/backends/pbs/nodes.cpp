#include "agent/backends/pbs/nodes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/model/hostlist.hpp"
#include "core/model/idset.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

constexpr auto unusable_states = std::to_array<std::string_view>(
    {"down", "offline", "state-unknown", "stale", "unresolvable", "maintenance", "sleep"});

void add_pbs_resource(PbsNode& node, const std::string& name, const std::string& value, bool is_consumable) {
  const bool is_size = !parse_digits(value) && read_pbs_amount(value);
  // "@vnode" refers to another vnode's amount.
  if (name == "host" || name == "vnode" || value.starts_with('@') || (is_size && name != "mem")) return;
  if (const auto amount = read_pbs_amount(value); amount && is_consumable) {
    if (*amount > 0)
      node.amounts[name] = std::min(node.amounts[name] + std::min(*amount, largest_amount), largest_amount);
    return;
  }
  for (const std::string_view each : split(value, ','))
    node.traits.insert(fmt::format("{}={}", name, trimmed(each)));
}

void add_vnode(PbsNode& node, const PbsObject& vnode, const std::set<std::string>& not_consumable) {
  for (const auto& [name, value] : vnode.resources("resources_available"))
    add_pbs_resource(node, name, value, !not_consumable.contains(name));
  // A host with a vnode for each socket has one more that stands for itself, and has no CPUs.
  if (vnode.count("resources_available.ncpus") > 0) {
    node.vnodes.push_back(vnode.name);
    node.is_reservable &= vnode.flag("resv_enable") != false;
  }
  if (const std::string queue = vnode.text("queue"); !queue.empty()) node.queue = queue;
  for (const std::string& state : vnode.list("state")) {
    node.is_unreachable |= state == "down";
    if (std::ranges::count(unusable_states, lower_case(state)) > 0)
      node.down = vnode.text("comment").empty() ? state : vnode.text("comment");
  }
  for (const std::string& slot : vnode.list("jobs")) node.jobs.insert(slot.substr(0, slot.find('/')));
}

NodeSpec spec_of(const PbsNode& node, std::int64_t rank) {
  const auto units = [&](const char* name) {
    return std::min(amount_of(node.amounts, name), most_units_in_node);
  };
  NodeSpec spec{.host = node.host,
                .rank = rank,
                .cores = first_ids(units("ncpus")),
                .gpus = first_ids(units("ngpus")),
                .memory_mb = amount_of(node.amounts, "mem")};
  for (const auto& [name, amount] : node.amounts) {
    if (name != "ncpus" && name != "ngpus" && name != "mem" && !is_reserved_resource_name(lower_case(name)))
      spec.gres[lower_case(name)] = amount;
  }
  for (const std::string& trait : node.traits) {
    const std::string name = trait.substr(0, trait.find('='));
    const std::string value = lower_case(trait.substr(name.size() + 1));
    if (value != "false") spec.properties.push_back(value == "true" ? name : trait);
  }
  if (units("ngpus") > 0 && !node.gpu_type().empty()) spec.gpu_types = {{node.gpu_type(), units("ngpus")}};
  return spec;
}

}  // namespace

std::string PbsNode::selector() const {
  return vnodes.size() == 1 ? "vnode=" + vnodes.front() : "host=" + host;
}

std::string PbsNode::gpu_type() const {
  for (const std::string& trait : traits) {
    if (trait.starts_with("gpu_type=") || trait.starts_with("gpu_model="))
      return lower_case(trait.substr(trait.find('=') + 1));
  }
  return "";
}

PbsNodes::PbsNodes(std::span<const PbsObject> vnodes, const std::set<std::string>& not_consumable) {
  std::map<std::string, PbsNode, decltype(&precedes_by_number)> by_host(&precedes_by_number);
  for (const PbsObject& vnode : vnodes) {
    const std::string host = vnode.text("resources_available.host");
    add_vnode(by_host[host.empty() ? vnode.name : host], vnode, not_consumable);
  }
  for (auto& [host, node] : by_host) {
    if (node.vnodes.empty()) continue;
    node.host = host;
    rank_of_host_[host] = std::ssize(nodes_);
    for (const std::string& vnode : node.vnodes) rank_of_vnode_[vnode] = std::ssize(nodes_);
    nodes_.push_back(std::move(node));
  }
}

std::vector<NodeSpec> PbsNodes::specs() const {
  std::vector<NodeSpec> specs;
  specs.reserve(nodes_.size());
  for (const PbsNode& node : nodes_) specs.push_back(spec_of(node, std::ssize(specs)));
  return specs;
}

Ranks PbsNodes::ranks_in(std::string_view exec_vnode) const {
  std::set<std::int64_t> ranks;
  for (const std::string& vnode : read_pbs_vnodes(exec_vnode)) {
    if (const auto found = rank_of_vnode_.find(vnode); found != rank_of_vnode_.end())
      ranks.insert(found->second);
  }
  return {ranks.begin(), ranks.end()};
}

std::vector<const PbsNode*> PbsNodes::named(const std::string& hostlist) const {
  std::vector<const PbsNode*> found;
  each_host(hostlist, [&](const std::string& host) {
    if (const auto rank = rank_of_host_.find(host); rank != rank_of_host_.end())
      found.push_back(&nodes_[rank->second]);
  });
  return found;
}

// A site ties nodes to a queue either by their `queue`, or by a resource that the queue adds to every chunk.
Ranks PbsNodes::ranks_for(const PbsObject& queue) const {
  const bool has_own_nodes = std::ranges::count(nodes_, queue.name, &PbsNode::queue) > 0;
  std::set<std::string> needed;
  for (const auto& [name, value] : queue.resources("default_chunk")) {
    if (!read_pbs_amount(value) && lower_case(value) != "false")
      needed.insert(fmt::format("{}={}", name, value));
  }
  Ranks ranks;
  for (std::int64_t rank = 0; const PbsNode& node : nodes_) {
    if (node.queue == (has_own_nodes ? queue.name : "") && std::ranges::includes(node.traits, needed))
      ranks.push_back(rank);
    ++rank;
  }
  return ranks;
}

}  // namespace tutti::agent
