// Translates between sets of nodes and their host names and ranks.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/match/bits.hpp"
#include "core/match/host_index.hpp"
#include "core/match/topology.hpp"
#include "core/model/hostlist.hpp"

namespace tutti::match {

class NodeNames {
 public:
  // The nodes must outlive this object.
  explicit NodeNames(std::span<const TopologyNode> nodes);

  // Both take time in proportion to the ranges that they write.
  [[nodiscard]] std::string hostlist(std::span<const Word> nodes) const;
  [[nodiscard]] std::string ranks(std::span<const Word> nodes) const;

  [[nodiscard]] std::span<const Index> named(std::string_view host) const { return hosts_.named(host); }
  [[nodiscard]] std::optional<Index> ranked(std::int64_t rank) const;

  // These return the cluster's nodes that a list mentions, and ignore unknown hosts or ranks. Both throw
  // InputError if the list is malformed.
  [[nodiscard]] Bits among_hosts(std::string_view hostlist, SearchBudget& budget) const {
    return hosts_.among(hostlist, budget);
  }
  [[nodiscard]] Bits among_ranks(std::string_view idset, SearchBudget& budget) const;

 private:
  std::span<const TopologyNode> nodes_;
  HostIndex hosts_;
  std::vector<NumberedHost> numbered_;
  // For each node, the last node of the run of consecutive names, or ranks, that it belongs to.
  std::vector<Index> name_range_last_;
  std::vector<Index> rank_range_last_;
};

}  // namespace tutti::match
