#include "broker/daemon/request_queue.hpp"

#include <algorithm>

namespace tutti::broker {
namespace {

template <class Item>
Item take_front(std::deque<Item>& items) {
  Item front = std::move(items.front());
  items.pop_front();
  return front;
}

}  // namespace

bool RequestQueue::push(QueuedRequest queued) {
  User& user = user_of(queued.key);
  if (user.requests.size() >= max_requests || user.bytes >= max_bytes) return false;
  user.bytes += queued.bytes.size();
  user.requests.push_back(std::move(queued));
  return true;
}

void RequestQueue::push_reply(QueuedReply queued) {
  User& user = user_of(queued.key);
  user.replies.push_back(std::move(queued));
}

std::optional<QueuedRequest> RequestQueue::pop() {
  forget_idle_users();
  User* user = next_user(&User::can_be_served);
  if (user == nullptr) return std::nullopt;
  least_spent_ = std::max(least_spent_, user->spent);
  user->bytes -= user->requests.front().bytes.size();
  return take_front(user->requests);
}

std::optional<QueuedReply> RequestQueue::pop_reply() {
  User* user = next_user(&User::has_reply);
  return user ? std::optional{take_front(user->replies)} : std::nullopt;
}

bool RequestQueue::has_work() const {
  return std::ranges::any_of(
      users_, [](const auto& entry) { return entry.second.can_be_served() || entry.second.has_reply(); });
}

RequestQueue::User& RequestQueue::user_of(const std::string& key) {
  User& user = users_[key];
  user.spent = std::max(user.spent, least_spent_);
  return user;
}

RequestQueue::User* RequestQueue::next_user(bool (User::*is_ready)() const) {
  User* next = nullptr;
  for (auto& [key, user] : users_) {
    if ((user.*is_ready)() && (next == nullptr || user.spent < next->spent)) next = &user;
  }
  return next;
}

// While anyone waits, a user who is ahead of the others is remembered. Otherwise sending costly requests one
// at a time would always go first.
void RequestQueue::forget_idle_users() {
  const bool all_idle = std::ranges::all_of(users_, [](const auto& entry) { return entry.second.is_idle(); });
  std::erase_if(users_, [&](const auto& entry) {
    return entry.second.is_idle() && (all_idle || entry.second.spent <= least_spent_);
  });
}

}  // namespace tutti::broker
