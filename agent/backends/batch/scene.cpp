#include "agent/backends/batch/scene.hpp"

#include <algorithm>

#include "core/match/constraint.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/idset.hpp"

namespace tutti::agent {
namespace {

using LoadKind = Survey::Load::Kind;

// For a job to leave and its reservation to be deleted, even with no epilog.
constexpr Seconds shortest_turnaround{15};

bool touches(const std::string& idset, const Ranks& ranks) {
  return std::ranges::any_of(parse_id_ranges(idset), [&ranks](IdRange range) {
    const auto next = std::ranges::lower_bound(ranks, range.first);
    return next != ranks.end() && *next <= range.last;
  });
}

}  // namespace

void SiteSnapshot::update(Survey survey, const Wishes& wishes, Time now) {
  if (Time& expiry = survey.cluster.lifetime.end; expiry < never)
    expiry -= settings_.reserve ? settings_.overhead.late() : settings_.limit_overhead();
  if (!graph_ || survey.cluster != survey_.cluster)
    graph_ = std::make_shared<const ResourceGraph>(survey.cluster);
  survey_ = std::move(survey);
  new_reservations_.clear();
  now_ = now;
  for (const EpilogSample sample : survey_.epilogs) epilogs_.observe(sample);
  wanted_.clear();
  for (const auto& [key, wish] : wishes) {
    if (!std::ranges::all_of(wish.parts, &DesiredBooking::Part::over)) wanted_.insert(key);
  }
  jobs_.clear();
  for (const NativeJob& job : survey_.jobs) jobs_.emplace(job.part, &job);
  weigh_load(wishes);
}

// The ledger accounts for the jobs in its own reservations, but only until their parts are over.
void SiteSnapshot::weigh_load(const Wishes& wishes) {
  std::map<std::string, bool> is_wanted;
  for (const NativeJob& job : survey_.jobs) {
    if (settings_.reserve) is_wanted[job.id] = wants(wishes, job.part);
  }
  load_.clear();
  for (Survey::Load entry : survey_.load) {
    const auto own = is_wanted.find(entry.job);
    if (own != is_wanted.end() && (own->second || entry.kind == LoadKind::planned)) continue;
    if (entry.kind == LoadKind::planned && !settings_.respect_plans) continue;
    if (own != is_wanted.end() && entry.kind == LoadKind::taken) {
      const Time end = admission_ends_reservation_ ? entry.load.interval.end : now_ + Seconds{1};
      entry = {{entry.load.ranks, {entry.load.interval.start, end}}, LoadKind::completing, entry.job, now_};
    }
    entry.load.cleanup = cleanup_after(entry);
    load_.push_back(std::move(entry));
  }
}

Seconds SiteSnapshot::cleanup_after(const Survey::Load& entry) const {
  if (entry.kind == LoadKind::taken || entry.kind == LoadKind::planned)
    return std::min(entry.load.cleanup + epilog(), forever);
  if (entry.kind != LoadKind::completing) return Seconds{0};
  // One that is overdue is taken to need as long again.
  const Time due = entry.epilog_from + epilog();
  return std::max(std::max(due, now_ + (now_ - due)) - entry.load.interval.end, Seconds{0});
}

Seconds SiteSnapshot::epilog() const {
  return settings_.epilog_time.value_or(survey_.has_epilog ? epilogs_.allowance() : Seconds{0});
}

SiteView SiteSnapshot::view() const {
  SiteView view{graph_, survey_.default_partition, {}, survey_.rules, survey_.topology};
  view.load.reserve(load_.size());
  for (const Survey::Load& entry : load_) {
    view.load.push_back(entry.load);
    if (entry.kind == LoadKind::powered_down) view.boot = std::max(view.boot, entry.load.interval.length());
  }
  if (!settings_.reserve) return view;
  view.epilog = epilog();
  // Where a reservation can open while the one before it lasts, its slack need not lie between their jobs:
  // the shepherd ends the earlier one on time, whatever its limit.
  const Overhead& overhead = settings_.overhead;
  view.extra_spacing = admission_ends_reservation_
                           ? survey_.overrun + epilog()
                           : std::max(epilog(), shortest_turnaround) - overhead.slack - overhead.early;
  return view;
}

const Reservation* SiteSnapshot::reservation(const PartId& id) const {
  const auto found = std::ranges::find(survey_.reservations, id, &Reservation::id);
  return found == survey_.reservations.end() ? nullptr : &*found;
}

std::vector<const NativeJob*> SiteSnapshot::jobs_of(const PartId& id) const {
  std::vector<const NativeJob*> jobs;
  for (auto [job, end] = jobs_.equal_range(id); job != end; ++job) {
    jobs.insert(job->second->state == NativeJob::State::over ? jobs.end() : jobs.begin(), job->second);
  }
  return jobs;
}

SiteSnapshot::Clearance SiteSnapshot::clearance_for(const ReservationGroup& party, BookingKey booking,
                                                    Time start) const {
  const Interval needed{std::max(party.interval.start, now_), party.interval.end};
  Clearance clearance{.opens = std::max(party.opens, now_)};
  const auto open_after = [&](const Interval& other) {
    if (other.end <= needed.start) clearance.opens = std::max(clearance.opens, other.end);
  };
  for (const auto& [load, kind, job, epilog_from] : load_) {
    if (kind == LoadKind::powered_down || kind == LoadKind::powering_up) continue;
    if (load.interval.start >= needed.end || !touches(load.ranks, party.ranks)) continue;
    open_after(load.interval);
    if (kind == LoadKind::completing) {
      clearance.taken |= epilog_from + epilog() > std::max(start, now_ + settings_.overhead.early);
      clearance.wait |= admission_ends_reservation_ && load.interval.overlaps(needed);
    } else {
      clearance.taken |= load.interval.overlaps(needed) || after(load.interval.end, load.cleanup) > start;
    }
  }
  for (const Reservation* other : neighbours_of(party, booking)) {
    if (admission_ends_reservation_) open_after(other->interval);
  }
  clearance.over_own_job = std::ranges::any_of(survey_.jobs, [&](const NativeJob& job) {
    return job.state == NativeJob::State::running && job.interval.end > clearance.opens &&
           touches(job.ranks, party.ranks);
  });
  return clearance;
}

std::vector<const Reservation*> SiteSnapshot::neighbours_of(const ReservationGroup& party,
                                                            BookingKey booking) const {
  std::vector<const Reservation*> neighbours;
  for (const auto* reservations : {&survey_.reservations, &new_reservations_}) {
    for (const Reservation& other : *reservations) {
      if (other.id.key != booking && wanted_.contains(other.id.key) &&
          other.interval.overlaps({party.opens, party.interval.end}) && touches(other.ranks, party.ranks))
        neighbours.push_back(&other);
    }
  }
  return neighbours;
}

// Sooner by a poll, since the next look may be too late.
Ranks SiteSnapshot::due_to_wake(const ReservationGroup& party) const {
  Ranks asleep;
  for (const auto& [load, kind, job, epilog_from] : load_) {
    if (kind == LoadKind::powered_down && load.interval.end + settings_.poll_interval >= party.interval.start)
      std::ranges::set_intersection(parse_idset(load.ranks), party.ranks, std::back_inserter(asleep));
  }
  std::ranges::sort(asleep);
  return asleep;
}

// Where names repeat, as in a test instance of Flux, a node is its rank.
Ranks SiteSnapshot::ranks_of(const Grant& grant) const {
  const std::vector<std::string> hosts = expand_hostlist(grant.hosts);
  const Ranks granted = parse_idset(grant.ranks);
  Ranks ranks;
  for (std::size_t index = 0; index < hosts.size(); ++index) {
    for (const auto named = graph_->names().named(hosts[index]); const match::Index node : named) {
      const std::int64_t rank = graph_->layout().nodes[node].rank;
      if (named.size() == 1 || (index < granted.size() && granted[index] == rank)) ranks.push_back(rank);
    }
  }
  std::ranges::sort(ranks);
  return ranks;
}

std::string SiteSnapshot::hosts_of(const Ranks& ranks) const {
  std::vector<std::string> hosts;
  for (const std::int64_t rank : ranks) {
    if (const auto node = graph_->names().ranked(rank)) hosts.push_back(graph_->layout().nodes[*node].host);
  }
  return to_hostlist(hosts);
}

Ranks SiteSnapshot::suiting(const BookedPart& part, Ranks ranks) const {
  const match::Bits meeting = match::nodes_meeting(*graph_, part.demand.request.constraint);
  std::erase_if(ranks, [&](std::int64_t rank) {
    const auto node = graph_->names().ranked(rank);
    return !node || !meeting.has(*node);
  });
  return ranks;
}

void SiteSnapshot::confine(Submission& submission) const {
  Ranks all;
  for (const auto& node : graph_->layout().nodes) all.push_back(node.rank);
  const Ranks allowed = suiting(submission.part, all);
  Ranks barred;
  std::ranges::set_difference(all, allowed, std::back_inserter(barred));
  if (barred.empty()) return;
  submission.barred_hosts = hosts_of(barred);
  submission.allowed_ranks = to_idset(allowed);
}

}  // namespace tutti::agent
