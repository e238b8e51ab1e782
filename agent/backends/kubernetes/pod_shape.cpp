#include "agent/backends/kubernetes/pod_shape.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/model/arithmetic.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/idset.hpp"

namespace tutti::agent {
namespace {

using Candidates = std::vector<const OfferedNode*>;

Candidates candidates_for(const BatchSubmission& submission, const OfferedNodes& nodes) {
  Candidates found;
  if (submission.is_placed()) {
    each_host(submission.part.grant.hosts,
              [&](const std::string& host) { found.push_back(nodes.named(host)); });
    if (std::erase(found, nullptr) > 0) throw SiteError("some of its nodes are no longer offered");
    return found;
  }
  const std::vector<std::int64_t> allowed = parse_idset(submission.allowed_ranks);
  const std::vector<std::string>& gpu_types = submission.part.demand.request.gpu_types;
  for (const OfferedNode& node : nodes.all()) {
    if ((submission.excluded_hosts.empty() || std::ranges::binary_search(allowed, node.spec.rank)) &&
        (gpu_types.empty() || std::ranges::count(gpu_types, node.spec.type_of_gpu(0)) > 0))
      found.push_back(&node);
  }
  return found;
}

// A placeholder that asks only for cores or GPUs takes as few nodes as could hold them.
std::int64_t count_pods(const ResourceTotals& totals, const Candidates& nodes) {
  std::int64_t fewest = totals.nodes > 0 ? totals.nodes : largest_amount;
  for (const OfferedNode* node : totals.nodes > 0 ? Candidates{} : nodes) {
    if (totals.gpus > 0 && node->gpus == 0) continue;
    fewest =
        std::min(fewest, std::max<std::int64_t>({1, divide_up(totals.cores, node->cores),
                                                 totals.gpus > 0 ? divide_up(totals.gpus, node->gpus) : 0}));
  }
  return fewest;
}

}  // namespace

PodShape pod_shape_of(const BatchSubmission& submission, const OfferedNodes& nodes) {
  Candidates usable = candidates_for(submission, nodes);
  ResourceTotals totals = submission.totals;
  totals.nodes = count_pods(totals, usable);
  std::int64_t cores = std::max<std::int64_t>(totals.each(totals.cores), 1);
  Amounts extended;
  for (const auto& [name, total] : totals.gres) extended[name] = totals.each(total);
  extended["gpu"] = totals.each(totals.gpus);
  std::erase_if(usable, [&](const OfferedNode* node) {
    return node->cores < cores || node->spec.memory_mb < totals.each(totals.memory_mb) ||
           std::ranges::any_of(
               extended,
               [node](const auto& each) {
                 return each.second >
                        (each.first == "gpu" ? node->gpus : amount_of(node->spec.gres, each.first));
               });
  });
  if (std::ssize(usable) < totals.nodes)
    throw SiteError("too few of its nodes have room for an even share of it; ask for `nodes`");
  if (totals.whole) {
    cores = std::ranges::min(usable, {}, &OfferedNode::cores)->cores;
    extended["gpu"] = std::ranges::min(usable, {}, &OfferedNode::gpus)->gpus;
  }

  const std::int64_t memory_mb =
      totals.memory_mb > 0 ? totals.each(totals.memory_mb) : cores * nodes.memory_per_core();
  PodShape shape{totals.nodes, {{"cpu", std::to_string(cores)}, {"memory", fmt::format("{}Mi", memory_mb)}}};
  for (const auto& [name, amount] : extended) {
    if (amount > 0) shape.resources[usable.front()->resource_names.at(name)] = std::to_string(amount);
  }
  std::ranges::sort(usable);
  // A node that joins later must not get a pod that has constraints. Otherwise the shorter list will do.
  const bool names_the_usable = submission.is_placed() || !submission.excluded_hosts.empty() ||
                                !submission.part.demand.request.gpu_types.empty() ||
                                2 * usable.size() < nodes.all().size();
  for (const OfferedNode& node : nodes.all()) {
    if (std::ranges::binary_search(usable, &node) == names_the_usable)
      (names_the_usable ? shape.only_on : shape.not_on).push_back(node.spec.host);
  }
  return shape;
}

}  // namespace tutti::agent
