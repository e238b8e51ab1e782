#include "broker/engine/waiting_line.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace tutti::broker {
namespace {

template <class Predicate>
bool may_use_any(const Tracked& job, Predicate matches) {
  return std::ranges::any_of(job.needs, [&](const Need& need) {
    return need.clusters.empty() || std::ranges::any_of(need.clusters, matches);
  });
}

// Its site may have let its job in. Cancelling that would free no node before the epilog has run.
bool is_too_late_to_displace(World& world, const Tracked& job) {
  return std::ranges::any_of(job.plan->legs, [&](const Leg& leg) {
    const Cluster& cluster = world.federation.at(leg.cluster);
    return cluster.inventory.epilog > Seconds{0} && job.plan->start <= cluster.soonest(world.now());
  });
}

}  // namespace

Tracked* WaitingLine::head() const {
  const Jobs& backlog = at(Place::backlog);
  const Jobs& reserved = at(Place::reserved);
  if (backlog.empty()) return reserved.empty() ? nullptr : reserved.begin()->second;
  return reserved.empty() || backlog.begin()->first < reserved.begin()->first ? backlog.begin()->second
                                                                              : reserved.begin()->second;
}

void WaitingLine::file(Tracked& job, Place place) {
  if (job.place == place) return;
  places_[static_cast<std::size_t>(job.place)].erase(job.rank);
  job.place = place;
  if (place != Place::none) places_[static_cast<std::size_t>(place)].emplace(job.rank, &job);
}

void WaitingLine::look_again(Tracked& job) {
  if (job.place == Place::parked || job.place == Place::watching) file(job, Place::backlog);
  job.looked_at = job.surveyed_at = job.preemption_tried_at = 0;
  summon(job);
}

void WaitingLine::wake_due() {
  while (const auto id = looks_.pop_due(world_.now())) {
    Tracked* job = world_.jobs.find(*id);
    if (job == nullptr || !job->is_waiting()) continue;
    world_.journal.touch(*job);
    look_again(*job);
  }
}

void WaitingLine::unpark(const Cluster* concerning) {
  unplaceable_.clear();
  for (auto next = at(Place::parked).begin(); next != at(Place::parked).end();) {
    Tracked& job = *next++->second;
    const auto is_it = [&](const Cluster* cluster) { return cluster == concerning; };
    if (concerning == nullptr || may_use_any(job, is_it)) look_again(job);
  }
}

void WaitingLine::rerank(Tracked& job) {
  const auto standing = standings_.find(job.spec->bank);
  const Rank rank{-job.priority, standing == standings_.end() ? 0 : standing->second, job.id};
  if (rank == job.rank) return;
  const Place place = job.place;
  const bool summoned = agenda_.erase(job.rank) > 0;
  file(job, Place::none);
  job.rank = rank;
  file(job, place);
  if (summoned) summon(job);
}

bool WaitingLine::set_standings(std::map<std::string, int> standings) {
  if (standings == standings_) return false;
  standings_ = std::move(standings);
  for (const auto& [id, job] : world_.jobs.unfinished()) rerank(*job);
  return true;
}

void WaitingLine::note_gain(Cluster* cluster) {
  (cluster != nullptr ? cluster->gained_at : gained_anywhere_at_) = ++epoch_;
  too_long_.clear();
}

void WaitingLine::note_refund() {
  refunded_at_ = ++epoch_;
  too_long_.clear();
}

bool WaitingLine::has_gained_since(const Tracked& job, Epoch epoch) const {
  if (epoch == epoch_) return false;
  return gained_anywhere_at_ > epoch ||
         may_use_any(job, [&](const Cluster* cluster) { return cluster->gained_at > epoch; }) ||
         (refunded_at_ > epoch && (!job.spec->links.empty() || !world_.budget_of(job).entries.empty()));
}

void WaitingLine::note_no_room(const Tracked& job) {
  if (job.plan || job.spec->deadline || job.spec->not_before || job.looked_at != epoch_) return;
  Seconds& shortest = too_long_.try_emplace(job.signature, forever).first->second;
  shortest = std::min(shortest, *job.spec->duration);
}

bool WaitingLine::is_known_to_lack_room(const Tracked& job) const {
  const auto shortest = too_long_.find(job.signature);
  return !job.plan && shortest != too_long_.end() && *job.spec->duration >= shortest->second;
}

void WaitingLine::note_parked(const Tracked& job) {
  constexpr std::size_t most_remembered = 10'000;
  if (unplaceable_.size() >= most_remembered) unplaceable_.clear();
  if (!job.spec->not_before) unplaceable_[job.signature] = {*job.spec->duration, job.reason};
}

const Reason* WaitingLine::known_reason_to_park(const Tracked& job) const {
  const auto known = unplaceable_.find(job.signature);
  const bool applies = known != unplaceable_.end() && *job.spec->duration >= known->second.first &&
                       job.vetted && !job.plan && !job.spec->start && !job.spec->deadline;
  return applies ? &known->second.second : nullptr;
}

std::int64_t WaitingLine::depth() const {
  switch (world_.policy().queue_policy) {
    case QueuePolicy::fcfs:
      return 0;
    case QueuePolicy::easy:
      return 1;
    case QueuePolicy::hybrid:
      return world_.policy().reservation_depth;
    case QueuePolicy::conservative:
      break;
  }
  return std::numeric_limits<std::int64_t>::max();
}

bool WaitingLine::outranks_a_reservation(const Tracked& job) const {
  const Jobs& reserved = at(Place::reserved);
  return !job.spec->start && !reserved.empty() && job.rank.outranks(reserved.rbegin()->first);
}

std::vector<BookingKey> WaitingLine::yielding_to(const Tracked& job) const {
  std::vector<BookingKey> yielding;
  const Jobs& reserved = at(Place::reserved);
  for (auto last = reserved.rbegin();
       !job.spec->start && last != reserved.rend() && job.rank.outranks(last->first); ++last) {
    const Tracked& other = *last->second;
    if (other.is_live() && !is_too_late_to_displace(world_, other)) yielding.push_back(other.booking());
  }
  return yielding;
}

}  // namespace tutti::broker
