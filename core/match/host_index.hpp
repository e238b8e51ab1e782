// Finds a cluster's nodes by name. A host list is never expanded: the work follows the length of the list and
// the nodes that it matches, not the number of names that it stands for.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "core/match/bits.hpp"
#include "core/match/search_budget.hpp"
#include "core/match/topology.hpp"

namespace tutti::match {

class HostIndex {
 public:
  // The nodes must outlive this object.
  explicit HostIndex(std::span<const TopologyNode> nodes);
  HostIndex(HostIndex&&) = default;

  [[nodiscard]] std::span<const Index> named(std::string_view host) const;

  // The nodes that the list names. Ignores unknown hosts, and throws InputError if the list is malformed.
  [[nodiscard]] Bits among(std::string_view hostlist, SearchBudget& budget) const;

 private:
  class PatternSearch;

  [[nodiscard]] std::string_view name_of(Index node) const { return nodes_[node].host; }

  std::span<const TopologyNode> nodes_;
  // The nodes by the length of their names, and then by name. Numbers of equal length then sort by value, so
  // the names that one range stands for lie together.
  std::vector<Index> sorted_;
  std::vector<std::span<const Index>> by_length_;  // the parts of `sorted_` whose names are equally long
  // For each place in `sorted_`, how many nodes from there on follow each other in the cluster too, and have
  // names that differ only in a final number.
  std::vector<Index> run_lengths_;
};

}  // namespace tutti::match
