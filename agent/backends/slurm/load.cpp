// The half of SlurmSnapshot that works out what occupies the nodes, and for how long: jobs, reservations,
// epilogs and power saving.

#include <algorithm>
#include <unordered_set>

#include "agent/backends/slurm/reasons.hpp"
#include "agent/backends/slurm/snapshot.hpp"

#include "agent/backends/slurm/job_share.hpp"
#include "core/formats/gres.hpp"
#include "core/model/idset.hpp"

namespace tutti::agent {
namespace {

using LoadKind = SiteState::Load::Kind;

// How often slurmctld checks time limits, and the power states of nodes.
constexpr Seconds limit_check_period{30};
constexpr Seconds power_check_period{10};

bool has_finished(const SlurmJob& job) {
  return !job.is_running() && job.state != SlurmJob::State::pending &&
         job.state != SlurmJob::State::completing;
}

// A COMPLETED or FAILED job had no processes left at its end time. A job that Slurm killed may have kept its
// nodes for up to KillWait longer.
bool ended_by_itself(const SlurmJob& job) {
  return job.state == SlurmJob::State::completed || job.state == SlurmJob::State::failed;
}

}  // namespace

void SlurmSnapshot::update_jobs(Time now) {
  std::map<std::int64_t, const SlurmJob*> last_on;
  for (const SlurmJob& job : jobs) {
    if (!has_finished(job)) continue;
    for (const std::int64_t rank : rank_list(job.hosts)) {
      if (ranked_[rank]->completing) cleaned_.insert(rank);
      if (job.interval.end > ranked_[rank]->idle_since) continue;
      const SlurmJob*& last = last_on.try_emplace(rank, &job).first->second;
      if (job.interval.end > last->interval.end) last = &job;
    }
  }
  time_epilogs(last_on, now);
}

// An epilog lasts from the end of a node's last job until the node is idle. But a node also becomes idle
// after a boot, or after a job that is then requeued. So only the first time that it becomes idle after each
// job counts, and only for jobs that ended while the agent was watching.
void SlurmSnapshot::time_epilogs(const std::map<std::int64_t, const SlurmJob*>& last_on, Time now) {
  first_listed_ = std::min(first_listed_, now);
  std::set<Time> completing_since;
  for (const SlurmJob& job : jobs) {
    if (job.state == SlurmJob::State::completing) completing_since.insert(job.interval.end);
  }
  for (const auto& [rank, job] : last_on) {
    const Time ended = job->interval.end;
    const Time idle = *ranked_[rank]->idle_since;
    // A completing job no longer lists the nodes that it has left, so this may have been one of them.
    const auto next = completing_since.upper_bound(ended);
    if (idle > now || (next != completing_since.end() && *next <= idle)) continue;
    if (std::exchange(timed_[ranked_[rank]->spec.host], ended) == ended) continue;
    if (ended < first_listed_ || job->state == SlurmJob::State::node_failed) continue;
    const Seconds taken = idle - ended;
    const bool maybe_killed = !ended_by_itself(*job) && taken >= config.kill_wait;
    epilogs_.push_back({maybe_killed ? taken - config.kill_wait : taken, maybe_killed});
  }
}

SiteState SlurmSnapshot::site_state(std::span<const PartId> own, Time now) {
  SiteState site{.cluster = cluster_,
                 .rules = rules_,
                 .topology = levels_,
                 .leaf_switches = leaf_ranks_,
                 .overrun = longest_overrun(),
                 .has_epilog = config.has_epilog,
                 .epilogs = std::exchange(epilogs_, {})};
  const auto usual = std::ranges::find(partitions, true, &SlurmPartition::is_default);
  if (usual != partitions.end()) site.default_partition = usual->name;
  add_reservations(site, now);

  // A job has the name that its user chose, so the agent knows its own jobs by their working directories.
  const std::string folders = (settings_.part_directories / "").string();
  for (const SlurmJob& job : jobs) {
    const auto part = job.workdir.starts_with(folders)
                          ? parse_part_id(std::string_view(job.workdir).substr(folders.size()))
                          : std::nullopt;
    const bool is_own = part && std::ranges::binary_search(own, *part);
    add_job_load(site, job, is_own, now);
    if (is_own) site.jobs.push_back(own_job(job, *part, site));
  }
  add_node_states(site, now);
  return site;
}

void SlurmSnapshot::add_reservations(SiteState& site, Time now) const {
  for (const SlurmReservation& reservation : reservations) {
    const auto& [name, hosts, times, floats, overlaps, held, partition, cores, access] = reservation;
    const std::string ranks = ranks_of(hosts);
    if (!settings_.granted.empty() && !why_not_offered(reservation)) {
      GrantedReservation granted{name, ranks, times, false, partition, held};
      std::erase_if(granted.times, [now](Interval time) { return time.end <= now; });
      granted.is_open = !granted.times.empty() && granted.times.front().start <= now;
      if (!granted.times.empty()) site.granted.push_back(std::move(granted));
      continue;
    }
    const auto own = parse_reservation_name(settings_.tag, name);
    for (const Interval& interval : own || held.empty() ? std::span<const Interval>{} : times)
      site.load.push_back(
          {{.interval = {interval.start, floats ? never : interval.end}, .use = use_of_licenses(held)}});
    if (own) {
      site.reservations.push_back({.id = own->id,
                                   .ranks = ranks,
                                   .interval = times.front(),
                                   .overlaps = overlaps,
                                   .partial = own->partial,
                                   .licenses = held});
    } else if (!ranks.empty() && floats) {
      // The start of a floating reservation moves on with the clock, so no later time is free of it.
      site.load.push_back({{ranks, {times.front().start}}});
    } else if (!ranks.empty()) {
      for (const Interval& interval : times) {
        site.load.push_back({{ranks, interval, false, "the reservation " + name,
                              limit_check_period + config.kill_wait, true}});
      }
    }
  }
}

void SlurmSnapshot::add_job_load(SiteState& site, const SlurmJob& job, bool own, Time now) const {
  const auto [start, limit] = job.interval;
  if (has_finished(job) || job.hosts.empty() || start >= never) return;
  SiteLoad load{ranks_of(job.hosts), {std::min(start, now), now + Seconds{1}}};
  if (load.ranks.empty()) return;
  if (job.state == SlurmJob::State::completing) {
    // A shepherd leaves no process behind, so the agent's own jobs need no KillWait.
    site.load.push_back({std::move(load), LoadKind::completing, job.id,
                         std::min(limit, now) + (own ? Seconds{0} : config.kill_wait)});
    return;
  }
  load.interval.end = std::max(limit, load.interval.end);
  if (job.state == SlurmJob::State::pending) {
    load.interval.start = std::min(start, load.interval.end - Seconds{1});
    load.cleanup = std::min(overrun_in(job.partition), site.overrun);
    site.load.push_back({std::move(load), LoadKind::planned, job.id});
    return;
  }
  const Time gone = std::max(after(limit, overrun_in(job.partition)), now + config.kill_wait);
  load.cleanup = gone >= never ? forever : std::max(gone - load.interval.end, Seconds{0});
  load.why = "its job " + job.id;
  load.displaces = true;
  if (!job.licenses.empty()) {
    const Amounts held = parse_licenses(job.licenses);
    for (const auto& [name, count] : held) site.licenses_in_use[name] += count;
    SiteLoad of_licenses = load;
    of_licenses.ranks.clear();
    of_licenses.use = use_of_licenses(held);
    // A job in one of the site's reservations has those licences, which count already.
    const auto in = std::ranges::find(reservations, job.reservation, &SlurmReservation::name);
    if (own || in == reservations.end() || in->licenses.empty())
      site.load.push_back({std::move(of_licenses), LoadKind::taken, job.id});
  }
  load.use = partial_use_of(job);
  site.load.push_back({std::move(load), LoadKind::taken, job.id});
}

// Returns nothing if no other job could run on the job's nodes, or if Slurm does not say what it has.
std::optional<PartialUse> SlurmSnapshot::partial_use_of(const SlurmJob& job) const {
  const SlurmPartition* partition = rules_->partition(job.partition);
  if (partition == nullptr || !rules_->allocation_rules(job.partition).shares_nodes) return std::nullopt;
  const std::vector<std::int64_t> ranks = rank_list(job.hosts);
  std::int64_t cpus_of_nodes = 0;
  for (const std::int64_t rank : ranks) {
    const SlurmNode& node = *ranked_[rank];
    if (node.has_owner) return std::nullopt;
    cpus_of_nodes += node.cores * node.cpus_per_core;
  }
  // What it counts for on one node leaves a CPU for each of the others.
  std::optional<PartialUse> use = share_of_each_node(job, config.allocates_memory);
  return use && use->cpus + std::ssize(ranks) - 1 < cpus_of_nodes ? use : std::nullopt;
}

NativeJob SlurmSnapshot::own_job(const SlurmJob& job, const PartId& part, const SiteState& site) const {
  using enum NativeJob::State;
  NativeJob own{part,
                job.id,
                job.uid,
                over,
                "",
                job.interval,
                job.state == SlurmJob::State::running ? "" : "is " + job.state_name};
  const auto reservation = parse_reservation_name(settings_.tag, job.reservation);
  if (reservation) own.in_partial_reservation = reservation->partial;
  if (job.state != SlurmJob::State::pending) {
    const bool set_aside = job.state == SlurmJob::State::requeued;
    own.state = job.is_running()                           ? running
                : job.state == SlurmJob::State::completing ? completing
                : set_aside                                ? stranded
                                                           : over;
    own.ranks = ranks_of(job.hosts);
    // Slurm may end a job that can never start, rather than keep it waiting.
    if (own.state == over && job.hosts.empty() && job.state == SlurmJob::State::failed) {
      apply_pending_reason(own, job.reason);
      own.state = over;
    }
    return own;
  }
  own.state = reservation || !settings_.granted.empty() ? held : queued;
  if (job.interval.start < never) own.estimated_start = job.interval.start;
  if (job.reservation.empty()) own.queue_position = position_of(job);
  apply_pending_reason(own, job.reason);
  if (reservation && std::ranges::count(site.reservations, reservation->id, &NativeReservation::id) == 0) {
    own.state = stranded;
    own.end_reason = "has lost its reservation";
  }
  return own;
}

// Jobs are listed in the order of their ids, which decides between equal priorities.
std::int64_t SlurmSnapshot::position_of(const SlurmJob& job) const {
  return 1 + std::ranges::count_if(jobs, [&job](const SlurmJob& other) {
           return other.state == SlurmJob::State::pending &&
                  (other.priority > job.priority || (other.priority == job.priority && &other < &job)) &&
                  (other.partition == job.partition || (other.partition.find(',') != std::string::npos &&
                                                        lists(comma_list(other.partition), job.partition)));
         });
}

void SlurmSnapshot::add_node_states(SiteState& site, Time now) const {
  std::unordered_set<std::int64_t> explained;
  for (const SiteState::Load& entry : site.load) {
    if (entry.kind != LoadKind::completing) continue;
    for (const std::int64_t rank : parse_idset(entry.load.ranks)) explained.insert(rank);
  }
  Seconds boot = config.resume_timeout;
  for (const SlurmPartition& partition : partitions) boot = std::max(boot, partition.resume_timeout);
  boot += power_check_period;

  std::map<std::pair<LoadKind, Time>, std::vector<std::int64_t>> alike;  // by kind and end
  for (std::int64_t rank = 0; rank < std::ssize(ranked_); ++rank) {
    using enum SlurmNode::State;
    const SlurmNode& node = *ranked_[rank];
    const auto add = [&](LoadKind kind, Time end) { alike[{kind, end}].push_back(rank); };
    if (node.state == down) add(LoadKind::down, never);
    if (node.state == powered_down) add(LoadKind::powered_down, now + boot);
    if (node.state == powering_down) add(LoadKind::powering_up, now + config.suspend_timeout + boot);
    if (node.state == powering_up)
      add(LoadKind::powering_up,
          std::max(powering_up_since_.at(node.spec.host) + boot, now + power_check_period));
    // A completing node's job may be hidden by PrivateData, or may have ended since the jobs were listed.
    if (node.completing && !explained.contains(rank) && !cleaned_.contains(rank))
      add(LoadKind::completing, now + Seconds{1});
  }
  for (const auto& [state, ranks] : alike) {
    const bool down = state.first == LoadKind::down;
    site.load.push_back({{to_idset(ranks), {down ? Time{} : now, state.second}, down},
                         state.first,
                         "",
                         now + config.kill_wait});
  }
}

Seconds SlurmSnapshot::overrun_in(const std::string& partition) const {
  const SlurmPartition* own = rules_->partition(partition);
  const Seconds over =
      own != nullptr ? own->over_time_limit.value_or(config.over_time_limit) : config.over_time_limit;
  return over >= forever ? forever : over + limit_check_period + config.kill_wait;
}

// Partitions with an unlimited OverTimeLimit are left out, since no reservation could open
// early enough for their jobs.
Seconds SlurmSnapshot::longest_overrun() const {
  Seconds longest = limit_check_period + config.kill_wait;
  for (const SlurmPartition& partition : partitions) {
    if (const Seconds overrun = overrun_in(partition.name); overrun < forever)
      longest = std::max(longest, overrun);
  }
  return longest;
}

bool SlurmSnapshot::lists_a_job_without_its_reservation() const {
  return std::ranges::any_of(jobs, [this](const SlurmJob& job) {
    return job.state == SlurmJob::State::pending && parse_reservation_name(settings_.tag, job.reservation) &&
           std::ranges::count(reservations, job.reservation, &SlurmReservation::name) == 0;
  });
}

bool SlurmSnapshot::lets_jobs_run_over() const {
  return std::ranges::any_of(partitions, [this](const SlurmPartition& partition) {
    return partition.over_time_limit.value_or(config.over_time_limit) > Seconds{0};
  });
}

}  // namespace tutti::agent
