#include "core/match/node_names.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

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

NodeNames::NodeNames(std::span<const TopologyNode> nodes) : nodes_(nodes), by_name_(nodes.size()) {
  std::iota(by_name_.begin(), by_name_.end(), 0);
  std::ranges::stable_sort(by_name_, {}, [&](Index node) { return std::string_view(nodes[node].host); });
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

std::span<const Index> NodeNames::named(std::string_view host) const {
  return std::ranges::equal_range(by_name_, host, {},
                                  [&](Index node) { return std::string_view(nodes_[node].host); });
}

std::optional<Index> NodeNames::ranked(std::int64_t rank) const {
  const auto node = std::ranges::lower_bound(nodes_, rank, {}, &TopologyNode::rank);
  if (node == nodes_.end() || node->rank != rank) return std::nullopt;
  return static_cast<Index>(node - nodes_.begin());
}

Bits NodeNames::among_hosts(std::string_view hostlist) const {
  Bits found(nodes_.size());
  for (const auto& host : expand_hostlist(hostlist)) {
    const auto nodes = named(host);
    if (nodes.empty() || found.has(nodes.front())) continue;
    for (const Index node : nodes) found.add(node);
  }
  return found;
}

Bits NodeNames::among_ranks(std::string_view idset) const {
  Bits found(nodes_.size());
  for (const auto [first, last] : parse_id_ranges(idset)) {
    auto node = std::ranges::lower_bound(nodes_, first, {}, &TopologyNode::rank);
    for (; node != nodes_.end() && node->rank <= last; ++node)
      found.add(static_cast<Index>(node - nodes_.begin()));
  }
  return found;
}

}  // namespace tutti::match
