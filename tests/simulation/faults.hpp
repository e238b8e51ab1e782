// The faults that the simulation injects and Tutti must survive, and the sabotages: deliberate bugs, which
// show that the auditor can catch a broken protocol.
#pragma once

#include "core/model/fields.hpp"
#include "tests/testbed/testbed.hpp"

namespace tutti::testbed {

// No outage lasts longer than this. A skewed clock stays skewed until repair_all_faults().
inline constexpr Seconds longest_fault{25};

// Crashes a daemon, cuts or stalls a channel, makes a site misbehave, hangs a shepherd, or skews a clock.
void inject_random_fault(Testbed& testbed);

// Has a standby take over from a leader that goes on, or makes the store slow to answer, or both.
void inject_standby_fault(Testbed& testbed);

void hang_next_shepherd(Testbed& testbed, AgentHost& agent, Millis duration);

// Gives every connection and site its own delay. Unless `fault_free`, some connections also lose, duplicate
// and reorder frames, and batch sites refuse some reservations.
void randomize_network_and_sites(Testbed& testbed, bool fault_free);

// Starts every daemon that is down, and makes the network and the sites reliable. Delays remain, and so does
// a skew of up to a second.
void repair_all_faults(Testbed& testbed);

enum class Sabotage {
  none,
  broker_answers_before_storing,
  agent_acts_before_storing,
  stale_commit_is_accepted,
  barrier_is_skipped,
  hold_ignores_the_calendar,
  shepherd_claims_nothing,
  store_has_no_fence,
};
constexpr auto words(Sabotage) {
  return word_list("none", "the broker answers before storing", "an agent acts before storing",
                   "a stale hold and commit are accepted", "the barrier is skipped",
                   "a hold ignores the calendar", "a shepherd does not claim its attempt",
                   "the store takes a deposed leader's writes");
}

// The product has no switch for these bugs. They are made by changing how the simulated hosts and sites
// behave, and by altering frames in flight.
void apply_sabotage(Testbed& testbed, Sabotage sabotage);

}  // namespace tutti::testbed
