#include "broker/http/connection_table.hpp"

#include <algorithm>
#include <map>
#include <string_view>

namespace tutti::http {

ConnectionTable::Entry ConnectionTable::add(std::string peer, std::size_t most) {
  const std::scoped_lock lock(mutex_);
  const auto added = open_.emplace(open_.end(), std::move(peer));
  if (open_.size() <= most) return added;

  struct Spare {
    Connection* oldest;
    std::size_t count = 0;
  };
  std::map<std::string_view, Spare> by_peer;
  std::size_t uncut = 0;
  for (Connection& each : open_) {
    if (each.cut.stop_requested()) continue;
    ++uncut;
    if (!each.serves_user) ++by_peer.try_emplace(each.peer, Spare{&each}).first->second.count;
  }
  const auto count_of = [](const auto& entry) { return entry.second.count; };
  if (uncut > most) std::ranges::max_element(by_peer, {}, count_of)->second.oldest->cut.request_stop();
  return added;
}

void ConnectionTable::remove(Entry entry) {
  const std::scoped_lock lock(mutex_);
  open_.erase(entry);
}

void ConnectionTable::cut_overdue() {
  const std::scoped_lock lock(mutex_);
  const auto now = Connection::Clock::now();
  for (Connection& each : open_) {
    if (each.deadline.load() <= now) each.cut.request_stop();
  }
}

}  // namespace tutti::http
