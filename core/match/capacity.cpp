#include "core/match/capacity.hpp"

#include <algorithm>
#include <bit>
#include <memory>
#include <utility>
#include <vector>

namespace tutti::match {
namespace {

// Finds the most whole nodes, up to its count, that the last demand can have beside the other demands.
class NodeCapacity {
 public:
  NodeCapacity(const Calendar& calendar, const DemandSet& set)
      : calendar_(calendar),
        budget_(set.budget()),
        compiled_(std::make_shared<CompiledRequest>(*set.demands().back().compiled)),
        most_(std::min(compiled_->terms.front().count.min, compiled_->max_nodes)),
        demands_(set.demands().begin(), set.demands().end()) {
    budget_.spend(compiled_->steps_to_copy);
    demands_.back().compiled = compiled_;
  }

  std::int64_t at(Time start) {
    Term& term = compiled_->terms.front();
    const Availability availability(calendar_, demands_.back().at(start), budget_);
    budget_.spend(calendar_.graph().steps_for_node_set());
    std::int64_t idle = 0;
    for (Index word = 0; word < term.usable_nodes.words(); ++word)
      idle += std::popcount(availability.idle({word, term.usable_nodes[word]}));
    std::int64_t high = std::min(idle, most_);
    if (demands_.size() == 1 && compiled_->terms.size() == 1) return high;

    std::int64_t low = 0;
    for (std::int64_t tried = high; low < high; tried = (low + high + 1) / 2) {
      term.count = {tried};
      if (DemandSet(calendar_.graph(), demands_, budget_).fits({&calendar_, start})) {
        low = tried;
      } else {
        high = tried - 1;
      }
    }
    return low;
  }

  // The next start at which the capacity may differ: a demand's interval then begins just as an entry ends,
  // or first reaches an entry's start.
  [[nodiscard]] Time next_change(Time start) const {
    Time next = never;
    const auto consider = [&](Time edge, std::int32_t Calendar::LoadChange::* kind) {
      const Calendar::LoadChanges changes = calendar_.changes_after(edge);
      const auto change = std::ranges::find_if(changes, [kind](const auto& each) { return each.*kind > 0; });
      budget_.spend(3 * steps_to_look_up + (change - changes.begin()));
      if (change != changes.end() && change->time < never)
        next = std::min(next, start + (change->time - edge));
    };
    for (const auto& demand : demands_) {
      consider(demand.at(start).start, &Calendar::LoadChange::ends);
      consider(demand.at(start).end - Seconds{1}, &Calendar::LoadChange::starts);
    }
    return next;
  }

 private:
  const Calendar& calendar_;
  SearchBudget& budget_;
  std::shared_ptr<CompiledRequest> compiled_;
  std::int64_t most_;
  std::vector<CompiledDemand> demands_;
};

}  // namespace

CapacityPage find_capacity(const Calendar& calendar, const DemandSet& set, Time from, std::size_t limit) {
  const Time first = set.first_start();
  const Time last = set.latest_start();
  if (std::max(from, first) > last) return {.steps = {{from, 0}}};
  const auto& terms = set.demands().back().compiled->terms;
  if (!terms.front().is_whole_nodes() || !std::ranges::all_of(std::span(terms).subspan(1), &Term::license))
    return {.steps = {{from, 0}}};

  NodeCapacity capacity(calendar, set);
  const auto next_start = [&](Time start) {
    if (start > last) return never;
    return start < first ? first : std::min(capacity.next_change(start), last + Seconds{1});
  };
  CapacityPage page;
  Time start = from;
  set.budget().finishes(set.budget().left(), [&] {
    while (start < never) {
      const auto nodes = start < first || start > last ? 0 : capacity.at(start);
      const Time next = next_start(start);
      if (page.steps.empty() || page.steps.back().nodes != nodes) {
        if (!page.steps.empty() && page.steps.size() >= limit) return;
        page.steps.push_back({start, nodes});
      }
      start = next;
    }
  });
  page.known_until = std::min(start, never);
  return page;
}

Vacancy find_vacancy(const Calendar& calendar, Time from) {
  constexpr std::size_t most_steps = 32;
  const Interval lifetime = calendar.graph().lifetime();
  if (from < lifetime.start || from >= lifetime.end) return {};

  ClusterLoad free{calendar.graph().size().nodes, calendar.graph().size().cores};
  const Calendar::LoadChanges later = calendar.changes_after(from);
  for (const auto& change : calendar.changes().first(calendar.changes().size() - later.size()))
    free += -change.load;

  Vacancy steps{{lifetime.end, free.nodes, free.cores}};
  const auto nothing_left = [&] { return steps.back().nodes == 0 && steps.back().cores == 0; };
  for (const auto& change : later) {
    if (change.time >= lifetime.end || nothing_left()) break;
    free += -change.load;
    const VacancyStep last = steps.back();
    if (free.nodes >= last.nodes && free.cores >= last.cores) continue;
    steps.back().until = change.time;
    steps.push_back({lifetime.end, std::min(free.nodes, last.nodes), std::min(free.cores, last.cores)});
  }
  if (nothing_left()) steps.pop_back();

  // If there are more than `most_steps`, neighbours are merged. Amounts only fall, so a step that is extended
  // over those after it is still an upper bound.
  const auto stride = (steps.size() + most_steps - 1) / most_steps;
  if (stride <= 1) return steps;
  Vacancy fewer;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    if (index % stride == 0) fewer.push_back(steps[index]);
    fewer.back().until = steps[index].until;
  }
  return fewer;
}

}  // namespace tutti::match
