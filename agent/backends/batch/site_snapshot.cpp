#include "agent/backends/batch/site_snapshot.hpp"

#include <algorithm>

#include "core/match/constraint.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/idset.hpp"

namespace tutti::agent {
namespace {

using LoadKind = SiteState::Load::Kind;

// The time for a job to exit and its reservation to be deleted, even with no epilog.
constexpr Seconds shortest_turnaround{15};

bool touches(const std::string& idset, const Ranks& ranks) {
  return std::ranges::any_of(parse_id_ranges(idset), [&ranks](IdRange range) {
    const auto next = std::ranges::lower_bound(ranks, range.first);
    return next != ranks.end() && *next <= range.last;
  });
}

}  // namespace

void SiteSnapshot::update(SiteState site, const DesiredState& desired_state, Time now) {
  if (Time& expiry = site.cluster.lifetime.end; expiry < never)
    expiry -= settings_.reserve ? settings_.overhead.late() : settings_.limit_overhead();
  if (!graph_ || site.cluster != site_.cluster) graph_ = std::make_shared<const ResourceGraph>(site.cluster);
  site_ = std::move(site);
  new_reservations_.clear();
  now_ = now;
  for (const EpilogSample sample : site_.epilogs) epilogs_.observe(sample);
  wanted_.clear();
  for (const auto& [key, desired] : desired_state) {
    if (!std::ranges::all_of(desired.parts, &DesiredBooking::Part::over)) wanted_.insert(key);
  }
  jobs_.clear();
  for (const NativeJob& job : site_.jobs) jobs_.emplace(job.part, &job);
  disown_forged_reservations(desired_state);
  filter_load(desired_state);
}

void SiteSnapshot::disown_forged_reservations(const DesiredState& desired_state) {
  const auto is_forged = [&](const NativeReservation& reservation) {
    const auto desired = desired_state.find(reservation.id.key);
    return desired != desired_state.end() && !reservation.owner.empty() &&
           reservation.owner != desired->second.spec->account;
  };
  for (const NativeReservation& reservation : site_.reservations) {
    if (is_forged(reservation) && !reservation.unconfirmed)
      site_.load.push_back({{reservation.ranks, reservation.interval}});
  }
  std::erase_if(site_.reservations, is_forged);
}

// Leaves out the jobs in the agent's own reservations, which the ledger accounts for as bookings. Once such a
// job's part is over, the ledger no longer does, and the job counts as one that is being cleaned up. So does
// a placeholder that was given up.
void SiteSnapshot::filter_load(const DesiredState& desired_state) {
  std::map<std::string, bool> is_wanted;
  for (const NativeJob& job : site_.jobs) {
    const bool wanted = wants(desired_state, job.part);
    if (settings_.reserve || !wanted) is_wanted[job.id] = wanted;
  }
  load_.clear();
  for (SiteState::Load entry : site_.load) {
    const auto own = is_wanted.find(entry.job);
    if (own != is_wanted.end() && (own->second || entry.kind == LoadKind::planned)) continue;
    if (entry.kind == LoadKind::planned && !settings_.respect_plans) continue;
    if (own != is_wanted.end() && entry.kind == LoadKind::taken) {
      if (entry.load.ranks.empty()) continue;
      const Time end = kind_ == ReservationKind::allocation ? entry.load.interval.end : now_ + Seconds{1};
      entry = {{entry.load.ranks, {entry.load.interval.start, end}}, LoadKind::completing, entry.job, now_};
    }
    entry.load.cleanup = cleanup_after(entry);
    load_.push_back(std::move(entry));
  }
}

Seconds SiteSnapshot::cleanup_after(const SiteState::Load& entry) const {
  if (entry.kind == LoadKind::taken || entry.kind == LoadKind::planned)
    return std::min(entry.load.cleanup + epilog(), forever);
  if (entry.kind != LoadKind::completing) return Seconds{0};
  // An epilog that is overdue is expected to need as long again as it is late.
  const Time due = entry.epilog_from + epilog();
  return std::max(std::max(due, now_ + (now_ - due)) - entry.load.interval.end, Seconds{0});
}

Seconds SiteSnapshot::epilog() const {
  return settings_.epilog_time.value_or(site_.has_epilog ? epilogs_.allowance() : Seconds{0});
}

SiteView SiteSnapshot::view() const {
  SiteView view{graph_, site_.default_partition, {}, site_.rules, site_.topology};
  view.leaf_switches = site_.leaf_switches;
  view.load.reserve(load_.size());
  for (const SiteState::Load& entry : load_) {
    view.load.push_back(entry.load);
    if (entry.kind == LoadKind::powered_down) view.boot = std::max(view.boot, entry.load.interval.length());
  }
  if (!settings_.reserve) return view;
  view.epilog = epilog();
  view.granted = site_.granted;
  if (settings_.granted) view.opening_delay = site_.overrun + epilog() + view.boot;
  view.extra_spacing = extra_spacing();
  return view;
}

// Unless reservations must be apart, no gap is left between two jobs on a node for the slack in the earlier
// one's time limit. That is safe because the shepherd ends the earlier job on time, whatever its limit.
Seconds SiteSnapshot::extra_spacing() const {
  if (kind_ == ReservationKind::allocation) return site_.overrun + epilog();
  if (kind_ == ReservationKind::exclusive && !settings_.granted) return epilog();
  return std::max(epilog(), shortest_turnaround) - settings_.overhead.slack - settings_.overhead.early;
}

const NativeReservation* SiteSnapshot::reservation(const PartId& id) const {
  const auto whole = std::ranges::find_if(site_.reservations,
                                          [&](const auto& each) { return each.id == id && !each.partial; });
  return whole == site_.reservations.end() ? partial_reservation(id) : &*whole;
}

const NativeReservation* SiteSnapshot::partial_reservation(const PartId& id) const {
  const auto found = std::ranges::find_if(site_.reservations,
                                          [&](const auto& each) { return each.id == id && each.partial; });
  return found == site_.reservations.end() ? nullptr : &*found;
}

std::vector<const NativeJob*> SiteSnapshot::jobs_of(const PartId& id) const {
  std::vector<const NativeJob*> jobs;
  for (auto [job, end] = jobs_.equal_range(id); job != end; ++job) {
    jobs.insert(job->second->state == NativeJob::State::over ? jobs.end() : jobs.begin(), job->second);
  }
  return jobs;
}

SiteSnapshot::ReservationCheck SiteSnapshot::check_reservation(const ReservationGroup& group,
                                                               BookingKey booking, Time start) const {
  const Interval needed{std::max(group.interval.start, now_), group.interval.end};
  ReservationCheck check{.opens = std::max(group.opens, now_)};
  // A scheduler that must confirm the reservation gets as long for that as the group can spare.
  if (kind_ == ReservationKind::exclusive) {
    check.opens = std::max({check.opens, now_ + shortest_notice,
                            std::min(group.interval.start, now_ + settings_.overhead.early)});
  }
  const auto open_after = [&](const Interval& other) {
    if (other.end <= needed.start) check.opens = std::max(check.opens, other.end);
  };
  for (const auto& [load, kind, job, epilog_from] : load_) {
    if (kind == LoadKind::powered_down || kind == LoadKind::powering_up) continue;
    if (load.interval.start >= needed.end || !touches(load.ranks, group.ranks)) continue;
    // The ledger counts whether the site's jobs leave enough of a shared node.
    if (load.use && group.shares_nodes) {
      check.over_jobs = true;
      continue;
    }
    open_after(load.interval);
    if (kind == LoadKind::completing) {
      check.taken |= epilog_from + epilog() > std::max(start, now_ + settings_.overhead.early);
      check.wait |= never_overlap(kind_) && load.interval.overlaps(needed);
    } else {
      check.taken |= load.interval.overlaps(needed) || after(load.interval.end, load.cleanup) > start;
    }
  }
  for (const NativeReservation* other : neighbours_of(group, booking)) {
    if (never_overlap(kind_)) open_after(other->interval);
  }
  check.over_jobs |= std::ranges::any_of(site_.jobs, [&](const NativeJob& job) {
    return job.state == NativeJob::State::running && job.interval.end > check.opens &&
           touches(job.ranks, group.ranks);
  });
  return check;
}

std::vector<const NativeReservation*> SiteSnapshot::neighbours_of(const ReservationGroup& group,
                                                                  BookingKey booking) const {
  std::vector<const NativeReservation*> neighbours;
  for (const auto* reservations : {&site_.reservations, &new_reservations_}) {
    for (const NativeReservation& other : *reservations) {
      if (other.id.key != booking && wanted_.contains(other.id.key) &&
          other.interval.overlaps({group.opens, group.interval.end}) && touches(other.ranks, group.ranks))
        neighbours.push_back(&other);
    }
  }
  return neighbours;
}

// Nodes are woken one poll interval early, since the next poll may come too late.
Ranks SiteSnapshot::due_to_wake(const ReservationGroup& group) const {
  Ranks asleep;
  for (const auto& [load, kind, job, epilog_from] : load_) {
    if (kind == LoadKind::powered_down && load.interval.end + settings_.poll_interval >= group.interval.start)
      std::ranges::set_intersection(parse_idset(load.ranks), group.ranks, std::back_inserter(asleep));
  }
  std::ranges::sort(asleep);
  return asleep;
}

// Where host names repeat, as in a test instance of Flux, the rank identifies the node.
Ranks SiteSnapshot::ranks_of(const Grant& grant) const {
  const std::vector<std::string> hosts = expand_hostlist(grant.hosts);
  const Ranks granted = parse_idset(grant.ranks);
  Ranks ranks;
  for (std::size_t index = 0; index < hosts.size(); ++index) {
    for (const auto named = graph_->names().named(hosts[index]); const match::Index node : named) {
      const std::int64_t rank = graph_->topology().nodes[node].rank;
      if (named.size() == 1 || (index < granted.size() && granted[index] == rank)) ranks.push_back(rank);
    }
  }
  std::ranges::sort(ranks);
  return ranks;
}

std::string SiteSnapshot::hosts_of(const Ranks& ranks) const {
  std::vector<std::string> hosts;
  for (const std::int64_t rank : ranks) {
    if (const auto node = graph_->names().ranked(rank)) hosts.push_back(graph_->topology().nodes[*node].host);
  }
  return to_hostlist(hosts);
}

Ranks SiteSnapshot::matching_ranks(const BookedPart& part, Ranks ranks) const {
  SearchBudget unlimited;  // the ledger has evaluated this constraint within its own budget
  const match::Bits meeting = match::nodes_meeting(*graph_, part.demand.request.constraint, unlimited);
  std::erase_if(ranks, [&](std::int64_t rank) {
    const auto node = graph_->names().ranked(rank);
    return !node || !meeting.has(*node);
  });
  return ranks;
}

Ranks SiteSnapshot::all_ranks() const {
  Ranks all;
  for (const auto& node : graph_->topology().nodes) all.push_back(node.rank);
  return all;
}

void SiteSnapshot::restrict(BatchSubmission& submission, const Ranks& allowed) const {
  Ranks barred;
  std::ranges::set_difference(all_ranks(), allowed, std::back_inserter(barred));
  if (barred.empty()) return;
  submission.excluded_hosts = hosts_of(barred);
  submission.allowed_ranks = to_idset(allowed);
}

}  // namespace tutti::agent
