#include "agent/ledger/probe_handler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace tutti::agent {
namespace {

constexpr std::int64_t longest_page = 4096;

std::size_t page_size(const peer::Question& question) {
  return static_cast<std::size_t>(std::clamp<std::int64_t>(question.limit, 1, longest_page));
}

// The node count of the last demand, which is the count that a capacity question asks about.
Count& elastic_count(std::vector<Demand>& demands) { return demands.back().request.resources.at(0).count; }

}  // namespace

ProbeHandler::Footprint ProbeHandler::footprint(std::span<const Demand> demands) const {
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
  const SiteMatcher matcher = calendar_.site_matcher(demands);
  if (!within_node_limit(demands, start)) {
    return {ReasonCode::site_limit,
            fmt::format("the federation is at the site's limit on nodes, {}", *settings_.limits.nodes)};
  }
  if (matcher.match_at(start)) return {ReasonCode::deadline, "it would not end by its deadline"};

  const Shortfall shortfall = matcher.shortfall_at(start);
  const Demand& demand = demands[shortfall.demand];
  peer::Obstacle obstacle{ReasonCode::resources, shortfall.text, static_cast<std::int64_t>(shortfall.demand)};
  if (const auto key =
          opens < never ? calendar_.booking_cleared_at(opens + demand.offset, demand) : std::nullopt) {
    obstacle.job = key->job;
    return obstacle;
  }
  for (const BookingCalendar::Outage& outage : calendar_.outages()) {
    if (outage.interval.overlaps({start, after(opens, demand.offset + demand.length)}) &&
        calendar_.matcher().could_use(demand, outage.nodes)) {
      obstacle.code = ReasonCode::drained;
      obstacle.text += "; " + outage.why;
      break;
    }
  }
  return obstacle;
}

peer::Answer ProbeHandler::answer(const peer::Probe& probe, peer::Question question, Instant now) const {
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

  if (elastic) {
    elastic_count(demands) = wanted;
    answer.capacity = capacity(probe, question);
  } else if (probe.feasibility_only) {
    answer.page.windows = {{question.from}};
  } else {
    answer.page = windows(probe, question, now);
    const Time opens = answer.page.windows.empty() ? never : answer.page.windows.front().start;
    if (opens == never) answer.obstacle = beyond_lead_time(question, now);
    if (!answer.obstacle && opens > question.from &&
        (probe.explain || (opens == never && probe.last_start == never))) {
      // Even a start that is too late for this job is worth finding: it shows which job is in the way.
      answer.obstacle =
          obstacle_at(demands, question.from, opens < never ? opens : earliest_start(demands, question.from));
    }
  }
  return answer;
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

CapacityPage ProbeHandler::capacity(const peer::Probe& probe, const peer::Question& question) const {
  // Find the most nodes that the cluster could ever give. Bisect, as any site rule may be the bound.
  std::vector<Demand> resized = question.demands;
  std::int64_t most = 1;
  for (std::int64_t too_many = elastic_count(resized).min + 1; most + 1 < too_many;) {
    const std::int64_t middle = most + (too_many - most) / 2;
    elastic_count(resized) = {middle};
    (check_feasible(probe.user, resized, LastDemand::elastic) ? too_many : most) = middle;
  }
  if (probe.feasibility_only) return {.steps = {{question.from, most}}};

  elastic_count(resized) = {most};
  CapacityPage page = calendar_.site_matcher(resized).capacity(question.from, page_size(question));
  // A share below the site's minimum would never start.
  for (CapacityStep& step : page.steps) {
    if (!calendar_.site().rules || step.nodes == 0) continue;
    elastic_count(resized) = {step.nodes};
    if (check_feasible(probe.user, resized)) step.nodes = 0;
  }
  if (!settings_.limits.nodes) return page;

  // The site's limit on nodes bounds each step further. The room under that limit changes only where one of
  // the federation's bookings starts or ends.
  for (CapacityStep& step : page.steps) {
    for (elastic_count(resized) = {step.nodes}; step.nodes > 0 && !within_node_limit(resized, step.from);) {
      elastic_count(resized) = {std::max<std::int64_t>(--step.nodes, 1)};
    }
  }
  page.known_until = std::min(page.known_until, calendar_.booked_nodes().next_decrease(question.from));
  return page;
}

std::optional<peer::Obstacle> ProbeHandler::beyond_lead_time(const peer::Question& question,
                                                             Instant now) const {
  const auto& lead_time = settings_.limits.lead_time;
  if (!lead_time) return std::nullopt;
  const Time start = earliest_start(question.demands, question.from);
  if (start == never || start <= last_start_allowed(now)) return std::nullopt;
  return peer::Obstacle{.code = ReasonCode::site_limit,
                        .text = fmt::format("it could start at {}, and the site's limit on lead-time is {}",
                                            to_text(start), to_text(*lead_time)),
                        .ask_again = start - *lead_time};
}

}  // namespace tutti::agent
