#include "broker/daemon/request_queue.hpp"

namespace tutti::broker {

bool RequestQueue::push(QueuedRequest queued) {
  auto& sender = senders_[queued.key];
  if (sender.requests.size() >= max_requests || sender.bytes >= max_bytes) return false;
  sender.bytes += queued.bytes;
  sender.requests.push_back(std::move(queued));
  return true;
}

QueuedRequest RequestQueue::pop() {
  auto next = senders_.upper_bound(last_served_);
  if (next == senders_.end()) next = senders_.begin();
  auto& sender = next->second;
  auto queued = std::move(sender.requests.front());
  sender.requests.pop_front();
  sender.bytes -= queued.bytes;
  if (sender.requests.empty()) senders_.erase(next);
  last_served_ = queued.key;
  return queued;
}

}  // namespace tutti::broker
