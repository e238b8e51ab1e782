#include "broker/placement/calendar_copy.hpp"

#include <algorithm>
#include <memory>

#include "broker/placement/probe_cache.hpp"
#include "core/model/error.hpp"
#include "core/model/idset.hpp"

namespace tutti::broker {
namespace {

constexpr std::size_t most_known_demands = 64;
constexpr Steps most_matcher_steps = 4'000'000;
constexpr Steps matcher_steps_in_a_step = 8;  // of a WorkBudget

// The count of a demand that asks for so many nodes, and has no tasks from which a site would work out
// another.
std::optional<std::int64_t> plain_count_of(const Demand& demand) {
  const auto& resources = demand.request.resources;
  if (demand.request.tasks || resources.size() != 1 || resources[0].type != "node" ||
      resources[0].count != Count{resources[0].count.min} || !resources[0].counts.empty())
    return std::nullopt;
  return resources[0].count.min;
}

// The demand without what has no bearing on which nodes it may use.
Demand pattern_of(Demand demand) {
  if (plain_count_of(demand)) demand.request.resources[0].count = {};
  demand.offset = demand.length = Seconds{0};
  return demand;
}

bool is_sane(Interval interval) {
  return Time{} <= interval.start && interval.start <= interval.end && interval.end <= never;
}

bool is_sane(const WholeNodes& nodes) {
  const auto is_within = [](std::int64_t count, std::int64_t most) { return 0 <= count && count <= most; };
  return nodes.count > 0 && nodes.count <= most_nodes_in_a_copy && nodes.each.nodes == 1 &&
         is_within(nodes.each.cores, most_units_in_node) && is_within(nodes.each.gpus, most_units_in_node);
}

}  // namespace

std::optional<CalendarCopy> CalendarCopy::from(const NodeCalendar& calendar, Seconds spacing) try {
  const auto ranks = parse_idset(calendar.ranks);
  if (std::ssize(ranks) > most_nodes_in_a_copy || std::ssize(calendar.busy) > most_entries_in_a_copy ||
      !is_sane(calendar.lifetime) || !is_sane(Interval{calendar.horizon}))
    return std::nullopt;
  ClusterSpec nodes = uniform_cluster("n", std::ssize(ranks), 1);
  for (std::size_t index = 0; index < ranks.size(); ++index) nodes.nodes[index].rank = ranks[index];
  nodes.lifetime = calendar.lifetime;

  Matcher matcher(std::make_shared<const ResourceGraph>(nodes),
                  calendar.tight ? MatchPolicy::tight : MatchPolicy::low);
  matcher.forget_before(calendar.horizon);
  // At worst, adding an entry visits every earlier entry on the same words of nodes.
  std::vector<Steps> entries_on(match::words_for(ranks.size()));
  const bool is_whole = matcher.budget().finishes(8 * most_matcher_steps, [&] {
    for (const auto& [busy, interval] : calendar.busy) {
      const Allocation taken = matcher.known_ranks(busy);
      for (const match::Word& word : taken.whole) matcher.budget().spend(entries_on[word.index]++ / 4);
      if (is_sane(interval)) matcher.occupy(taken, interval);
    }
  });
  return is_whole ? std::optional{CalendarCopy(std::move(matcher), spacing)} : std::nullopt;
} catch (const InputError&) {
  return std::nullopt;
}

void CalendarCopy::learn(const std::string& user, const peer::Question& question,
                         const peer::Answer& answer) {
  if (answer.whole_nodes.size() != question.demands.size()) return;
  for (std::size_t index = 0; index < question.demands.size(); ++index) {
    const Demand& demand = question.demands[index];
    const WholeNodes& nodes = answer.whole_nodes[index];
    if (!is_sane(nodes) || plain_count_of(demand).value_or(nodes.count) != nodes.count ||
        find(user, demand) != nullptr)
      continue;
    if (known_.size() == most_known_demands) known_.erase(known_.begin());
    known_.push_back({user, pattern_of(demand), nodes, answer.longest});
  }
}

CalendarCopy::KnownDemand* CalendarCopy::find(const std::string& user, const Demand& demand) {
  const Demand pattern = pattern_of(demand);
  const auto found = std::ranges::find_if(known_, [&](const KnownDemand& known) {
    return known.user == user && demand.length <= known.longest && known.pattern == pattern;
  });
  return found == known_.end() ? nullptr : &*found;
}

Demand CalendarCopy::in_terms_of_ranks(const Demand& demand, const KnownDemand& known) {
  Demand plain{whole_nodes(plain_count_of(demand).value_or(known.nodes.count)), demand.offset, demand.length};
  plain.request.constraint = {Constraint::Op::ranks, {known.nodes.ranks}};
  return plain;
}

std::optional<peer::Answer> CalendarCopy::answer(const peer::Probe& probe, const peer::Question& question,
                                                 WorkBudget& budget) try {
  if (question.kind != peer::Question::Kind::windows || probe.last_start < question.from) return std::nullopt;

  peer::Answer answer;
  std::vector<Demand> demands;
  KnownDemand* known = nullptr;
  std::int64_t count = 0;
  for (const Demand& demand : question.demands) {
    known = find(probe.user, demand);
    if (known == nullptr) return std::nullopt;
    count = demands.emplace_back(in_terms_of_ranks(demand, *known)).request.resources[0].count.min;
    const Size size{count, count * known->nodes.each.cores, count * known->nodes.each.gpus};
    answer.charges.push_back({size, size});
    answer.longest = std::min(answer.longest, known->longest);
  }

  const bool is_plain = demands.size() == 1 && demands[0].offset == Seconds{0};
  const Time from =
      is_plain ? known->bounds.first_possible(count, demands[0].length, question.from) : question.from;
  SearchBudget& steps = matcher_.budget();
  const Steps before = steps.spent();
  const bool finished = steps.finishes(most_matcher_steps, [&] {
    answer.page = matcher_.windows(demands, probe.duration, {from, probe.deadline}, 1, probe.last_start);
  });
  budget.spend((steps.spent() - before) / matcher_steps_in_a_step);
  if (!finished || !answer.page.exact) return std::nullopt;

  // A later page begins where no other search will.
  if (is_plain && question.limit <= first_page && !answer.page.windows.empty())
    known->bounds.note_impossible(count, demands[0].length, {question.from, answer.page.windows[0].start});
  return answer;
} catch (const InputError&) {
  return std::nullopt;
}

std::optional<std::vector<std::string>> CalendarCopy::hold(const peer::BookingRequest& request) try {
  if (request.kept_from || !request.replaces.empty()) return std::nullopt;
  std::vector<Demand> demands;
  for (const Demand& demand : request.demands) {
    const KnownDemand* known = find(request.user, demand);
    if (known == nullptr) return std::nullopt;
    demands.push_back(in_terms_of_ranks(demand, *known));
  }
  std::optional<Match> match;
  matcher_.budget().finishes(most_matcher_steps, [&] { match = matcher_.match_at(demands, request.start); });
  if (!match) return std::nullopt;

  std::vector<std::string> ranks;
  for (std::size_t part = 0; part < demands.size(); ++part) {
    matcher_.occupy(match->allocations[part], padded(demands[part].interval_at(request.start), spacing_));
    ranks.push_back(matcher_.whole_ranks(match->allocations[part]));
  }
  return ranks;
} catch (const InputError&) {
  return std::nullopt;
}

}  // namespace tutti::broker
