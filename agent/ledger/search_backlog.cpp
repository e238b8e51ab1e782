#include "agent/ledger/search_backlog.hpp"

#include <algorithm>
#include <optional>
#include <utility>
#include <variant>

namespace tutti::agent {
namespace {

std::optional<BookingKey> booking_named_in(const peer::ToAgent& message) {
  return std::visit(
      [](const auto& what) -> std::optional<BookingKey> {
        if constexpr (requires { what.request.key; }) return what.request.key;
        if constexpr (requires { what.key; }) return what.key;
        return std::nullopt;
      },
      message);
}

}  // namespace

bool SearchBacklog::has_booking_of(const peer::ToAgent& message) const {
  const auto waits = [this](BookingKey key) { return keys_.contains(key); };
  const auto key = booking_named_in(message);
  const auto* commit = std::get_if<peer::Commit>(&message);
  return (key && waits(*key)) || (commit != nullptr && std::ranges::any_of(commit->request.replaces, waits));
}

void SearchBacklog::add(peer::ToAgent message) {
  if (const auto key = booking_named_in(message)) keys_.insert(*key);
  messages_.push_back(std::move(message));
}

peer::ToAgent SearchBacklog::take() {
  peer::ToAgent message = std::move(messages_.front());
  messages_.pop_front();
  if (const auto key = booking_named_in(message)) keys_.erase(keys_.find(*key));
  return message;
}

}  // namespace tutti::agent
