#include "agent/backends/batch/needs.hpp"

#include <algorithm>

#include "core/formats/quantities.hpp"

namespace tutti::agent {
namespace {

// The ledger has matched the request, so no total is larger than the cluster.
void add_needs(const Resource& resource, std::int64_t copies, Needs& needs) {
  copies *= resource.count.min;
  if (resource.type == "node") needs.nodes += copies;
  if (resource.type == "core") needs.cores += copies;
  if (resource.type == "gpu") needs.gpus += copies;
  if (resource.type == "memory") needs.memory_mb += parse_memory_mb(std::to_string(copies) + resource.unit);
  for (const Resource& child : resource.with) add_needs(child, copies, needs);
}

bool has_a_range(const Resource& resource) {
  return resource.count.max > resource.count.min || std::ranges::any_of(resource.with, has_a_range);
}

}  // namespace

Needs needs_of(const Request& request) {
  Needs needs;
  for (const Resource& resource : request.resources) add_needs(resource, 1, needs);
  needs.whole = minimum_size_of(request).whole_nodes > 0;
  return needs;
}

Needs needs_of(const BookedPart& part) {
  Needs needs = needs_of(part.demand.request);
  if (part.grant.hosts.empty()) return needs;

  // A range of nodes may have got more than its least.
  if (needs.whole && part.grant.size.nodes != needs.nodes) {
    for (std::int64_t* total : {&needs.cores, &needs.gpus, &needs.memory_mb}) {
      *total = *total / needs.nodes * part.grant.size.nodes;
    }
  }
  needs.nodes = part.grant.size.nodes;
  // Where the site shares no node, the grant is more than the part asks for.
  if (!needs.whole && (needs.cores == 0 || std::ranges::any_of(part.demand.request.resources, has_a_range))) {
    needs.cores = part.grant.size.cores;
    needs.gpus = part.grant.size.gpus;
  }
  return needs;
}

bool names_no_node(const BookedPart& part) {
  return !needs_of(part).whole &&
         std::ranges::count(part.demand.request.resources, "node", &Resource::type) == 0;
}

bool is_spread(const BookedPart& part) { return part.grant.size.nodes > 1 && names_no_node(part); }

}  // namespace tutti::agent
