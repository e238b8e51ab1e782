#include "agent/ledger/probe_handler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/model/bisect.hpp"

namespace tutti::agent {
namespace {

constexpr std::int64_t longest_page = 4096;

std::size_t page_size(const peer::Question& question) {
  return static_cast<std::size_t>(std::clamp<std::int64_t>(question.limit, 1, longest_page));
}

// The node count of the last demand, which is the count that a capacity question asks about.
Count& elastic_count(std::vector<Demand>& demands) { return demands.back().request.resources.at(0).count; }

// Completes an answer whose search ran out. A search that got no further than it began has no later pages,
// because asking for one would only repeat it.
void mark_exhausted(peer::Answer& answer, Time from) {
  answer.exhausted = true;
  answer.page.exact = false;
  if (answer.page.known_until <= from + Seconds{1}) answer.page.known_until = never;
  if (answer.capacity.steps.empty()) answer.capacity.known_until = never;
  if (answer.page.windows.empty() && answer.capacity.steps.empty()) answer.obstacle = too_costly_obstacle();
}

}  // namespace

peer::Obstacle too_costly_obstacle() {
  return {ReasonCode::too_costly,
          "the search for its place took too many steps; ask for fewer parts, resources or constraints"};
}

ProbeHandler::Footprint ProbeHandler::footprint(std::span<const Demand> demands) const {
  calendar_.budget().spend(std::ssize(demands) * (6 * steps_to_allocate + 4 * std::ssize(demands)));
  Footprint footprint;
  UsageTimeline use;
  for (const Demand& demand : demands) {
    use.add(demand.interval_at(Time{}), calendar_.matcher().charge(demand).most.nodes);
    footprint.from = std::min(footprint.from, demand.offset);
    footprint.until = std::max(footprint.until, demand.offset + demand.length);
  }
  for (const Demand& demand : demands)
    footprint.nodes = std::max(footprint.nodes, use.level_at(Time{demand.offset}));
  return footprint;
}

bool ProbeHandler::within_node_limit(std::span<const Demand> demands, Time start) const {
  if (!settings_.limits.nodes) return true;
  calendar_.budget().spend(std::ssize(calendar_.entries()));
  const auto [nodes, from, until] = footprint(demands);
  return calendar_.booked_nodes().first_above(*settings_.limits.nodes - nodes, start + from, start + until) ==
         never;
}

std::optional<Match> ProbeHandler::match_at(std::span<const Demand> demands, Time start) const {
  return within_node_limit(demands, start) ? calendar_.site_matcher(demands).match_at(start) : std::nullopt;
}

Time ProbeHandler::earliest_start(std::span<const Demand> demands, Time from) const {
  const SiteMatcher matcher = calendar_.site_matcher(demands);
  while (from < never) {
    const auto match = matcher.match_earliest(from);
    if (!match) break;
    if (within_node_limit(demands, match->start)) return match->start;
    const Seconds offset = footprint(demands).from;
    from = after(calendar_.booked_nodes().next_decrease(match->start + offset), -offset);
  }
  return never;
}

Time ProbeHandler::last_start_allowed(Instant now) const {
  return after(next_second(now), settings_.limits.lead_time.value_or(forever));
}

peer::Obstacle ProbeHandler::obstacle_at(std::span<const Demand> demands, Time start, Time opens) const {
  peer::Obstacle obstacle{ReasonCode::resources, "needs resources that are not free"};
  SearchBudget& budget = calendar_.budget();
  budget.finishes(budget.left(), [&] { obstacle = precise_obstacle_at(demands, start, opens); });
  return obstacle;
}

peer::Obstacle ProbeHandler::precise_obstacle_at(std::span<const Demand> demands, Time start,
                                                 Time opens) const {
  const SiteMatcher matcher = calendar_.site_matcher(demands);
  if (!within_node_limit(demands, start)) {
    return {ReasonCode::site_limit,
            fmt::format("the federation is at the site's limit on nodes, {}", *settings_.limits.nodes)};
  }
  if (auto lack = find_lack_of_reservation(demands, start)) return *std::move(lack);
  if (matcher.fits_at(start)) return {ReasonCode::deadline, "it would not end by its deadline"};

  const Shortfall shortfall = matcher.shortfall_at(start);
  const Demand& demand = demands[shortfall.demand];
  peer::Obstacle obstacle{ReasonCode::resources, shortfall.text, static_cast<std::int64_t>(shortfall.demand)};
  if (const auto key =
          opens < never ? calendar_.booking_cleared_at(opens + demand.offset, demand) : std::nullopt) {
    obstacle.job = key->job;
    return obstacle;
  }
  const auto is_usable = calendar_.matcher().usable_by(demand);
  for (const BookingCalendar::Outage& outage : calendar_.outages()) {
    if (outage.interval.overlaps({start, after(opens, demand.offset + demand.length)}) &&
        is_usable(outage.nodes)) {
      obstacle.code = ReasonCode::drained;
      obstacle.text += "; " + outage.why;
      break;
    }
  }
  return obstacle;
}

peer::Answer ProbeHandler::answer(const peer::Probe& probe, peer::Question question, Instant now,
                                  Steps steps) const {
  peer::Answer answer;
  if (!calendar_.budget().finishes(steps, [&] { answer = search(probe, question, now); }))
    mark_exhausted(answer, question.from);
  return answer;
}

peer::Answer ProbeHandler::search(const peer::Probe& probe, peer::Question& question, Instant now) const {
  const bool elastic = question.kind == peer::Question::Kind::capacity;
  auto& demands = question.demands;
  peer::Answer answer;

  const Count wanted = elastic ? std::exchange(elastic_count(demands), Count{}) : Count{};
  answer.obstacle = check_feasible(probe.user, demands, elastic ? LastDemand::elastic : LastDemand::fixed);
  if (!answer.obstacle && !probe.feasibility_only) {
    if (auto closed = find_closed_partition(probe.user, demands).closed)
      answer.obstacle = {ReasonCode::drained, *std::move(closed)};
  }
  if (answer.obstacle) return answer;
  for (const Demand& demand : demands) answer.charges.push_back(calendar_.matcher().charge(demand));
  answer.longest = longest_allowed(probe.user, demands);

  const auto exhaustions_before = calendar_.budget().exhaustions();
  if (elastic) {
    elastic_count(demands) = wanted;
    answer.capacity = capacity(probe, question);
  } else {
    answer.page =
        probe.feasibility_only ? WindowPage{.windows = {{question.from}}} : windows(probe, question, now);
    if (probe.wants_whole_nodes) answer.whole_nodes = as_whole_nodes(demands);
  }
  if (calendar_.budget().exhaustions() > exhaustions_before) mark_exhausted(answer, question.from);
  if (!elastic && !probe.feasibility_only && !answer.obstacle)
    answer.obstacle = explain(probe, question, answer.page, now);
  return answer;
}

std::optional<peer::Obstacle> ProbeHandler::explain(const peer::Probe& probe, const peer::Question& question,
                                                    const WindowPage& page, Instant now) const {
  Time opens = page.windows.empty() ? never : page.windows.front().start;
  if (opens == never) {
    if (auto obstacle = beyond_lead_time(probe, question, now)) return obstacle;
  }
  if (opens <= question.from || !(probe.explain || (opens == never && probe.last_start == never)))
    return std::nullopt;
  // Even a start that is too late for this job is worth finding: it shows which job is in the way.
  SearchBudget& budget = calendar_.budget();
  if (opens == never)
    budget.finishes(budget.left() / 2, [&] { opens = earliest_start(question.demands, question.from); });
  return obstacle_at(question.demands, question.from, opens);
}

WindowPage ProbeHandler::windows(const peer::Probe& probe, const peer::Question& question,
                                 Instant now) const {
  const Time last_start = std::min(probe.last_start, last_start_allowed(now));
  if (last_start < question.from) return {};
  const Interval range{question.from,
                       std::min(probe.deadline, after(last_start_allowed(now), probe.duration))};
  WindowPage page = calendar_.site_matcher(question.demands)
                        .windows(probe.duration, range, page_size(question), last_start);
  if (!settings_.limits.nodes) return page;

  const auto [nodes, from, until] = footprint(question.demands);
  auto allowed =
      calendar_.booked_nodes().windows_at_most(*settings_.limits.nodes - nodes, range.start + from);
  for (Window& window : allowed) window = {window.start - from, after(window.end, probe.duration - until)};
  page.windows = intersect(page.windows, allowed, probe.duration);
  std::erase_if(page.windows, [&](const Window& window) {
    return window.start >= page.known_until || window.start > last_start;
  });
  return page;
}

// A copy of the calendar knows nothing of the site's topology, its granted reservations or its limit on
// nodes.
std::vector<WholeNodes> ProbeHandler::as_whole_nodes(std::span<const Demand> demands) const {
  if (settings_.limits.nodes || !calendar_.site_matcher(demands).takes_demands_as_given()) return {};
  std::vector<WholeNodes> all;
  for (const Demand& demand : demands) {
    auto nodes = calendar_.matcher().as_whole_nodes(demand);
    if (!nodes) return {};
    all.push_back(*std::move(nodes));
  }
  return all;
}

CapacityPage ProbeHandler::capacity(const peer::Probe& probe, const peer::Question& question) const {
  // Find the most nodes that the cluster could ever give. Bisect, as any site rule may be the bound.
  std::vector<Demand> resized = question.demands;
  const auto most = bisect<std::int64_t>(1, elastic_count(resized).min + 1, [&](std::int64_t nodes) {
    elastic_count(resized) = {nodes};
    return !check_feasible(probe.user, resized, LastDemand::elastic);
  });
  if (probe.feasibility_only) return {.steps = {{question.from, most}}};

  elastic_count(resized) = {most};
  const CapacityPage free = calendar_.site_matcher(resized).capacity(question.from, page_size(question));
  CapacityPage page{.known_until = free.known_until};
  // The room under the site's limit on nodes grows only where one of the federation's bookings ends.
  if (settings_.limits.nodes)
    page.known_until = std::min(page.known_until, calendar_.booked_nodes().next_decrease(question.from));
  SearchBudget& budget = calendar_.budget();
  for (const CapacityStep& step : free.steps) {
    const auto add_step = [&] {
      page.steps.push_back({step.from, allowed_share(probe.user, resized, step)});
    };
    if (step.from < page.known_until && !budget.finishes(budget.left(), add_step))
      page.known_until = step.from;
  }
  return page;
}

// How many of the step's free nodes the site would let the last demand have. This changes its count.
std::int64_t ProbeHandler::allowed_share(const std::string& user, std::vector<Demand>& demands,
                                         CapacityStep step) const {
  if (step.nodes == 0) return 0;
  // A share below the site's minimum would never start.
  elastic_count(demands) = {step.nodes};
  if (calendar_.site().rules && check_feasible(user, demands)) return 0;
  if (within_node_limit(demands, step.from)) return step.nodes;
  return bisect<std::int64_t>(0, step.nodes, [&](std::int64_t nodes) {
    elastic_count(demands) = {nodes};
    return within_node_limit(demands, step.from);
  });
}

std::optional<peer::Obstacle> ProbeHandler::beyond_lead_time(const peer::Probe& probe,
                                                             const peer::Question& question,
                                                             Instant now) const {
  const auto& lead_time = settings_.limits.lead_time;
  if (!lead_time) return std::nullopt;
  Time start = never;
  SearchBudget& budget = calendar_.budget();
  if (!budget.finishes(budget.left() / 2, [&] { start = earliest_start(question.demands, question.from); })) {
    if (probe.last_start <= last_start_allowed(now)) return std::nullopt;
    constexpr Seconds pause{600};
    return peer::Obstacle{
        .code = ReasonCode::site_limit,
        .text = "it cannot start within the site's limit on lead-time, " + to_text(*lead_time),
        .ask_again = next_second(now) + std::min(pause, *lead_time + Seconds{1})};
  }
  if (start == never || start <= last_start_allowed(now)) return std::nullopt;
  return peer::Obstacle{.code = ReasonCode::site_limit,
                        .text = fmt::format("it could start at {}, and the site's limit on lead-time is {}",
                                            to_text(start), to_text(*lead_time)),
                        .ask_again = start - *lead_time};
}

}  // namespace tutti::agent
