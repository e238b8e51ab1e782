#include "agent/backends/batch/needs.hpp"

#include <algorithm>

#include "core/formats/quantities.hpp"
#include "core/model/idset.hpp"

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

template <class T>
void merge_into(std::vector<T>& sorted, const std::vector<T>& more) {
  std::vector<T> both;
  std::ranges::set_union(sorted, more, std::back_inserter(both));
  sorted = std::move(both);
}

}  // namespace

Needs needs_of(const ContractPart& part) {
  Needs needs;
  for (const Resource& resource : part.demand.request.resources) add_needs(resource, 1, needs);
  needs.whole = floor_of(part.demand.request).whole_nodes > 0;
  if (part.grant.hosts.empty()) return needs;

  // A range of nodes may have got more than its least.
  if (needs.whole && part.grant.size.nodes != needs.nodes) {
    for (std::int64_t* total : {&needs.cores, &needs.gpus, &needs.memory_mb}) {
      *total = *total / needs.nodes * part.grant.size.nodes;
    }
  }
  needs.nodes = part.grant.size.nodes;
  if (!needs.whole) {
    needs.cores = part.grant.size.cores;
    needs.gpus = part.grant.size.gpus;
  }
  return needs;
}

bool names_no_node(const ContractPart& part) {
  return !needs_of(part).whole &&
         std::ranges::count(part.demand.request.resources, "node", &Resource::type) == 0;
}

bool is_spread(const ContractPart& part) { return part.grant.size.nodes > 1 && names_no_node(part); }

bool share_a_rank(std::span<const std::int64_t> left, std::span<const std::int64_t> right) {
  return std::ranges::any_of(left,
                             [right](std::int64_t rank) { return std::ranges::binary_search(right, rank); });
}

std::vector<Party> parties_of(const Contract& contract, std::span<const Interval> stretches) {
  std::vector<Party> parties;
  for (std::size_t part = 0; part < contract.parts.size(); ++part) {
    Party joined{{part}, parse_idset(contract.parts[part].grant.ranks), stretches[part]};
    const auto clashes = [&joined](const Party& other) {
      return other.interval.overlaps(joined.interval) && share_a_rank(other.ranks, joined.ranks);
    };
    for (auto other = std::ranges::find_if(parties, clashes); other != parties.end();
         other = std::ranges::find_if(parties, clashes)) {
      merge_into(joined.parts, other->parts);
      merge_into(joined.ranks, other->ranks);
      joined.interval = {std::min(joined.interval.start, other->interval.start),
                         std::max(joined.interval.end, other->interval.end)};
      parties.erase(other);
    }
    parties.push_back(std::move(joined));
  }
  return parties;
}

std::vector<Party> one_after_another(std::vector<Party> parties) {
  std::ranges::stable_sort(parties, {}, [](const Party& party) { return party.interval.start; });
  for (auto later = parties.begin(); later != parties.end(); ++later) {
    for (const Party& earlier : std::span(parties.begin(), later)) {
      if (share_a_rank(earlier.ranks, later->ranks))
        later->interval.start = std::max(later->interval.start, earlier.interval.end);
    }
  }
  return parties;
}

}  // namespace tutti::agent
