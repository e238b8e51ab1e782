#include "core/match/node_names.hpp"

#include <algorithm>
#include <bit>

#include "core/model/idset.hpp"

namespace tutti::match {
namespace {

// Calls `write(first, last)` for each run of neighbouring members, cut where `range_last` ends a range.
template <class Write>
void each_range(std::span<const Word> members, std::span<const Index> range_last, Write write) {
  Index first = 0;
  Index end = 0;
  const auto flush = [&] {
    while (first < end) {
      const Index last = std::min(range_last[first], end - 1);
      write(first, last);
      first = last + 1;
    }
  };
  for (Word word : members) {
    while (word.bits != 0) {
      if (*word != end) {
        flush();
        first = *word;
      }
      end = *word + static_cast<Index>(std::countr_one(word.bits >> std::countr_zero(word.bits)));
      word.bits &= ~mask_between(word.index, 0, end);
    }
  }
  flush();
}

template <class Continues>
std::vector<Index> range_lasts(std::size_t count, Continues continues) {
  std::vector<Index> lasts;
  lasts.reserve(count);
  for (Index first = 0; first < count; first = lasts.back() + 1) {
    Index last = first;
    while (last + 1 < count && continues(first, last + 1)) ++last;
    lasts.resize(last + 1, last);
  }
  return lasts;
}

}  // namespace

NodeNames::NodeNames(std::span<const TopologyNode> nodes) : nodes_(nodes), hosts_(nodes) {
  numbered_.reserve(nodes.size());
  for (const auto& node : nodes) numbered_.emplace_back(node.host);
  name_range_last_ = range_lasts(nodes.size(), [&](Index first, Index next) {
    return numbered_[next].continues(numbered_[first], numbered_[next - 1]);
  });
  rank_range_last_ = range_lasts(
      nodes.size(), [&](Index, Index next) { return nodes[next].rank == nodes[next - 1].rank + 1; });
}

std::string NodeNames::hostlist(std::span<const Word> nodes) const {
  HostlistWriter writer;
  each_range(nodes, name_range_last_,
             [&](Index first, Index last) { writer.add(numbered_[first], numbered_[last]); });
  return writer.finish();
}

std::string NodeNames::ranks(std::span<const Word> nodes) const {
  std::string idset;
  each_range(nodes, rank_range_last_, [&](Index first, Index last) {
    append_id_range(idset, {nodes_[first].rank, nodes_[last].rank});
  });
  return idset;
}

std::optional<Index> NodeNames::ranked(std::int64_t rank) const {
  const auto node = std::ranges::lower_bound(nodes_, rank, {}, &TopologyNode::rank);
  if (node == nodes_.end() || node->rank != rank) return std::nullopt;
  return static_cast<Index>(node - nodes_.begin());
}

Bits NodeNames::among_ranks(std::string_view idset, SearchBudget& budget) const {
  constexpr Steps steps_for_a_byte = 24;  // to parse its range, sort it and find its ends
  budget.spend(std::ssize(idset) * steps_for_a_byte);
  const auto first_from = [this](std::int64_t rank) {
    return static_cast<Index>(std::ranges::lower_bound(nodes_, rank, {}, &TopologyNode::rank) -
                              nodes_.begin());
  };
  Bits found(nodes_.size());
  for (const auto [first, last] : parse_id_ranges(idset))
    found.add_range(first_from(first), first_from(last + 1));
  return found;
}

}  // namespace tutti::match
