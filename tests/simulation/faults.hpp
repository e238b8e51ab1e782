// What goes wrong in a run, and the deliberate bugs that show that the simulation can fail.
#pragma once

#include "core/model/fields.hpp"
#include "tests/testbed/testbed.hpp"

namespace tutti::testbed {

// Each fault ends by itself, within `longest_fault`.
inline constexpr Seconds longest_fault{25};
void inflict_a_fault(Testbed& testbed);

// Gives every wire its own delay and, unless calm, its loss, duplicates and reordering.
void roughen_wires(Testbed& testbed, bool calm);
void heal(Testbed& testbed);

enum class Sabotage {
  none,
  broker_answers_before_storing,
  agent_acts_before_storing,
  stale_commit_is_accepted,
  barrier_is_skipped,
  hold_ignores_the_calendar,
  shepherd_claims_nothing,
};
constexpr auto words(Sabotage) {
  return word_list("none", "the broker answers before storing", "an agent acts before storing",
                   "a stale hold and commit are accepted", "the barrier is skipped",
                   "a hold ignores the calendar", "a shepherd does not claim its attempt");
}

// The product has no switch for these: they are worked on its hosts and on its messages in flight.
void commit_sabotage(Testbed& testbed, Sabotage sabotage);

}  // namespace tutti::testbed
