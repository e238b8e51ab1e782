// Answers the broker's probes: could this user ever run these demands here, and when? The answers come from
// the calendar, within the site's rules and limits, and nothing is booked.
//
//   feasibility.cpp         the checks that do not depend on what is booked
//   reservation_choice.cpp  which granted reservations a demand may use
//   probe_handler.cpp       windows, capacity, and what stands in a job's way
//
// A function that takes demands may throw BudgetExhausted, unless it says otherwise.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/ledger/booking_calendar.hpp"
#include "agent/ledger/site_view.hpp"
#include "core/protocol/planning.hpp"

namespace tutti::agent {

// Says that a search ran out of its budget before it found anything.
peer::Obstacle too_costly_obstacle();

// What one look at the site's rules counts for. The back end's work cannot be counted step by step.
inline constexpr Steps steps_for_a_verdict = 1000;

class ProbeHandler {
 public:
  ProbeHandler(const LedgerSettings& settings, const BookingCalendar& calendar)
      : settings_(settings), calendar_(calendar) {}

  // The share of a part that is split over clusters is `elastic`. Its size is not yet chosen, so it is not
  // refused for being below a site's minimum.
  enum class LastDemand { fixed, elastic };

  // Says why this user could never have these demands here, if so. Otherwise it completes the demands, for
  // example with the site's default partition.
  [[nodiscard]] std::optional<peer::Obstacle> check_feasible(const std::string& user,
                                                             std::vector<Demand>& demands,
                                                             LastDemand last = LastDemand::fixed) const;

  // Says why the site would not let a part of this size run for as long as the demand asks, if so.
  [[nodiscard]] std::optional<std::string> check_length(const std::string& account, const Demand& demand,
                                                        Size size) const;

  // The next five functions take demands that have passed check_feasible().

  // The verdict on the first demand whose partition takes no jobs for now, or else an empty verdict.
  [[nodiscard]] RuleVerdict find_closed_partition(const std::string& user,
                                                  std::span<const Demand> demands) const;
  [[nodiscard]] bool within_node_limit(std::span<const Demand> demands, Time start) const;
  [[nodiscard]] std::optional<Match> match_at(std::span<const Demand> demands, Time start) const;
  // Says why the demands cannot start at `start`. `opens` is when they first could, or `never`. If the budget
  // runs out, the words are less precise.
  [[nodiscard]] peer::Obstacle obstacle_at(std::span<const Demand> demands, Time start, Time opens) const;

  // How long placeholders for these demands could wait at the barrier, within the site's time limits.
  [[nodiscard]] Seconds longest_idle(const std::string& user, std::span<const Demand> demands) const;

  // The latest start that the site's limit on lead time allows.
  [[nodiscard]] Time last_start_allowed(Instant now) const;

  // Spends no more than `steps`, and says so in the answer if they are too few.
  [[nodiscard]] peer::Answer answer(const peer::Probe& probe, peer::Question question, Instant now,
                                    Steps steps) const;

 private:
  // What demands count for against the site's limit on nodes: the most nodes that they use at once, from the
  // start of the first demand to the end of the last. The times are offsets from the job's start.
  struct Footprint {
    std::int64_t nodes = 0;
    Seconds from = forever;
    Seconds until{0};
  };

  [[nodiscard]] std::optional<std::string> account_in(const GrantedReservation& reservation,
                                                      const std::string& account, const Demand& demand) const;
  [[nodiscard]] std::vector<const GrantedReservation*> reservations_open_to(const std::string& account,
                                                                            const Demand& demand) const;
  [[nodiscard]] std::optional<std::string> check_named_reservation(const std::string& account,
                                                                   Demand demand) const;
  void choose_partition_of_a_reservation(const std::string& account, Demand& demand) const;
  [[nodiscard]] std::vector<std::string> choose_reservations(const std::string& account,
                                                             Demand& demand) const;
  [[nodiscard]] std::optional<peer::Obstacle> find_lack_of_reservation(std::span<const Demand> demands,
                                                                       Time start) const;

  [[nodiscard]] std::optional<peer::Obstacle> check_cluster(const std::string& account,
                                                            std::vector<Demand>& demands) const;
  [[nodiscard]] std::optional<peer::Obstacle> choose_partition(ResourceRequest& request) const;
  [[nodiscard]] std::optional<std::string> check_site_rules(const std::string& account, Demand& demand,
                                                            bool may_grow) const;
  [[nodiscard]] bool could_spread_past_a_limit(const std::string& account, const Demand& demand) const;
  [[nodiscard]] std::optional<std::string> check_parts_together(const std::string& account,
                                                                std::vector<Demand> demands) const;
  [[nodiscard]] RuleVerdict verdict_on(const std::string& account, const Demand& demand, Size size) const;
  [[nodiscard]] Seconds limit_overhead(const Demand& demand) const;
  [[nodiscard]] Seconds longest_allowed(const std::string& user, std::span<const Demand> demands) const;

  [[nodiscard]] Footprint footprint(std::span<const Demand> demands) const;
  // This ignores the site's limit on lead time.
  [[nodiscard]] Time earliest_start(std::span<const Demand> demands, Time from) const;
  [[nodiscard]] peer::Obstacle precise_obstacle_at(std::span<const Demand> demands, Time start,
                                                   Time opens) const;
  [[nodiscard]] peer::Answer search(const peer::Probe& probe, peer::Question& question, Instant now) const;
  [[nodiscard]] std::optional<peer::Obstacle> explain(const peer::Probe& probe,
                                                      const peer::Question& question, const WindowPage& page,
                                                      Instant now) const;
  [[nodiscard]] std::int64_t allowed_share(const std::string& user, std::vector<Demand>& demands,
                                           CapacityStep step) const;
  [[nodiscard]] WindowPage windows(const peer::Probe& probe, const peer::Question& question,
                                   Instant now) const;
  [[nodiscard]] std::vector<WholeNodes> as_whole_nodes(std::span<const Demand> demands) const;
  [[nodiscard]] CapacityPage capacity(const peer::Probe& probe, const peer::Question& question) const;
  [[nodiscard]] std::optional<peer::Obstacle> beyond_lead_time(const peer::Probe& probe,
                                                               const peer::Question& question,
                                                               Instant now) const;

  const LedgerSettings& settings_;
  const BookingCalendar& calendar_;
};

}  // namespace tutti::agent
