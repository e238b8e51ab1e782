#include "broker/clusters/store_history.hpp"

#include <algorithm>
#include <utility>

namespace tutti::broker {

void StoreHistory::begin_run(std::uint64_t run, std::int64_t sequence) {
  constexpr std::size_t runs_remembered = 10'000;
  // A store takes its id from its first run. The id is never 0, which stands for no store.
  const std::uint64_t store = runs.empty() ? run | 1U : runs.back().store;
  if (!runs.empty()) current().sequence = sequence;
  if (runs.size() >= runs_remembered) runs.erase(runs.begin());
  runs.push_back({store, run, sequence});
  changed = true;
}

void StoreHistory::note_joined(const std::string& cluster, const std::string& store_location) {
  const auto [known, is_new] = agent_stores.try_emplace(cluster);
  changed |= std::exchange(known->second, store_location) != store_location || is_new;
}

// An agent of version 0.2 gives no location, and is known to be another only if it has never met a broker.
bool StoreHistory::is_other_agent(const std::string& cluster, const peer::Hello& hello) const {
  const auto known = agent_stores.find(cluster);
  if (known == agent_stores.end()) return false;
  return hello.store_location != known->second ||
         (hello.store_location.empty() && hello.last_seen == peer::HistoryPosition{});
}

StoreHistory::Relation StoreHistory::relation_to(const peer::HistoryPosition& position,
                                                 const std::string& cluster) const {
  const auto covers = [&](const peer::HistoryPosition& last) {
    return last.store == position.store && last.incarnation == position.incarnation &&
           last.sequence >= position.sequence;
  };
  const auto dealt_with = recovered.find(cluster);
  if (position == peer::HistoryPosition{} || std::ranges::any_of(runs, covers) ||
      (dealt_with != recovered.end() && covers(dealt_with->second))) {
    return Relation::known;
  }
  return position.store == runs.back().store ? Relation::lost : Relation::foreign;
}

}  // namespace tutti::broker
