#include "agent/backends/batch/resource_totals.hpp"

#include <algorithm>

#include "core/formats/quantities.hpp"

namespace tutti::agent {
namespace {

// The ledger has matched the request, so no total is larger than the cluster and none can overflow.
void add_totals(const Resource& resource, std::int64_t copies, ResourceTotals& totals) {
  copies *= resource.count.min;
  if (resource.type == "node") totals.nodes += copies;
  if (resource.type == "core") totals.cores += copies;
  const bool shared_gpu = !resource.with.empty() && is_share_of_a_gpu(resource.with.front().type);
  if (resource.type == "gpu" && !shared_gpu) totals.gpus += copies;
  if (resource.type != "gpu" && resource.with.empty() && !is_reserved_resource_name(resource.type))
    totals.gres[resource.type] += copies;
  if (resource.type == "memory") totals.memory_mb += parse_memory_mb(std::to_string(copies) + resource.unit);
  for (const Resource& child : resource.with) add_totals(child, copies, totals);
}

bool has_a_range(const Resource& resource) {
  return resource.count.max > resource.count.min || std::ranges::any_of(resource.with, has_a_range);
}

}  // namespace

ResourceTotals totals_of(const ResourceRequest& request) {
  ResourceTotals totals;
  for (const Resource& resource : request.resources) add_totals(resource, 1, totals);
  // An amount of one type was counted under its plain name too.
  for (const auto& [name, amount] : Amounts(totals.gres)) {
    const std::string plain = name.substr(0, name.find(':'));
    if (plain == name) continue;
    totals.gres[plain] -= amount;
    if (totals.gres[plain] <= 0) totals.gres.erase(plain);
  }
  totals.whole = minimum_size_of(request).whole_nodes > 0;
  return totals;
}

ResourceTotals totals_of(const BookedPart& part) {
  ResourceTotals totals = totals_of(part.demand.request);
  if (part.grant.hosts.empty()) return totals;

  // A request for a range of nodes may have been granted more than its minimum.
  if (totals.whole && part.grant.size.nodes != totals.nodes) {
    for (std::int64_t* total : {&totals.cores, &totals.gpus, &totals.memory_mb}) {
      *total = *total / totals.nodes * part.grant.size.nodes;
    }
    for (auto& [name, total] : totals.gres) total = total / totals.nodes * part.grant.size.nodes;
  }
  totals.nodes = part.grant.size.nodes;
  // The grant's cores are used only if the request leaves their number open. Where the site shares no node,
  // the grant is more than the part asks for.
  if (!totals.whole &&
      (totals.cores == 0 || std::ranges::any_of(part.demand.request.resources, has_a_range))) {
    totals.cores = part.grant.size.cores;
    totals.gpus = part.grant.size.gpus;
  }
  return totals;
}

bool names_no_node(const BookedPart& part) {
  return !totals_of(part).whole &&
         std::ranges::count(part.demand.request.resources, "node", &Resource::type) == 0;
}

bool is_spread(const BookedPart& part) { return part.grant.size.nodes > 1 && names_no_node(part); }

bool may_get_fewer_nodes(const BookedPart& part) {
  const auto& tasks = part.demand.request.tasks;
  return is_spread(part) ||
         (part.grant.size.nodes > 1 && tasks && (!tasks->names_nodes || tasks->max_nodes > 0));
}

}  // namespace tutti::agent
