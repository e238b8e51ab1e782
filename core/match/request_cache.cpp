#include "core/match/request_cache.hpp"

#include <boost/container_hash/hash.hpp>
#include <functional>
#include <string>
#include <utility>

#include "core/match/charge.hpp"
#include "core/match/fewest_nodes.hpp"

namespace tutti::match {
namespace {

// The cache is emptied when it passes either bound. Each leaves room for the largest job.
constexpr std::size_t most_cached_requests = 512;
constexpr Steps largest_cache = 8'000'000;

void add_to_hash(std::size_t& hash, const std::string& text) {
  boost::hash_combine(hash, std::hash<std::string>{}(text));
}

void add_to_hash(std::size_t& hash, const Resource& resource) {
  add_to_hash(hash, resource.type);
  boost::hash_combine(hash, resource.count.min);
  boost::hash_combine(hash, resource.count.max);
  for (const Resource& child : resource.with) add_to_hash(hash, child);
}

void add_to_hash(std::size_t& hash, const Constraint& constraint) {
  for (const std::string& value : constraint.values) add_to_hash(hash, value);
  for (const Constraint& term : constraint.terms) add_to_hash(hash, term);
}

std::size_t hash_of(const ResourceRequest& request) {
  std::size_t hash = 0;
  for (const Resource& resource : request.resources) add_to_hash(hash, resource);
  add_to_hash(hash, request.constraint);
  return hash;
}

}  // namespace

Charge RequestCache::charge(const Demand& demand) {
  if (demand.charge) return *demand.charge;
  Entry& entry = find(demand);
  if (!entry.charge) entry.charge = charge_of(graph_, *entry.compiled, budget_);
  return *entry.charge;
}

RequestCache::Entry& RequestCache::find(const Demand& demand) {
  const Steps steps_to_compare = steps_to_copy(demand.request) / 2;
  budget_.spend(steps_to_compare);
  const std::size_t hash = hash_of(demand.request);
  for (auto [entry, end] = entries_.equal_range(hash); entry != end; ++entry) {
    budget_.spend(steps_to_compare);
    const CompiledRequest& known = *entry->second.compiled;
    if (known.smallest_nodes == demand.smallest_nodes && known.fewest_nodes == demand.fewest_nodes &&
        known.idle_nodes_only == (demand.shares_nodes == false) && known.request == demand.request)
      return entry->second;
  }

  auto compiled = std::make_shared<CompiledRequest>(compile_request(graph_, demand, budget_));
  if (demand.fewest_nodes) keep_to_fewest_nodes(graph_, compiled, budget_);
  if (entries_.size() >= most_cached_requests || size_ > largest_cache) {
    entries_.clear();
    size_ = 0;
  }
  size_ += compiled->steps_to_copy;
  return entries_.emplace(hash, Entry{std::move(compiled)})->second;
}

}  // namespace tutti::match
