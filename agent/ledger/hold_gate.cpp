#include "agent/ledger/hold_gate.hpp"

#include <algorithm>

namespace tutti::agent {
namespace {

constexpr Seconds view_lifetime{1};
// Less than the broker waits for an answer. The back end looks again before it reserves in any case.
constexpr Seconds longest_wait_for_view{3};

}  // namespace

bool HoldGate::keeps(peer::ToAgent& message, Instant now) {
  if (waiting_.empty()) {
    if (!std::holds_alternative<peer::Hold>(message) || now < fresh_until_) return false;
    requested_ = true;
    due_ = now + longest_wait_for_view;
  } else if (!must_keep_its_turn(message)) {
    return false;
  }
  waiting_.push_back(std::move(message));
  return true;
}

bool HoldGate::must_keep_its_turn(const peer::ToAgent& message) const {
  if (const auto* probe = std::get_if<peer::Probe>(&message)) return !probe->feasibility_only;
  if (const auto* release = std::get_if<peer::Release>(&message)) {
    return std::ranges::any_of(waiting_, [release](const peer::ToAgent& earlier) {
      const auto* hold = std::get_if<peer::Hold>(&earlier);
      return hold != nullptr && hold->request.key == release->key;
    });
  }
  return std::holds_alternative<peer::Hold>(message) || std::holds_alternative<peer::FindVictims>(message);
}

void HoldGate::note_fresh_view(Instant now) {
  fresh_until_ = now + view_lifetime;
  if (!waiting_.empty()) due_ = now;
}

std::vector<peer::ToAgent> HoldGate::take_due(Instant now) {
  if (now < due_) return {};
  due_ = never;
  return std::exchange(waiting_, {});
}

}  // namespace tutti::agent
