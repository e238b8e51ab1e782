// Finds clusters for a preemptor, then asks them one by one which of their running jobs must go.
#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "broker/engine/evictions.hpp"
#include "broker/engine/screening.hpp"
#include "broker/engine/surveyor.hpp"

namespace tutti::broker {

class Evictions::Search : public std::enable_shared_from_this<Search> {
 public:
  Search(Evictions& evictions, Tracked& job, std::function<void(std::optional<Plan>)> done)
      : evictions_(evictions),
        world_(evictions.world_),
        job_(job),
        trial_(job.trial),
        done_(std::move(done)) {}

  void begin() {
    Trial& trial = *job_.trial;
    std::erase_if(trial.clusters, [](const Cluster* cluster) { return cluster->estimates(); });
    const auto needs_a_placeholder = [&](const Need& need) {
      return !any_cluster(world_, need, [](const Cluster& cluster) { return !cluster.estimates(); });
    };
    if (std::ranges::any_of(job_.needs, needs_a_placeholder))
      return finish("it needs a placeholder, which cannot be held beforehand");
    clusters_ = trial.clusters;
    list_candidates();
    if (candidates_.empty()) return finish("no job that it may preempt runs on its clusters");
    choose_clusters(0);
  }

 private:
  struct Candidate {
    BookingKey booking;
    std::string bank;
    Size price;
    bool by_priority = false;
    int priority = 0;
    std::int64_t reach = 0;  // how many of the preemptor's clusters it is on, negated
    std::int64_t work_lost = 0;
  };

  struct Choice {
    Plan draft;
    std::vector<BookingKey> victims;
    std::pair<int, std::size_t> harm;  // their highest priority, and how many
  };

  [[nodiscard]] bool is_off() const { return trial_.expired() || !job_.is_waiting(); }

  // Ends the search, with the best choice so far if there is one.
  void finish(std::string why) {
    if (tried_ == 0) job_.preemption_note = std::move(why);
    if (!best_) return done_(std::nullopt);
    job_.preemption_note.clear();
    job_.trial->victims = std::move(best_->victims);
    done_(std::move(best_->draft));
  }

  // Goes on to a layout without one of this one's optional clusters, unless no other could do better.
  void try_elsewhere(std::string why_not_here) {
    constexpr int most_layouts = 8;
    if (tried_++ == 0) job_.preemption_note = std::move(why_not_here);
    const auto optional = std::ranges::find_if(draft_.legs, [&](const Leg& leg) {
      return std::ranges::none_of(
          job_.spec->parts, [&](const PartSpec& part) { return part.clusters == std::vector{leg.cluster}; });
    });
    const bool least_possible =
        best_ && best_->harm <= std::pair{candidates_.front().priority, std::size_t{1}};
    if (optional == draft_.legs.end() || least_possible || tried_ == most_layouts) return finish("");
    std::erase(clusters_, &world_.federation.at(optional->cluster));
    choose_clusters(0);
  }

  void list_candidates() {
    Trial& trial = *job_.trial;
    const bool reclaims = evictions_.stays_within_guarantee(job_, job_.least);
    const auto has_borrowed = [&](const Tracked& other) {
      return reclaims && other.spec->bank != job_.spec->bank &&
             covers(evictions_.surplus_of(other.spec->bank), charge_in_use(other));
    };
    for (const auto& [priority, id] : evictions_.preemptible_) {
      if (priority >= job_.priority && !reclaims) break;
      const Tracked& victim = *world_.jobs.find(id);
      if (!victim.is_live() || std::ranges::find(job_.evicted_by, id) != job_.evicted_by.end()) continue;
      if (priority >= job_.priority && !has_borrowed(victim)) continue;
      const auto reach = std::ranges::count_if(victim.plan->legs, [&](const Leg& leg) {
        return std::ranges::find(trial.clusters, leg.cluster, &Cluster::name) != trial.clusters.end();
      });
      if (reach == 0 && victim.spec->bank != job_.spec->bank && victim.plan->routes.empty()) continue;
      candidates_.push_back({victim.booking(), victim.spec->bank, charge_in_use(victim),
                             priority < job_.priority, priority, -reach, evictions_.cost_of(victim).second});
    }
    std::ranges::sort(candidates_, {}, [](const Candidate& each) {
      return std::tuple{each.priority, each.reach, each.work_lost, -format_as(each.booking.job)};
    });

    // A bank that has borrowed cannot keep it by having booked its next job on the same nodes.
    for (const auto& [rank, other] : evictions_.line_.at(Place::reserved)) {
      if (!reclaims || job_.rank.outranks(rank) || other->spec->bank == job_.spec->bank || !other->is_live())
        continue;
      if (covers(evictions_.surplus_of(other->spec->bank), Size{}))
        trial.yielding.push_back(other->booking());
    }
  }

  [[nodiscard]] std::vector<BookingKey> already_gone() const {
    std::vector<BookingKey> gone = job_.trial->yielding;
    if (job_.plan) gone.push_back(job_.booking());
    return gone;
  }

  // With a choice of clusters, it takes those where evicting the lowest priorities alone would do.
  void choose_clusters(std::size_t tried) {
    const bool bound = std::ranges::all_of(
        job_.needs, [](const Need& need) { return need.clusters.size() == 1 && !need.split; });
    SearchRequest brief = brief_for(world_, job_, clusters_);
    brief.last_start = latest_soonest(world_, job_);
    brief.longest = *job_.spec->duration;
    Errand errand{already_gone(), world_.settings.timing.patience};
    std::size_t tier_end = candidates_.size();
    if (bound && job_.spec->links.empty()) {
      brief.goal = SearchRequest::Goal::feasibility;
      brief.last_start = never;
    } else {
      tier_end =
          std::ranges::upper_bound(candidates_, candidates_[tried].priority, {}, &Candidate::priority) -
          candidates_.begin();
      for (std::size_t index = 0; index < tier_end; ++index)
        errand.replaces.push_back(candidates_[index].booking);
    }
    run_survey(world_, std::move(brief), std::move(errand),
               [self = shared_from_this(), tier_end](const WindowSearch& survey) {
                 if (self->is_off()) return;
                 if (!survey.result().placements.empty()) return self->draft(survey);
                 if (tier_end < self->candidates_.size()) return self->choose_clusters(tier_end);
                 self->finish("even then, " + reason_from(survey.result().blockers).text);
               });
  }

  // It is booked for when the victims must have gone, and keeps what they free from now until then.
  void draft(const WindowSearch& survey) {
    draft_ = draft_plan(survey.request().shape, survey.result().placements.front(), *job_.spec->duration);
    draft_.kept_from = next_second(world_.now());
    Seconds epilog{0};
    for (const Leg& leg : draft_.legs) {
      const Cluster& cluster = world_.federation.at(leg.cluster);
      draft_.kept_from = std::max(*draft_.kept_from, cluster.soonest(world_.now()));
      epilog = std::max(epilog, cluster.inventory.epilog);
    }
    draft_.start = *draft_.kept_from + evictions_.notice() + epilog;
    draft_.firm = true;
    if (draft_.end() > job_.spec->deadline.value_or(never)) return finish("it would still miss its deadline");
    reclaims_ = evictions_.stays_within_guarantee(job_, draft_.charge());
    chosen_.assign(draft_.legs.size(), {});
    ask(0);
  }

  // A second pass over the clusters spares those whom a later cluster's choice has made unnecessary.
  void ask(std::size_t turn) {
    const std::size_t legs = draft_.legs.size();
    if (turn == 2 * legs || (turn == legs && (legs == 1 || victims().size() <= 1))) return conclude();
    const Leg& leg = draft_.legs[turn % legs];
    const std::set<BookingKey> own = std::exchange(chosen_[turn % legs], {});
    const auto others = victims();

    peer::FindVictims question{.user = job_.user,
                               .demands = terms_of(job_, draft_, leg).demands,
                               .kept_from = *draft_.kept_from,
                               .start = draft_.start,
                               .replaces = already_gone()};
    question.replaces.insert(question.replaces.end(), others.begin(), others.end());
    std::map<std::string, std::int64_t> purses;
    for (const Candidate& candidate : candidates_) {
      const auto [purse, is_new] = purses.emplace(candidate.bank, std::ssize(purses));
      if (is_new) question.bank_surpluses.push_back(evictions_.surplus_of(candidate.bank));
      if (others.contains(candidate.booking)) {
        question.bank_surpluses[purse->second] +=
            {-candidate.price.nodes, -candidate.price.cores, -candidate.price.gpus};
      } else if ((candidate.by_priority || reclaims_) && (turn < legs || own.contains(candidate.booking))) {
        question.candidates.push_back({candidate.booking, candidate.priority,
                                       candidate.by_priority ? -1 : purse->second, candidate.price});
      }
    }
    std::vector<Federation::Question> questions;
    questions.push_back({&world_.federation.at(leg.cluster), std::move(question)});
    world_.federation.gather(std::move(questions), world_.settings.timing.down_after,
                             [self = shared_from_this(), turn](Federation::Answers answers) {
                               if (!self->is_off())
                                 self->hear(turn, answer_as<peer::Victims>(answers.front()));
                             });
  }

  void hear(std::size_t turn, const peer::Victims* answer) {
    const std::size_t leg = turn % draft_.legs.size();
    if (answer == nullptr || !answer->enough) {
      return try_elsewhere(
          fmt::format("cluster {} would still have no room for it", draft_.legs[leg].cluster));
    }
    // An agent picks among the candidates, and has no say over any other job.
    const std::set<BookingKey> picked(answer->victims.begin(), answer->victims.end());
    for (const Candidate& candidate : candidates_) {
      if (picked.contains(candidate.booking)) chosen_[leg].insert(candidate.booking);
    }
    ask(turn + 1);
  }

  [[nodiscard]] std::set<BookingKey> victims() const {
    std::set<BookingKey> all;
    for (const auto& some : chosen_) all.insert(some.begin(), some.end());
    return all;
  }

  // Under the bank's limits and on links.
  LimitFit fit_without(const std::set<BookingKey>& victims) {
    std::vector<BookingKey> gone = already_gone();
    gone.insert(gone.end(), victims.begin(), victims.end());
    const Waiver waiver(world_, gone);
    return check_fit(world_.claims_of(job_, draft_));
  }

  // Adds the cheapest jobs of lower priority that use whichever gauge is full, then spares any that it can.
  LimitFit make_room_on_gauges(std::set<BookingKey>& victims) {
    std::vector<BookingKey> added;
    LimitFit fit = fit_without(victims);
    while (!fit) {
      const auto next = std::ranges::find_if(candidates_, [&](const Candidate& candidate) {
        const Tracked* other = world_.jobs.find(candidate.booking);
        return candidate.by_priority && other != nullptr && !victims.contains(candidate.booking) &&
               std::ranges::find(other->claims, fit.exceeded, &LimitUse::calendar) != other->claims.end();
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

  void conclude() {
    auto chosen = victims();
    if (const LimitFit fit = make_room_on_gauges(chosen); !fit)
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

  Evictions& evictions_;
  World& world_;
  Tracked& job_;
  std::weak_ptr<Trial> trial_;
  std::function<void(std::optional<Plan>)> done_;
  std::vector<Candidate> candidates_;  // the cheapest first
  std::vector<Cluster*> clusters_;     // not yet ruled out
  int tried_ = 0;
  std::optional<Choice> best_;
  Plan draft_;
  bool reclaims_ = false;
  std::vector<std::set<BookingKey>> chosen_;  // by leg
};

void Evictions::plan(Tracked& job, std::function<void(std::optional<Plan>)> done) {
  std::make_shared<Search>(*this, job, std::move(done))->begin();
}

}  // namespace tutti::broker
