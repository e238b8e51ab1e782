// Answers the broker's questions from the diary, under the site's rules. It books nothing.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/ledger/booking_calendar.hpp"
#include "agent/ledger/site_view.hpp"
#include "core/protocol/planning.hpp"

namespace tutti::agent {

class ProbeHandler {
 public:
  ProbeHandler(const LedgerSettings& settings, const BookingCalendar& diary)
      : settings_(settings), diary_(diary) {}

  // A split part's share is `elastic`: it may yet grow past a site's minimum.
  enum class LastDemand { fixed, elastic };

  // Fills in the site's partition, or says why this user could never have these demands here.
  [[nodiscard]] std::optional<peer::Obstacle> vet(const std::string& user, std::vector<Demand>& demands,
                                                  LastDemand last = LastDemand::fixed) const;

  // Why the site would not let a part of that size run for so long, if it would not.
  [[nodiscard]] std::optional<std::string> check_length(const std::string& account, const Demand& demand,
                                                        Size size) const;

  // The rest take vetted demands.
  // The ruling on one whose partition takes no jobs for now, or else an empty one.
  [[nodiscard]] RuleVerdict closure(const std::string& user, std::span<const Demand> demands) const;
  [[nodiscard]] std::optional<Match> match_at(std::span<const Demand> demands, Time start) const;
  [[nodiscard]] peer::Obstacle obstacle_at(std::span<const Demand> demands, Time start, Time opens) const;

  [[nodiscard]] Time last_start_allowed(Instant now) const;

  [[nodiscard]] peer::Answer answer(const peer::Probe& probe, peer::Question question, Instant now) const;

 private:
  // What demands count for against the site's limit on nodes: their peak, from the first to the last.
  struct Footprint {
    std::int64_t nodes = 0;
    Seconds from = forever;
    Seconds until{0};
  };

  // vetting.cpp, with the public methods that judge a demand whatever the calendar holds.
  [[nodiscard]] std::optional<peer::Obstacle> vet_partition(Request& request) const;
  [[nodiscard]] std::optional<std::string> vet_against_rules(const std::string& account, Demand& demand,
                                                             bool may_grow) const;
  [[nodiscard]] std::optional<std::string> vet_together(const std::string& account,
                                                        std::vector<Demand> demands) const;
  [[nodiscard]] RuleVerdict ruling_on(const std::string& account, const Demand& demand, Size size) const;
  [[nodiscard]] Seconds limit_overhead(const Demand& demand) const;
  [[nodiscard]] Seconds longest_allowed(const std::string& user, std::span<const Demand> demands) const;

  [[nodiscard]] Footprint footprint(std::span<const Demand> demands) const;
  [[nodiscard]] bool within_node_limit(std::span<const Demand> demands, Time start) const;
  // Whatever the lead time.
  [[nodiscard]] Time earliest_start(std::span<const Demand> demands, Time from) const;
  [[nodiscard]] WindowPage windows(const peer::Probe& probe, const peer::Question& question,
                                   Instant now) const;
  [[nodiscard]] CapacityPage capacity(const peer::Probe& probe, const peer::Question& question) const;
  [[nodiscard]] std::optional<peer::Obstacle> beyond_lead_time(const peer::Question& question,
                                                               Instant now) const;

  const LedgerSettings& settings_;
  const BookingCalendar& diary_;
};

}  // namespace tutti::agent
