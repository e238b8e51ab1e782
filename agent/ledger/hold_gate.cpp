#include "agent/ledger/hold_gate.hpp"

#include <algorithm>
#include <utility>
#include "core/model/variant.hpp"

namespace tutti::agent {
namespace {

constexpr Seconds view_lifetime{1};
// This is less than the broker waits for an answer. Going ahead without a fresh view is safe, because the
// back end reads the site again before it reserves.
constexpr Seconds longest_wait_for_view{3};

}  // namespace

bool HoldGate::defers(peer::ToAgent& message, Instant now) {
  if (deferred_.empty()) {
    const auto* probe = std::get_if<peer::Probe>(&message);
    const bool needs_view =
        probe != nullptr ? probe->wants_fresh_view : std::holds_alternative<peer::Hold>(message);
    if (!needs_view || now < fresh_until_) return false;
    refresh_requested_ = true;
    due_ = now + longest_wait_for_view;
  } else if (!must_stay_in_order(message)) {
    return false;
  }
  deferred_.push_back(std::move(message));
  return true;
}

bool HoldGate::must_stay_in_order(const peer::ToAgent& message) const {
  if (const auto* probe = std::get_if<peer::Probe>(&message))
    return !probe->feasibility_only || probe->wants_fresh_view;
  if (const auto* release = std::get_if<peer::Release>(&message)) {
    return std::ranges::any_of(deferred_, [release](const peer::ToAgent& earlier) {
      const auto* hold = std::get_if<peer::Hold>(&earlier);
      return hold != nullptr && hold->request.key == release->key;
    });
  }
  return holds_one_of<peer::Hold, peer::FindVictims>(message);
}

void HoldGate::note_fresh_view(Instant now) {
  fresh_until_ = now + view_lifetime;
  if (!deferred_.empty()) due_ = now;
}

std::vector<peer::ToAgent> HoldGate::take_due(Instant now) {
  if (now < due_) return {};
  due_ = never;
  return std::exchange(deferred_, {});
}

}  // namespace tutti::agent
