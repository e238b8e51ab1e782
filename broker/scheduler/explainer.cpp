#include "broker/scheduler/explainer.hpp"

#include <algorithm>
#include <utility>

namespace tutti::broker {
namespace {

constexpr int explained_a_list = 500;  // the jobs behind those show the prefilter's rougher reason
constexpr std::size_t most_under_way = 4;

// Work is followed by a rest that is this many times as long, except that rest can be saved up for a while.
constexpr int rest_ratio = 10;
constexpr Seconds most_rest_saved{2};

// While jobs are being planned, the explainer takes a turn only this often.
constexpr Seconds turn_while_planning{1};
// An explanation that only the passing of time has disproved is renewed no sooner than this.
constexpr Seconds shortest_life{10};

}  // namespace

void Explainer::run() {
  if (std::exchange(seen_, queue_.generation()) != queue_.generation()) look_again();
  if (clock_.now() < next_wake()) return;
  last_turn_ = clock_.now();
  if (wanted_.empty()) list_wanted();
  for (; !wanted_.empty() && under_way_.size() < most_under_way && clock_.now() >= rested_at_;
       wanted_.pop_front()) {
    const JobEntry* job = jobs_.find(wanted_.front());
    if (job != nullptr && needs_explaining(*job)) explain(*job);
  }
}

Instant Explainer::next_wake() const {
  if (!settings_.explains || under_way_.size() >= most_under_way) return never;
  return std::max(next_turn(), wanted_.empty() ? next_look_ : Instant{});
}

Instant Explainer::next_turn() const {
  return attempts_.any_under_way() ? std::max(rested_at_, last_turn_ + turn_while_planning) : rested_at_;
}

void Explainer::rest_after(Millis work) {
  rested_at_ = std::max(rested_at_, clock_.now() - most_rest_saved) + rest_ratio * work;
}

void Explainer::list_wanted() {
  constexpr int jobs_a_millisecond = 200;
  int looked_at = 0;
  for (const Pool pool : pools) {
    for (const QueueList list : {QueueList::reserved, QueueList::blocked, QueueList::backlog}) {
      int left = explained_a_list;
      for (const JobEntry& job : queue_.read(list, pool)) {
        if (left-- == 0) break;
        ++looked_at;
        if (needs_explaining(job)) wanted_.push_back(job.id);
      }
    }
  }
  rest_after(Millis{looked_at / jobs_a_millisecond});
  next_look_ = looked_at > 0 ? clock_.now() + shortest_life : Instant{never};
}

bool Explainer::needs_explaining(const JobEntry& job) const {
  const bool waits_for_room =
      job.list == QueueList::reserved || job.list == QueueList::blocked || job.list == QueueList::backlog;
  if (!waits_for_room || job.is_booked_for_its_not_before() || job.planning || job.exhausted_attempts > 0 ||
      !job.is_accepted() || under_way_.contains(job.id))
    return false;

  if (const Explanation* given = job.explanation.get()) {
    // Only planning knows why placeholders are not submitted yet.
    if (given->reason.code == ReasonCode::placeholders && reasons_.is_explanation_fresh(job)) return false;
    if (given->detailed && given->plan == job.plan_number() && !queue_.freed_since(job, given->as_of) &&
        (clock_.now() < given->given_at + shortest_life || reasons_.is_explanation_fresh(job)))
      return false;
  }
  return !reasons_.absent_clusters(job);
}

void Explainer::explain(const JobEntry& job) {
  const Instant now = clock_.now();
  const auto clusters = clusters_to_ask(federation_, job.needs, now);
  if (std::ranges::any_of(clusters, [&](const Cluster* cluster) { return cluster->is_lagging(now); })) return;
  Millis round_trip{0};
  for (const Cluster* cluster : clusters) round_trip = std::max(round_trip, cluster->round_trip);

  SearchRequest request = finder_.request_for(job, clusters);
  request.explain = true;
  WindowFinder::Options options{preemptor_.displaceable_by(job)};
  if (job.is_booked()) options.as_if_gone.push_back(job.booking_key());

  const Question question{job.id, job.spec, job.plan_number(), queue_.generation(), now, round_trip};
  under_way_.insert(job.id);
  finder_.search(std::move(request), std::move(options),
                 [this, question](const WindowSearch& search) { take_answer(question, search.result()); });
}

void Explainer::take_answer(const Question& question, const SearchResult& result) {
  under_way_.erase(question.job);
  const Millis elapsed = clock_.now() - question.asked_at;
  rest_after(std::max(Millis{1}, result.exhausted ? elapsed : elapsed - question.round_trip));

  JobEntry* job = jobs_.find(question.job);
  if (job == nullptr || !job->is_pending()) return;
  const bool is_outdated = job->spec != question.spec || job->plan_number() != question.plan ||
                           (job->explanation && job->explanation->given_at > question.asked_at);
  if (!is_outdated) {
    // A search that was cut short says less than an earlier one that still holds.
    if (!reasons_.is_explanation_fresh(*job)) job->explanation = std::make_unique<Explanation>();
    Explanation& explanation = *job->explanation;
    if (!result.blockers.empty() && result.unanswered.empty() && !result.exhausted)
      explanation.take_blockers_from(result);
    explanation.detailed = true;
    explanation.as_of = question.as_of;
    explanation.given_at = question.asked_at;
    explanation.plan = question.plan;
  }
  // A look at the queue passes over the jobs that are being explained.
  if (needs_explaining(*job)) look_again();
}

}  // namespace tutti::broker
