#include "agent/ledger/site_matcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/match/compiled_request.hpp"
#include "core/match/term.hpp"
#include "core/model/arithmetic.hpp"

namespace tutti::agent {
namespace {

using Demands = std::vector<Demand>;

constexpr std::size_t most_combinations = 64;
constexpr Seconds tolerable_delay{5};  // half of the broker's default barrier slack

Demand copy_of(const Demand& demand, SearchBudget& budget) {
  budget.spend(match::steps_to_copy(demand.request));
  return demand;
}

Demands copies_of(std::span<const Demand> demands, SearchBudget& budget) {
  Demands copies;
  copies.reserve(demands.size());
  for (const Demand& demand : demands) copies.push_back(copy_of(demand, budget));
  return copies;
}

// Turns demands for cores into demands for whole nodes, in partitions where jobs cannot share a node. Returns
// nothing if no demand needs changing.
std::optional<Demands> on_exclusive_nodes(const Matcher& matcher, const SiteRules& rules,
                                          std::span<const Demand> demands) {
  std::optional<Demands> changed;
  for (std::size_t index = 0; index < demands.size(); ++index) {
    const Demand& demand = demands[index];
    const auto cores_each = rules.cores_on_exclusive_node(demand.request.partition);
    if (!cores_each || minimum_size_of(demand.request).whole_nodes > 0) continue;
    const Size size = matcher.charge(demand).least;
    const std::int64_t nodes = std::max(size.nodes, divide_up(size.cores, *cores_each));
    if (nodes == 0 || (demands.size() == 1 && size.cores <= *cores_each)) continue;
    if (!changed) changed = copies_of(demands, matcher.budget());
    std::vector<Resource>& resources = (*changed)[index].request.resources;
    resources = whole_nodes(nodes, {divide_up(size.cores, nodes), divide_up(size.gpus, nodes)}).resources;
    if (const auto& tasks = demand.request.tasks) add_gres(resources.front().with, tasks->gres);
  }
  return changed;
}

// A part that ends shortly before another begins is made to overlap it, so that they get different nodes.
Demands with_stages_apart(std::span<const Demand> demands, Seconds turnaround, SearchBudget& budget) {
  budget.spend(2 * std::ssize(demands) * std::ssize(demands));
  Demands apart = copies_of(demands, budget);
  for (Demand& earlier : apart) {
    const Time end = earlier.interval_at(Time{}).end;
    for (const Demand& later : demands) {
      if (end <= Time{later.offset} && Time{later.offset} < after(end, turnaround))
        earlier.length = std::max(earlier.length, later.offset - earlier.offset + Seconds{1});
    }
  }
  return apart;
}

// Returns one copy of the demand for each topology group that it might be placed in, confined to that group.
Demands within_each_group(const Matcher& matcher, std::span<const TopologyLevel> topology,
                          const Demand& demand) {
  if (topology.empty()) return {copy_of(demand, matcher.budget())};
  // Cores may be spread over more nodes than they need.
  const Size size = matcher.charge(demand).most;
  const bool may_spread = minimum_size_of(demand.request).whole_nodes == 0 && size.cores > 1;
  const auto level = std::ranges::lower_bound(
      topology, std::max<std::int64_t>(size.nodes, may_spread ? 2 : 1), {}, &TopologyLevel::most_nodes);
  if (level == topology.end() || level->groups.empty()) return {copy_of(demand, matcher.budget())};
  Demands confined;
  for (const std::string& group : level->groups) {
    constrain(confined.emplace_back(copy_of(demand, matcher.budget())).request,
              {.op = Constraint::Op::ranks, .values = {group}});
  }
  // In a group of smaller nodes, the demand would need more nodes than it is charged for.
  const auto needs_more_nodes = [&](const Demand& each) {
    return matcher.charge(each).most.nodes > size.nodes;
  };
  if (demand.fewest_nodes && !std::ranges::all_of(confined, needs_more_nodes))
    std::erase_if(confined, needs_more_nodes);
  return confined;
}

// Returns the demand confined to each run of so many leaf switches that could hold it.
Demands under_few_switches(const Matcher& matcher, std::span<const std::string> leaves,
                           const Demand& demand) {
  const auto run = static_cast<std::size_t>(demand.request.switches);
  Demands confined;
  for (std::size_t first = 0; run > 0 && run < leaves.size() && first < leaves.size(); first += run) {
    const auto some = leaves.subspan(std::min(first, leaves.size() - run), run);
    Demand under = copy_of(demand, matcher.budget());
    constrain(under.request, {.op = Constraint::Op::ranks, .values = {some.begin(), some.end()}});
    if (!matcher.unsatisfiable({&under, 1})) confined.push_back(std::move(under));
  }
  return confined;
}

// Returns the demands that each meet this one in one way: in one granted reservation, with one type of GPU,
// and within one group of nodes.
Demands choices_for(const Matcher& matcher, const SiteView& site, const Demand& demand) {
  Demands choices;
  if (demand.reservations) {
    for (const GrantedReservation& reservation : site.granted) {
      if (std::ranges::count(*demand.reservations, reservation.name) == 0) continue;
      Demand inside = copy_of(demand, matcher.budget());
      inside.reservations.reset();
      inside.request.reservation = reservation.name;
      constrain(inside.request, {.op = Constraint::Op::ranks, .values = {reservation.ranks}});
      std::ranges::move(choices_for(matcher, site, inside), std::back_inserter(choices));
    }
    return choices;
  }
  if (demand.request.gpu_types.size() > 1) {
    for (const std::string& type : demand.request.gpu_types) {
      Demand typed = copy_of(demand, matcher.budget());
      typed.request.gpu_types = {type};
      if (!matcher.unsatisfiable({&typed, 1}))
        std::ranges::move(choices_for(matcher, site, typed), std::back_inserter(choices));
    }
    if (choices.empty()) choices.emplace_back(copy_of(demand, matcher.budget())).request.gpu_types.resize(1);
    return choices;
  }
  Demands under = under_few_switches(matcher, site.leaf_switches, demand);
  if (!under.empty() && demand.request.switches == 1) return under;
  if (under.empty()) under.push_back(copy_of(demand, matcher.budget()));
  for (const Demand& each : under)
    std::ranges::move(within_each_group(matcher, site.topology, each), std::back_inserter(choices));
  return choices;
}

// Returns every way to take one choice for each demand. If there would be too many, it returns only those
// that put all the demands in one group, or in neighbouring groups.
std::vector<Demands> combinations_of(const std::vector<Demands>& choices, SearchBudget& budget) {
  if (std::ranges::any_of(choices, &Demands::empty)) return {};
  std::size_t all = 1;
  std::size_t widest = 1;
  for (const Demands& choice : choices) {
    all = std::min(all * choice.size(), most_combinations + 1);
    widest = std::max(widest, choice.size());
  }
  const bool exhaustive = all <= most_combinations || choices.size() == 1;
  std::vector<Demands> combinations(exhaustive ? std::max(all, widest) : 2 * widest);
  for (std::size_t number = 0; number < combinations.size(); ++number) {
    for (std::size_t index = number; const Demands& choice : choices) {
      combinations[number].push_back(copy_of(choice[index % choice.size()], budget));
      index = exhaustive ? index / choice.size() : index + number / widest;
    }
  }
  return combinations;
}

}  // namespace

SiteMatcher::SiteMatcher(const Matcher& matcher, const SiteView& site, const GrantedReservations& granted,
                         Seconds lead, std::span<const Demand> demands)
    : matcher_(matcher),
      demands_(demands),
      alternatives_{demands},
      in_reservations_(
          std::ranges::all_of(demands, [](const Demand& each) { return each.reservations.has_value(); })) {
  if (site.rules) {
    if (auto exclusive = on_exclusive_nodes(matcher, *site.rules, demands))
      rewrite(*std::move(exclusive),
              "needs more nodes, since the site lets no two jobs share one, or limits the cores that they "
              "get on each");
  }
  if (site.epilog > Seconds{0} && demands.size() > 1 && !matcher.unsatisfiable(alternatives_.front())) {
    // On a cluster too small to keep them well apart, stages share nodes if the later one can start at all.
    Demands apart = with_stages_apart(alternatives_.front(), site.epilog + lead, matcher.budget());
    const Seconds least_gap = site.epilog - tolerable_delay;
    if (matcher.unsatisfiable(apart))
      apart = with_stages_apart(alternatives_.front(), least_gap, matcher.budget());
    rewrite(std::move(apart), fmt::format("needs other nodes for a stage than for the one before it, or a "
                                          "gap of {} between them for the site's epilog",
                                          to_text(site.epilog)));
  }
  const bool has_types =
      std::ranges::any_of(demands, [](const Demand& each) { return each.request.gpu_types.size() > 1; });
  const bool has_switches =
      std::ranges::any_of(demands, [](const Demand& each) { return each.request.switches > 0; });
  if (site.topology.empty() && !has_types && !has_switches && !in_reservations_) return;
  if (!in_reservations_ && !rewritten_.empty() && matcher.unsatisfiable(alternatives_.front())) return;

  std::vector<Demands> choices;
  for (const Demand& demand : alternatives_.front()) choices.push_back(choices_for(matcher, site, demand));
  rewritten_ = combinations_of(choices, matcher.budget());
  alternatives_.assign(rewritten_.begin(), rewritten_.end());
  if (in_reservations_) {
    for (const Demands& alternative : rewritten_) starts_.push_back(granted.starts_for(alternative));
  }
  rule_ = in_reservations_ ? "needs nodes that one granted reservation has free"
          : has_types    ? "needs its GPUs from one of the types that it lists, and each of those has too few"
          : has_switches ? "needs nodes under fewer switches, as --switches says"
                         : "needs nodes that one switch or block of the site's topology connects";
}

void SiteMatcher::rewrite(Demands demands, std::string rule) {
  if (std::ranges::equal(demands, alternatives_.front())) return;
  rewritten_ = {std::move(demands)};
  alternatives_ = {rewritten_.front()};
  rule_ = std::move(rule);
}

std::optional<Shortfall> SiteMatcher::unsatisfiable() const {
  if (auto shortfall = matcher_.unsatisfiable(demands_)) return shortfall;
  const auto fits = [this](std::span<const Demand> demands) { return !matcher_.unsatisfiable(demands); };
  if (rewritten_.empty() || std::ranges::any_of(alternatives_, fits)) return std::nullopt;
  return Shortfall{.text = rule_};
}

Time SiteMatcher::next_start(std::size_t alternative, Time from) const {
  if (!in_reservations_) return from;
  const auto next = std::ranges::upper_bound(starts_[alternative], from, {}, &Interval::end);
  return next == starts_[alternative].end() ? never : std::max(from, next->start);
}

Time SiteMatcher::next_start_in_reservations(Time from) const {
  if (!in_reservations_) return from;
  Time first = never;
  for (std::size_t index = 0; index < alternatives_.size(); ++index) {
    if (!matcher_.unsatisfiable(alternatives_[index])) first = std::min(first, next_start(index, from));
  }
  return first;
}

bool SiteMatcher::fits_at(Time start) const {
  for (std::size_t index = 0; index < alternatives_.size(); ++index) {
    if (next_start(index, start) == start && matcher_.fits_at(alternatives_[index], start)) return true;
  }
  return false;
}

std::optional<Match> SiteMatcher::match_at(Time start) const {
  for (std::size_t index = 0; index < alternatives_.size(); ++index) {
    if (next_start(index, start) != start) continue;
    if (auto match = matcher_.match_at(alternatives_[index], start)) return match;
  }
  return std::nullopt;
}

std::optional<Match> SiteMatcher::match_earliest(Time from) const {
  std::optional<Match> earliest;
  for (std::size_t index = 0; index < alternatives_.size(); ++index) {
    for (Time start = next_start(index, from); start < (earliest ? earliest->start : never);) {
      auto match = matcher_.match_earliest(alternatives_[index], start);
      start = match ? next_start(index, match->start) : never;
      if (match && start == match->start && (!earliest || start < earliest->start))
        earliest = std::move(match);
    }
  }
  return earliest;
}

Shortfall SiteMatcher::shortfall_at(Time start) const {
  for (std::size_t index = 0; in_reservations_ && index < alternatives_.size(); ++index) {
    if (next_start(index, start) == start && !matcher_.unsatisfiable(alternatives_[index]))
      return matcher_.shortfall_at(alternatives_[index], start);
  }
  if (rewritten_.empty() || !matcher_.fits_at(demands_, start)) return matcher_.shortfall_at(demands_, start);
  return {.text = rule_};
}

// Searches one alternative with a share of the budget. That leaves some for the alternatives after it, and
// for the caller.
template <class Page, class Search>
Page SiteMatcher::page_of(std::size_t alternative, Page unknown, Search search) const {
  SearchBudget& budget = matcher_.budget();
  const auto to_come = static_cast<Steps>(alternatives_.size() - alternative);
  Page page = std::move(unknown);
  budget.finishes(budget.left() / (3 * to_come + 1) * 3, [&] { page = search(alternatives_[alternative]); });
  return page;
}

WindowPage SiteMatcher::windows_of(std::size_t alternative, Seconds duration, Interval range,
                                   std::size_t limit, Time last_start) const {
  range.start = next_start(alternative, range.start);
  if (in_reservations_ && (range.start > last_start || range.start >= range.end)) return {};
  WindowPage page =
      page_of(alternative, WindowPage{.known_until = range.start, .exact = false},
              [&](auto demands) { return matcher_.windows(demands, duration, range, limit, last_start); });
  if (!in_reservations_) return page;

  std::vector<Window> allowed = starts_[alternative];
  for (Window& window : allowed) window.end = after(window.end, duration - Seconds{1});
  page.windows = intersect(page.windows, allowed, duration);
  std::erase_if(page.windows, [&](const Window& window) { return window.start > last_start; });
  return page;
}

WindowPage SiteMatcher::windows(Seconds duration, Interval range, std::size_t limit, Time last_start) const {
  if (alternatives_.size() == 1 && !in_reservations_)
    return windows_of(0, duration, range, limit, last_start);

  WindowPage merged;
  std::map<Time, Time> ends;
  for (std::size_t index = 0; index < alternatives_.size(); ++index) {
    const WindowPage page = windows_of(index, duration, range, limit, last_start);
    merged.known_until = std::min(merged.known_until, page.known_until);
    merged.exact &= page.exact;
    // The other alternatives need not be searched past the end of the page.
    last_start = std::min(last_start, merged.known_until);
    for (const auto [start, end] : page.windows) ends[start] = std::max(ends[start], end);
  }
  for (const auto& [start, end] : ends) {
    if (!merged.windows.empty() && end <= merged.windows.back().end) continue;
    if (merged.windows.size() == limit) merged.known_until = std::min(merged.known_until, start);
    if (start < merged.known_until) merged.windows.push_back({start, end});
  }
  return merged;
}

CapacityPage SiteMatcher::capacity_of(std::size_t alternative, Time from, std::size_t limit) const {
  const Time first = next_start(alternative, from);
  if (first >= never) return {.steps = {{from, 0}}};
  CapacityPage page = page_of(alternative, CapacityPage{.known_until = first},
                              [&](auto demands) { return matcher_.capacity(demands, first, limit); });
  if (!in_reservations_) return page;

  std::set<Time> changes{from};
  for (const CapacityStep& step : page.steps) changes.insert(step.from);
  for (const auto [start, end] : starts_[alternative])
    changes.insert({std::max(start, from), std::max(end, from)});
  CapacityPage inside{.known_until = page.known_until};
  for (const Time time : changes) {
    const auto next = std::ranges::upper_bound(page.steps, time, {}, &CapacityStep::from);
    const bool is_open = next != page.steps.begin() && next_start(alternative, time) == time;
    if (time < page.known_until) inside.steps.push_back({time, is_open ? std::prev(next)->nodes : 0});
  }
  return inside;
}

CapacityPage SiteMatcher::capacity(Time from, std::size_t limit) const {
  if (alternatives_.empty()) return {.steps = {{from, 0}}};
  if (alternatives_.size() == 1) return capacity_of(0, from, limit);

  CapacityPage merged;
  std::map<Time, std::vector<std::pair<std::size_t, std::int64_t>>> changes;
  for (std::size_t index = 0; index < alternatives_.size(); ++index) {
    const CapacityPage page = capacity_of(index, from, limit);
    merged.known_until = std::min(merged.known_until, page.known_until);
    for (const auto [time, nodes] : page.steps) changes[time].emplace_back(index, nodes);
  }
  std::vector<std::int64_t> nodes(alternatives_.size());
  for (const auto& [time, changed] : changes) {
    for (const auto& [index, count] : changed) nodes[index] = count;
    if (time < merged.known_until) merged.steps.push_back({time, std::ranges::max(nodes)});
  }
  return merged;
}

}  // namespace tutti::agent
