#include "broker/clusters/lineage.hpp"

#include <algorithm>

namespace tutti::broker {

void Lineage::begin_life(std::uint64_t life, std::int64_t sequence) {
  constexpr std::size_t lives_remembered = 10'000;
  const std::uint64_t store = lives.empty() ? life | 1U : lives.back().store;
  if (!lives.empty()) current().sequence = sequence;
  if (lives.size() >= lives_remembered) lives.erase(lives.begin());
  lives.push_back({store, life, sequence});
  changed = true;
}

Lineage::Relation Lineage::relation_to(const peer::HistoryPosition& mark, const std::string& cluster) const {
  const auto covers = [&](const peer::HistoryPosition& last) {
    return last.store == mark.store && last.incarnation == mark.incarnation && last.sequence >= mark.sequence;
  };
  const auto pardon = forgiven.find(cluster);
  if (mark == peer::HistoryPosition{} || std::ranges::any_of(lives, covers) ||
      (pardon != forgiven.end() && covers(pardon->second))) {
    return Relation::known;
  }
  return mark.store == lives.back().store ? Relation::lost : Relation::foreign;
}

}  // namespace tutti::broker
