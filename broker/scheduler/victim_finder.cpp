#include "broker/scheduler/victim_finder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "broker/scheduler/planning_attempt.hpp"

namespace tutti::broker {

// One search, which lives for as long as a question of its own is waiting for an answer. It takes its
// references to the scheduler's pieces from a copy of the finder.
class VictimFinder::Search : public std::enable_shared_from_this<Search>, private VictimFinder {
 public:
  Search(const VictimFinder& owner, JobEntry& job, std::function<void(std::optional<Plan>)> done)
      : VictimFinder(owner), job_(job), attempt_(job.planning), done_(std::move(done)) {}

  void begin() {
    PlanningAttempt& attempt = *job_.planning;
    std::erase_if(attempt.clusters, [](const Cluster* cluster) { return cluster->uses_placeholders(); });
    const auto needs_a_placeholder = [&](const PartNeeds& part) {
      return !any_cluster(federation_, part,
                          [](const Cluster& cluster) { return !cluster.uses_placeholders(); });
    };
    if (std::ranges::any_of(job_.needs, needs_a_placeholder))
      return finish("it needs a placeholder, which cannot be held beforehand");

    clusters_ = attempt.clusters;
    list_candidates();
    if (candidates_.empty()) return finish("no job that it may preempt runs on its clusters");
    choose_clusters(0);
  }

 private:
  // A running job that may be preempted.
  struct Candidate {
    BookingKey booking;
    std::string bank;
    Size charge;
    bool has_lower_priority = false;  // otherwise it can only be reclaimed from
    int priority = 0;
    std::int64_t shared_clusters = 0;  // how many of the preempting job's clusters it runs on
    std::int64_t work_lost = 0;
  };

  // A placement that would work, with its victims.
  struct Choice {
    Plan draft;
    std::vector<BookingKey> victims;
    std::pair<int, std::size_t> harm;  // the highest priority among the victims, and their number
  };

  [[nodiscard]] bool is_cancelled() const { return attempt_.expired() || !job_.is_pending(); }

  // Ends the search, with the best choice so far if there is one.
  // Users are told why the first placement failed.
  void finish(std::string why) {
    if (placements_tried_ == 0) job_.why_preemption_failed = std::move(why);
    if (!best_) return done_(std::nullopt);
    job_.why_preemption_failed.clear();
    job_.planning->victims = std::move(best_->victims);
    done_(std::move(best_->draft));
  }

  // Goes on to a placement that avoids one of this placement's clusters, if the job has a choice and another
  // placement could do less harm.
  void try_elsewhere(std::string why_not_here) {
    constexpr int most_placements = 8;
    if (placements_tried_++ == 0) job_.why_preemption_failed = std::move(why_not_here);
    const auto avoidable = std::ranges::find_if(draft_.bookings, [&](const ClusterBooking& booking) {
      return std::ranges::none_of(job_.spec->parts, [&](const PartSpec& part) {
        return part.clusters == std::vector{booking.cluster};
      });
    });
    const bool least_possible =
        best_ && best_->harm <= std::pair{candidates_.front().priority, std::size_t{1}};
    if (avoidable == draft_.bookings.end() || least_possible || placements_tried_ == most_placements)
      return finish("");
    std::erase(clusters_, &federation_.at(avoidable->cluster));
    choose_clusters(0);
  }

  void list_candidates() {
    PlanningAttempt& attempt = *job_.planning;
    const bool reclaims = preemptor_.may_reclaim(job_, job_.least);
    const auto has_borrowed = [&](const Job& other) {
      return reclaims && preemptor_.may_reclaim_from(job_, other.spec->bank, other.plan()->charge_in_use());
    };

    for (const auto& [priority, id] : preemptor_.preemptible()) {
      if (priority >= job_.priority && !reclaims) break;
      const Job& other = *jobs_.find(id);
      if (!other.is_booked() || std::ranges::find(job_.preempted_by, id) != job_.preempted_by.end()) continue;
      if (priority >= job_.priority && !has_borrowed(other)) continue;
      const Plan& plan = *other.plan();
      const auto shared = std::ranges::count_if(plan.bookings, [&](const ClusterBooking& booking) {
        return std::ranges::find(attempt.clusters, booking.cluster, &Cluster::name) != attempt.clusters.end();
      });
      // A job on other clusters can still be in the way under the same bank's limit, or on a link.
      if (shared == 0 && other.spec->bank != job_.spec->bank && plan.routes.empty()) continue;
      candidates_.push_back({other.booking_key(), other.spec->bank, plan.charge_in_use(),
                             priority < job_.priority, priority, shared, preemptor_.work_lost(other)});
    }
    std::ranges::sort(candidates_, {}, [](const Candidate& each) {
      return std::tuple{each.priority, -each.shared_clusters, each.work_lost, -format_as(each.booking.job)};
    });

    // A bank that uses at least its guarantee also loses its reservations. Otherwise it could keep the nodes
    // by having reserved them for its next job.
    if (!reclaims) return;
    for (const Pool pool : pools) {
      for (const JobEntry& other : queue_.read(QueueList::reserved, pool)) {
        if (other.is_booked() && !job_.rank.may_displace(other.rank) &&
            preemptor_.may_reclaim_from(job_, other.spec->bank))
          attempt.displaceable.push_back(other.booking_key());
      }
    }
  }

  // The bookings that the job can replace without preempting anybody.
  [[nodiscard]] std::vector<BookingKey> replaceable() const {
    std::vector<BookingKey> bookings = job_.planning->displaceable;
    if (job_.is_booked()) bookings.push_back(job_.booking_key());
    return bookings;
  }

  // A job with a choice of clusters takes those where preempting only the lowest priority would make room. If
  // there are none, the next priority is added, and so on. The first `tried` candidates were not enough.
  void choose_clusters(std::size_t tried) {
    const bool has_no_choice = std::ranges::all_of(
        job_.needs, [](const PartNeeds& part) { return part.clusters.size() == 1 && !part.split; });
    SearchRequest request = finder_.request_for(job_, clusters_);
    request.last_start = immediate_start(federation_, job_, job_.needs, clock_.now());
    request.longest = *job_.spec->duration;
    WindowFinder::Options options{replaceable()};

    std::size_t included = candidates_.size();
    if (has_no_choice && job_.spec->links.empty()) {
      request.goal = SearchRequest::Goal::feasibility;
      request.last_start = never;
    } else {
      included =
          std::ranges::upper_bound(candidates_, candidates_[tried].priority, {}, &Candidate::priority) -
          candidates_.begin();
      for (std::size_t index = 0; index < included; ++index)
        options.as_if_gone.push_back(candidates_[index].booking);
    }

    finder_.search(std::move(request), std::move(options),
                   [self = shared_from_this(), included](const WindowSearch& search) {
                     if (self->is_cancelled()) return;
                     if (!search.result().placements.empty()) return self->make_draft(search);
                     if (included < self->candidates_.size()) return self->choose_clusters(included);
                     self->finish("even then, " + reason_from(search.result().blockers).text);
                   });
  }

  // The job is booked for when its victims must have gone, and keeps whatever they free from now until then.
  void make_draft(const WindowSearch& search) {
    const Instant now = clock_.now();
    draft_ = draft_plan(search.request().shape, search.result().placements.front(), *job_.spec->duration);
    draft_.kind = Plan::Kind::preempting;
    draft_.kept_from = next_second(now);
    Seconds epilog{0};
    for (const ClusterBooking& booking : draft_.bookings) {
      const Cluster& cluster = federation_.at(booking.cluster);
      draft_.kept_from = std::max(*draft_.kept_from, cluster.earliest_start(now));
      epilog = std::max(epilog, cluster.inventory.epilog);
    }
    draft_.start = *draft_.kept_from + preemptor_.notice() + epilog;
    if (draft_.end() > job_.spec->deadline.value_or(never)) return finish("it would still miss its deadline");

    reclaims_ = preemptor_.may_reclaim(job_, draft_.charge());
    chosen_.assign(draft_.bookings.size(), {});
    ask(0);
  }

  // Asks one cluster for its victims, given those that the others have chosen. The clusters are asked twice
  // over: a victim that a later cluster chose may also run on an earlier one,
  // which can then spare some of its own.
  void ask(std::size_t turn) {
    const std::size_t clusters = draft_.bookings.size();
    if (turn == 2 * clusters || (turn == clusters && (clusters == 1 || victims().size() <= 1)))
      return conclude();

    const ClusterBooking& booking = draft_.bookings[turn % clusters];
    const std::set<BookingKey> own = std::exchange(chosen_[turn % clusters], {});
    const auto others = victims();
    peer::FindVictims question{.user = job_.user,
                               .demands = booking_request(job_, draft_, booking).demands,
                               .kept_from = *draft_.kept_from,
                               .start = draft_.start,
                               .replaces = replaceable()};
    question.replaces.insert(question.replaces.end(), others.begin(), others.end());

    std::map<std::string, std::int64_t> bank_indexes;
    for (const Candidate& candidate : candidates_) {
      const auto [bank, is_new] = bank_indexes.emplace(candidate.bank, std::ssize(bank_indexes));
      if (is_new) question.bank_surpluses.push_back(preemptor_.surplus_of(candidate.bank));
      const Size& charge = candidate.charge;
      if (others.contains(candidate.booking)) {
        question.bank_surpluses[bank->second] += {-charge.nodes, -charge.cores, -charge.gpus};
      } else if ((candidate.has_lower_priority || reclaims_) &&
                 (turn < clusters || own.contains(candidate.booking))) {
        question.candidates.push_back({candidate.booking, candidate.priority,
                                       candidate.has_lower_priority ? -1 : bank->second, charge});
      }
    }

    std::vector<Federation::AddressedMessage> questions;
    questions.push_back({&federation_.at(booking.cluster), std::move(question)});
    federation_.ask(std::move(questions), timing_.down_after,
                    [self = shared_from_this(), turn](Federation::Answers answers) {
                      if (!self->is_cancelled())
                        self->take_answer(turn, answer_as<peer::Victims>(answers.front()));
                    });
  }

  void take_answer(std::size_t turn, const peer::Victims* answer) {
    const std::size_t index = turn % draft_.bookings.size();
    if (answer == nullptr || !answer->enough)
      return try_elsewhere(
          fmt::format("cluster {} would still have no room for it", draft_.bookings[index].cluster));

    // An agent picks among the candidates, and has no say over any other job.
    const std::set<BookingKey> picked(answer->victims.begin(), answer->victims.end());
    for (const Candidate& candidate : candidates_) {
      if (picked.contains(candidate.booking)) chosen_[index].insert(candidate.booking);
    }
    ask(turn + 1);
  }

  [[nodiscard]] std::set<BookingKey> victims() const {
    std::set<BookingKey> all;
    for (const auto& some : chosen_) all.insert(some.begin(), some.end());
    return all;
  }

  // Whether the draft fits under its bank's limits and on links, once these victims are gone.
  LimitFit fit_without(const std::set<BookingKey>& victims) {
    std::vector<BookingKey> gone = replaceable();
    gone.insert(gone.end(), victims.begin(), victims.end());
    const ScopedRefund refunded(jobs_, gone);
    return check_fit(quotas_.uses_of(job_, draft_));
  }

  // For as long as a limit or a link is exceeded, adds the cheapest job of lower priority that uses it. Then
  // takes out again, the dearest first, any of those that turn out not to be needed.
  LimitFit make_room_under_limits(std::set<BookingKey>& victims) {
    std::vector<BookingKey> added;
    LimitFit fit = fit_without(victims);
    while (!fit) {
      const auto next = std::ranges::find_if(candidates_, [&](const Candidate& candidate) {
        const JobEntry* other = jobs_.find(candidate.booking);
        return candidate.has_lower_priority && other != nullptr && !victims.contains(candidate.booking) &&
               std::ranges::find(other->limit_uses, fit.exceeded, &LimitUse::calendar) !=
                   other->limit_uses.end();
      });
      if (next == candidates_.end()) return fit;
      victims.insert(added.emplace_back(next->booking));
      fit = fit_without(victims);
    }

    std::ranges::reverse(added);
    for (const BookingKey dearest : added) {
      victims.erase(dearest);
      if (!fit_without(victims)) victims.insert(dearest);
    }
    return fit;
  }

  // Every cluster of this placement has answered.
  void conclude() {
    auto chosen = victims();
    if (const LimitFit fit = make_room_under_limits(chosen); !fit)
      return try_elsewhere("other jobs would still use up " + fit.exceeded->name);
    if (chosen.empty()) {
      best_.reset();
      return finish("no running job is in its way");
    }

    Choice choice{draft_, {chosen.begin(), chosen.end()}, {0, chosen.size()}};
    for (const Candidate& candidate : candidates_) {
      if (chosen.contains(candidate.booking)) choice.harm.first = candidate.priority;
    }
    if (!best_ || choice.harm < best_->harm) best_ = std::move(choice);
    try_elsewhere("");
  }

  JobEntry& job_;
  std::weak_ptr<PlanningAttempt> attempt_;
  std::function<void(std::optional<Plan>)> done_;

  std::vector<Candidate> candidates_;     // the one that it costs least to stop comes first
  std::vector<const Cluster*> clusters_;  // those that have not been ruled out
  int placements_tried_ = 0;
  std::optional<Choice> best_;

  // The placement that is being tried.
  Plan draft_;
  bool reclaims_ = false;
  std::vector<std::set<BookingKey>> chosen_;  // the victims that each of its clusters chose
};

void VictimFinder::find(JobEntry& job, std::function<void(std::optional<Plan>)> done) const {
  std::make_shared<Search>(*this, job, std::move(done))->begin();
}

}  // namespace tutti::broker
