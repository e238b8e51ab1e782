// The broker's copy of one cluster's calendar. For demands of whole nodes it gives the windows that the agent
// would give, and chooses the nodes that the agent would choose, since both use the same matcher.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "broker/placement/start_bounds.hpp"
#include "broker/placement/work_budget.hpp"
#include "core/match/matcher.hpp"
#include "core/protocol/booking.hpp"
#include "core/protocol/planning.hpp"

namespace tutti::broker {

class CalendarCopy {
 public:
  // `spacing` is the time that the agent keeps clear around each hold. Returns nothing if the calendar is
  // malformed or too large.
  static std::optional<CalendarCopy> from(const NodeCalendar& calendar, Seconds spacing);

  [[nodiscard]] std::int64_t nodes() const { return matcher_.graph().size().nodes; }

  // Notes which nodes the agent says that the question's demands may use. From then on the copy knows the
  // user's demands that differ from those only in their length and their count of nodes.
  void learn(const std::string& user, const peer::Question& question, const peer::Answer& answer);

  // Gives one window at a time, since a further page costs no round trip. Returns nothing if the copy does
  // not know one of the demands, or if the search is too costly.
  [[nodiscard]] std::optional<peer::Answer> answer(const peer::Probe& probe, const peer::Question& question,
                                                   WorkBudget& budget);

  // Takes the nodes that the agent will take for this hold, and returns each part's ranks. If it returns
  // nothing, the copy cannot follow the agent's calendar any longer.
  std::optional<std::vector<std::string>> hold(const peer::BookingRequest& request);

 private:
  struct KnownDemand {
    std::string user;
    Demand pattern;  // see pattern_of()
    WholeNodes nodes;
    Seconds longest{0};
    StartBounds bounds;
  };

  CalendarCopy(Matcher matcher, Seconds spacing) : matcher_(std::move(matcher)), spacing_(spacing) {}

  [[nodiscard]] KnownDemand* find(const std::string& user, const Demand& demand);
  [[nodiscard]] static Demand in_terms_of_ranks(const Demand& demand, const KnownDemand& known);

  Matcher matcher_;
  Seconds spacing_;
  std::vector<KnownDemand> known_;
};

}  // namespace tutti::broker
