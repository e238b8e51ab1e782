#include "broker/placement/window_search.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace tutti::broker {
namespace {

// After this many rounds of questions, a search stops trying new combinations of parts on one cluster.
constexpr int rounds_combining_parts = 12;
// After this many it gives up.
constexpr int most_rounds = 96;
constexpr std::size_t most_windows = 10'000;
// A search also gives up once it has taken this much of the broker, or has exhausted agents this often.
constexpr std::int64_t most_steps_a_search = 20 * steps_at_a_stretch;
constexpr int most_exhausted_answers = 3;

std::size_t count_shares(const Placement& placement) {
  return std::ranges::count_if(placement.parts, [](const PlacedPart& placed) { return placed.nodes > 0; });
}

bool has_lasting_limit(const std::vector<Cause>& causes) {
  return std::ranges::any_of(causes, [](const Cause& cause) {
    const auto* over = std::get_if<cause::OverLimit>(&cause);
    return over != nullptr && over->permanent;
  });
}

}  // namespace

WindowSearch::WindowSearch(SearchRequest request)
    : request_(std::move(request)),
      duration_(*request_.shape.spec->duration),
      cache_(request_),
      total_budget_(most_steps_a_search),
      start_(request_.from) {
  for (const PartSpec& part : request_.shape.spec->parts) splits_ |= part.split.has_value();
}

void WindowSearch::spend(WorkBudget& budget, std::int64_t steps) {
  budget.spend(steps);
  total_budget_.spend(steps);
}

bool WindowSearch::is_out_of_budget() const {
  return total_budget_.is_spent() || exhausted_answers_ >= most_exhausted_answers;
}

// Building and encoding a question costs about a step for each four bytes.
std::vector<ClusterQuestions> WindowSearch::take_questions(WorkBudget& budget) {
  auto all = cache_.take_questions(start_);
  for (const ClusterQuestions& cluster : all)
    spend(budget, static_cast<std::int64_t>(estimated_bytes(cluster.questions) / 4));
  return all;
}

std::vector<ClusterQuestions> WindowSearch::advance(WorkBudget& budget) {
  // A round that asked no agent took no time, and is bounded by the search's budget alone.
  const bool was_all_predicted = !std::exchange(has_asked_an_agent_, false) && result_.predicted;
  if (!std::exchange(paused_, false) && !was_all_predicted) ++rounds_;
  if (!total_budget_.is_spent()) {
    if (auto questions = take_questions(budget); !questions.empty()) return questions;
  }

  const Time last_start = std::min(request_.last_start, after(request_.deadline, -duration_));
  for (; start_ <= last_start && start_ < never; start_ = next_start()) {
    const StartOutcome outcome = search_at_start(budget);
    paused_ = outcome == StartOutcome::paused;
    if (paused_) return {};
    if (outcome == StartOutcome::needs_probes) {
      cache_.mark_expired_for_probe(start_);
      if (rounds_ <= most_rounds && !is_out_of_budget()) return take_questions(budget);
    }
    if (best_) result_.placements.push_back(*std::exchange(best_, std::nullopt));
    has_fewest_shares_ = false;

    const auto& found = result_.placements;
    const bool gave_up =
        total_budget_.is_spent() || (outcome == StartOutcome::needs_probes && is_out_of_budget());
    const bool cut_short = gave_up || rounds_ > most_rounds || found.size() >= most_windows;
    result_.exhausted |= gave_up;
    if (cut_short) result_.exact = false;
    if (cut_short || request_.goal == SearchRequest::Goal::feasibility) break;
    if (!found.empty() &&
        (request_.goal != SearchRequest::Goal::all || found.back().window.end >= request_.deadline))
      break;
  }
  conclude();
  return {};
}

void WindowSearch::record_prediction(std::size_t cluster, std::vector<peer::Answer> answers) {
  result_.predicted = true;
  cache_.record_answers(cluster, std::move(answers));
}

void WindowSearch::record_answers(std::size_t cluster, std::optional<std::vector<peer::Answer>> answers) {
  has_asked_an_agent_ = true;
  if (!answers) result_.unanswered.push_back(request_.clusters[cluster].name);
  if (answers && std::ranges::any_of(*answers, &peer::Answer::exhausted)) {
    ++exhausted_answers_;
    result_.exhausted = true;
    result_.exact = false;
  }
  cache_.record_answers(cluster, std::move(answers));
}

// Finds any placement at `start_`, then one whose split parts have fewer shares, then one with a longer
// window, until there is no better.
WindowSearch::StartOutcome WindowSearch::search_at_start(WorkBudget& budget) {
  while (const auto target = next_target()) {
    if (total_budget_.is_spent()) break;
    if (budget.is_spent()) return StartOutcome::paused;
    PlacementResult outcome = PlacementSearch::search(request_, cache_, *target);
    // Finding the next start looks at every group.
    spend(budget, outcome.steps + 3 * std::ssize(cache_.groups()));
    result_.exhausted |= outcome.exhausted;
    if (!outcome.groups_to_probe.empty()) {
      for (PartGroup* group : outcome.groups_to_probe) cache_.mark_for_probe(group);
      return StartOutcome::needs_probes;
    }
    if (outcome.placement) {
      best_ = std::move(outcome.placement);
      continue;
    }
    result_.exact &= outcome.exact;
    if (best_ && splits_ && !std::exchange(has_fewest_shares_, true)) continue;
    if (!best_ && result_.placements.empty()) {
      if (start_ == request_.from) first_causes_ = outcome.causes;
      // After the last granted reservation no cluster has room, which must not hide a limit.
      if (!has_lasting_limit(last_causes_) || has_lasting_limit(outcome.causes))
        last_causes_ = std::move(outcome.causes);
    }
    break;
  }
  return StartOutcome::decided;
}

std::optional<PlacementTarget> WindowSearch::next_target() const {
  const Time furthest = std::min(
      request_.deadline, request_.goal == SearchRequest::Goal::all ? never : start_ + request_.longest);
  PlacementTarget target{.start = start_,
                         .end = start_ + duration_,
                         .most_shares = std::numeric_limits<std::size_t>::max(),
                         .may_combine_unprobed = rounds_ <= rounds_combining_parts};
  if (!result_.placements.empty())
    target.end = std::max(target.end, result_.placements.back().window.end + Seconds{1});
  if (best_) {
    if (request_.goal == SearchRequest::Goal::feasibility) return std::nullopt;
    target.most_shares = count_shares(*best_);
    if (splits_ && !has_fewest_shares_) {
      --target.most_shares;
    } else if (best_->window.end >= furthest) {
      return std::nullopt;
    } else {
      target.end = best_->window.end + Seconds{1};
    }
  }
  target.horizon = Interval{target.end, std::max(furthest, target.end)}.length();
  return target;
}

// A job can begin to fit only at a start where a cluster's window opens, or where the use of a limit or a
// link decreases just as one of its parts would need it.
Time WindowSearch::next_start() const {
  const JobSpec& spec = *request_.shape.spec;
  if (!cache_.parts_without_cluster().empty()) return never;
  Time next = cache_.next_change(start_);
  if (request_.limits->entries.empty() && spec.links.empty()) return next;

  const auto consider_offset = [&](Seconds offset) {
    Time decrease = request_.limits->next_decrease(start_ + offset);
    if (!spec.links.empty())
      decrease = std::min(decrease, request_.quotas->network().next_decrease(start_ + offset));
    if (decrease < never) next = std::min(next, decrease - offset);
  };
  consider_offset(Seconds{0});
  for (const PartSpec& part : spec.parts) {
    if (part.offset > Seconds{0}) consider_offset(part.offset);
    if (part.duration) consider_offset(part.offset + *part.duration);
  }
  return next;
}

void WindowSearch::add_blocker(const Cause& cause, Time start) {
  const auto* over = std::get_if<cause::OverLimit>(&cause);
  result_.over_limit_alone |=
      result_.blockers.empty() && start == never && over != nullptr && over->permanent;
  result_.blockers.push_back(to_blocker(cause, request_, start));
  const auto* no_room = std::get_if<cause::NoRoom>(&cause);
  if (no_room == nullptr) return;
  if (const auto& obstacle = no_room->group->answer->obstacle; obstacle && obstacle->job)
    result_.in_the_way.push_back(*obstacle->job);
}

void WindowSearch::conclude() {
  const Time start = result_.placements.empty() ? never : result_.placements.front().window.start;
  // When nothing fits, the causes at the last start are those that matter, because the first start may also
  // have failed for temporary reasons.
  std::vector<Cause> causes = last_causes_;
  if (start < never) causes.insert(causes.end(), first_causes_.begin(), first_causes_.end());

  for (auto cause = causes.begin(); cause != causes.end(); ++cause) {
    if (std::find(causes.begin(), cause, *cause) == cause) add_blocker(*cause, start);
  }
  if (result_.exhausted && start == never) {
    result_.over_limit_alone = false;
    const auto own = std::ranges::find(result_.blockers, OpenEnum{ReasonCode::too_costly}, &Blocker::code);
    if (own != result_.blockers.end()) {
      std::iter_swap(result_.blockers.begin(), own);
    } else {
      result_.blockers.insert(result_.blockers.begin(),
                              {.code = ReasonCode::too_costly,
                               .detail = "the search for its place ran out of its budget; use fewer parts, "
                                         "offsets or links, or name each part's cluster"});
    }
  }

  if (request_.goal == SearchRequest::Goal::feasibility && start == never && !result_.exhausted &&
      !result_.exact && !cache_.is_exhaustive()) {
    result_.blockers.insert(
        result_.blockers.begin() + (result_.blockers.empty() ? 0 : 1),
        {.code = ReasonCode::too_costly,
         .detail = "not every way to place so many parts was tried; name each part's cluster"});
  }

  // A split is divided to last the job's duration, and another division might last longer.
  if (splits_ && request_.goal == SearchRequest::Goal::all && start < never &&
      result_.placements.front().window.end < request_.deadline) {
    result_.exact = false;
  }
  for (const PartGroup& group : cache_.groups()) {
    if (!group.answer) continue;
    result_.exact &= group.answer->page.exact;
    for (const Charge& charge : group.answer->charges) result_.nodes_differ |= charge.least != charge.most;
    const auto& obstacle = group.answer->obstacle;
    const auto& page = group.answer->page;
    // Windows that stop short, as they do at a site's lead-time, reach further as time passes.
    result_.freed_resources_may_help |=
        page.windows.empty() ? obstacle && !obstacle->permanent && obstacle->code != ReasonCode::drained &&
                                   obstacle->code != ReasonCode::cluster_down
                             : page.known_until == never && page.windows.back().end < never;
    if (obstacle && obstacle->ask_again) {
      result_.ask_again = std::min(result_.ask_again.value_or(never), *obstacle->ask_again);
    }
  }
}

std::optional<std::vector<const PartGroup*>> WindowSearch::groups_of_part_alone(std::size_t part) const {
  const PartSpec& wanted = request_.shape.spec->parts[part];
  if (wanted.split || length_of(wanted, duration_) != duration_) return std::nullopt;
  std::vector<const PartGroup*> groups;
  if (const auto flexible = std::ranges::find(cache_.flexible_parts(), part, &FlexiblePart::part);
      flexible != cache_.flexible_parts().end()) {
    groups.assign(flexible->options.begin(), flexible->options.end());
  }
  for (const PartGroup* root : cache_.roots()) {
    if (std::ranges::find(root->members, part, &GroupMember::part) != root->members.end())
      groups.push_back(root);
  }
  const auto tells_all = [&](const PartGroup* group) {
    return group->members.size() == 1 && group->answer && group->answer->page.known_until == never &&
           group->asked_from <= std::max(request_.from, request_.clusters[group->cluster].soonest);
  };
  if (!std::ranges::all_of(groups, tells_all)) return std::nullopt;
  return groups;
}

}  // namespace tutti::broker
