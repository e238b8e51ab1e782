#include "broker/daemon/inbox.hpp"

namespace tutti::broker {

bool Inbox::push(Letter letter) {
  auto& sender = senders_[letter.key];
  if (sender.letters.size() >= most_letters || sender.bytes >= most_bytes) return false;
  sender.bytes += letter.bytes;
  sender.letters.push_back(std::move(letter));
  return true;
}

Letter Inbox::pop() {
  auto next = senders_.upper_bound(last_served_);
  if (next == senders_.end()) next = senders_.begin();
  auto& sender = next->second;
  auto letter = std::move(sender.letters.front());
  sender.letters.pop_front();
  sender.bytes -= letter.bytes;
  if (sender.letters.empty()) senders_.erase(next);
  last_served_ = letter.key;
  return letter;
}

}  // namespace tutti::broker
