#include "agent/backends/kubernetes/nodes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/model/arithmetic.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/idset.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

constexpr std::int64_t bytes_in_mb = 1 << 20;

bool tolerates(const Json& toleration, const KubeNode::Taint& taint) {
  const std::string key = toleration.value("key", "");
  const std::string effect = toleration.value("effect", "");
  return (key.empty() || key == taint.key) && (effect.empty() || effect == taint.effect) &&
         (toleration.value("operator", "") == "Exists" || toleration.value("value", "") == taint.value);
}

// Without the right to preempt, a start can be promised only on nodes that are set aside.
bool is_offered(const KubeNode& node, const KubernetesSettings& settings) {
  const Json& spec = settings.pod_template.contains("spec") ? settings.pod_template["spec"] : Json::object();
  const Json selector = spec.value("nodeSelector", Json::object());
  const Json tolerations = spec.value("tolerations", Json::array());
  for (const auto& wanted : selector.items()) {
    const auto label = node.labels.find(wanted.key());
    if (label == node.labels.end() || wanted.value() != label->second) return false;
  }
  bool is_set_aside = false;
  for (const KubeNode::Taint& taint : node.taints) {
    is_set_aside |= taint.key == settings.taint;
    if (taint.key != settings.taint && std::ranges::none_of(tolerations, [&](const Json& toleration) {
          return tolerates(toleration, taint);
        }))
      return false;
  }
  const auto system = node.labels.find("kubernetes.io/os");
  return (system == node.labels.end() || system->second == "linux") &&
         (is_set_aside || !settings.reserves || !settings.priority_class.empty());
}

// An extended resource such as example.com/fpga goes by its last word, as it would on Slurm.
void add_extended_resource(OfferedNode& node, const std::string& name, std::int64_t amount) {
  const std::string own = lower_case(name.substr(name.find('/') + 1));
  if (amount <= 0 || (own != "gpu" && is_reserved_resource_name(own)) ||
      !node.resource_names.emplace(own, name).second)
    return;
  if (own == "gpu") {
    node.gpus = std::min(amount, most_units_in_node);
  } else {
    node.spec.gres[own] = std::min(amount, largest_amount);
  }
}

OfferedNode offer_of(const std::shared_ptr<const KubeNode>& object, const Amounts& taken) {
  const auto left = [&](const std::string& name) {
    return std::max<std::int64_t>(amount_of(object->allocatable, name) - amount_of(taken, name), 0);
  };
  OfferedNode node{object,
                   {.host = object->name, .memory_mb = left("memory") / bytes_in_mb},
                   std::min(left("cpu") / milli, most_units_in_node)};
  for (const auto& [name, amount] : object->allocatable) {
    if (name.find('/') != std::string::npos) add_extended_resource(node, name, left(name));
  }
  node.spec.cores = first_ids(node.cores);
  node.spec.gpus = first_ids(node.gpus);
  for (const auto& [key, value] : object->labels) {
    if (key == "kubernetes.io/hostname") continue;
    if (value.empty() || value == "true") node.spec.properties.push_back(key);
    if (!value.empty()) node.spec.properties.push_back(fmt::format("{}={}", key, value));
    if (node.gpus > 0 && (key == "nvidia.com/gpu.product" || key == "amd.com/gpu.product-name"))
      node.spec.gpu_types = {{lower_case(value), node.gpus}};
  }
  return node;
}

PartialUse use_of(const OfferedNode& node, const Amounts& requests) {
  PartialUse use{.cpus = divide_up(amount_of(requests, "cpu"), milli)};
  if (const std::int64_t memory = amount_of(requests, "memory"); memory > 0)
    use.amounts["memory"] = divide_up(memory, bytes_in_mb);
  for (const auto& [own, name] : node.resource_names) {
    if (const std::int64_t amount = amount_of(requests, name); amount > 0) use.amounts[own] = amount;
  }
  use.exact = amount_of(requests, "cpu") % milli == 0;
  return use;
}

}  // namespace

OfferedNodes::OfferedNodes(std::span<const std::shared_ptr<const KubeNode>> nodes, Pods pods,
                           const KubernetesSettings& settings) {
  std::map<std::string, Amounts> taken;
  for (const auto& pod : pods) {
    if (!pod->is_nodes_own) continue;
    for (const auto& [name, amount] : pod->requests) taken[pod->node][name] += amount;
  }
  for (const auto& object : nodes) {
    if (!is_offered(*object, settings)) continue;
    if (OfferedNode node = offer_of(object, taken[object->name]); node.cores > 0)
      nodes_.push_back(std::move(node));
  }
  std::ranges::sort(nodes_, precedes_by_number,
                    [](const OfferedNode& node) -> std::string_view { return node.spec.host; });
  for (OfferedNode& node : nodes_) {
    node.spec.rank = std::ssize(ranks_);
    ranks_.emplace(node.spec.host, ranks_.size());
  }
}

const OfferedNode* OfferedNodes::named(const std::string& name) const {
  const auto found = ranks_.find(name);
  return found == ranks_.end() ? nullptr : &nodes_[found->second];
}

std::int64_t OfferedNodes::memory_per_core() const {
  std::int64_t least = largest_amount;
  for (const OfferedNode& node : nodes_) least = std::min(least, node.spec.memory_mb / node.cores);
  return std::max<std::int64_t>(least, 1);
}

void OfferedNodes::add_to(SiteState& site) const {
  std::map<std::string, std::vector<std::int64_t>> down;
  for (const OfferedNode& node : nodes_) {
    site.cluster.nodes.push_back(node.spec);
    if (node.object->down) down[*node.object->down].push_back(node.spec.rank);
  }
  for (const auto& [why, ranks] : down)
    site.load.push_back({{to_idset(ranks), {}, true, why}, SiteState::Load::Kind::down});
}

// Pods that end together are added up first, so that many small ones do not each count for a core.
void OfferedNodes::add_load(SiteState& site, std::span<const KubePod* const> pods, Time now, Time end,
                            const std::string& job) const {
  struct Sum {
    Amounts requests;
    const KubePod* first = nullptr;
  };
  std::map<std::tuple<const OfferedNode*, Time, bool>, Sum> sums;
  for (const KubePod* pod : pods) {
    const OfferedNode* node = named(pod->node);
    if (node == nullptr || pod->requests.empty()) continue;
    const Time gone = std::min({after(pod->deadline, pod->grace), pod->deleted, end});
    Sum& sum = sums[{node, std::max(gone, now + Seconds{1}), pod->deleted < never}];
    for (const auto& [name, amount] : pod->requests) sum.requests[name] += amount;
    if (sum.first == nullptr) sum.first = pod;
  }
  for (const auto& [key, sum] : sums) {
    const auto& [node, gone, is_leaving] = key;
    site.load.push_back({{.ranks = std::to_string(node->spec.rank),
                          .interval = {Time{}, gone},
                          .why = "its pod " + sum.first->key(),
                          .displaces = !is_leaving,
                          .use = use_of(*node, sum.requests)},
                         SiteState::Load::Kind::taken,
                         job});
  }
}

}  // namespace tutti::agent
