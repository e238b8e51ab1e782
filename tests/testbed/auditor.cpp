#include "tests/testbed/auditor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <variant>

#include "broker/jobs/stored_job.hpp"
#include "broker/placement/rules.hpp"
#include "core/model/idset.hpp"

namespace tutti::testbed {
namespace {

using broker::Job;
using broker::Phase;
using broker::Plan;
using broker::PlannedPart;

template <class... Args>
void require(bool condition, fmt::format_string<Args...> text, Args&&... args) {
  if (!condition) throw Violation(fmt::format(text, std::forward<Args>(args)...));
}

bool idsets_overlap(const std::string& left, const std::string& right) {
  const auto ids = parse_idset(left);
  return std::ranges::find_first_of(ids, parse_idset(right)) != ids.end();
}

// Compares the ids of nodes and units directly, so that a bug in the matcher cannot hide a double booking.
bool share_a_resource(const Grant& left, const Grant& right) {
  for (const NodeShare& one : left.shares) {
    for (const NodeShare& other : right.shares) {
      if (!idsets_overlap(one.ranks, other.ranks)) continue;
      if (one.whole || other.whole) return true;
      for (const GrantedUnits& units : one.units) {
        const auto same = std::ranges::find(other.units, units.type, &GrantedUnits::type);
        if (same != other.units.end() && idsets_overlap(units.ids, same->ids)) return true;
      }
    }
  }
  return false;
}

// Whether the verdict of the job's plan is settled.
bool has_verdict(const Job& job) {
  return job.plan() && (job.phase() == Phase::stopping || job.phase() == Phase::finished);
}

// Whether the job's plan takes up room under its bank's limits and on links.
bool counts_against_limits(const Job& job) {
  return job.is_booked() && !has_verdict(job) && job.phase() != Phase::gathering;
}

bool contains(Interval interval, Time time) { return interval.start <= time && time < interval.end; }

bool is_within_limits(const Limits& limits, std::int64_t jobs, const Size& size) {
  return jobs <= limits.running_jobs.value_or(jobs) && size.nodes <= limits.nodes.value_or(size.nodes) &&
         size.cores <= limits.cores.value_or(size.cores);
}

}  // namespace

Auditor::Auditor(Testbed& testbed) : testbed_(testbed) {
  testbed.on_broker_writes = [this](const auto& writes) { observe_writes(writes); };
  testbed.on_frame_to_agent = [this](const AgentHost& agent, const auto& frame) { observe(agent, frame); };
  testbed.on_frame_to_broker = [this](const AgentHost& agent, const auto& frame) { observe(agent, frame); };
  testbed.on_backend_commands = check_booked_once;
  testbed.on_start = [this](const AgentHost& agent, const SimulatedSite::SiteBooking& booking,
                            std::size_t part) {
    check_runs_alone(agent, booking, part);
    check_barrier(*booking.spec, part);
    check_dependencies(booking.spec->key.job);
    check_runs_once(*booking.spec, part);
    check_inputs(booking.spec->key.job);
  };
}

void Auditor::observe(const AgentHost& agent, const peer::BrokerFrame& frame) {
  for (const auto& message : frame.messages) {
    if (const auto* hold = std::get_if<peer::Hold>(&message))
      requested_holds_[{agent.name, hold->ticket}] = hold->request.key;
  }
}

void Auditor::observe(const AgentHost& agent, const peer::AgentFrame& frame) {
  const auto note_ready = [&](const peer::BookingStatus& status) {
    for (std::size_t part = 0; part < status.parts.size(); ++part) {
      if (status.parts[part].phase == peer::PartPhase::ready)
        ready_parts_.emplace(status.key, agent.name, part);
    }
  };
  for (const auto& message : frame.messages) {
    if (const auto* status = std::get_if<peer::BookingStatus>(&message)) note_ready(*status);
    if (const auto* report = std::get_if<peer::Report>(&message))
      std::ranges::for_each(report->bookings, note_ready);
    const auto* held = std::get_if<peer::Held>(&message);
    if (held != nullptr && !held->refusal)
      granted_holds_.emplace(requested_holds_[{agent.name, held->ticket}], agent.name);
  }
}

void Auditor::observe_writes(const std::vector<Record>& writes) {
  std::vector<const Job*> newly_planned;
  std::vector<std::pair<const Job*, std::optional<JobId>>> preempted;  // victims and their preemptors
  const broker::DescriptionStore descriptions(testbed_.settings,
                                              std::bind_front(&SimulatedHost::read, &testbed_.broker));
  for (const Record& record : writes) {
    if (record.kind != "array" || record.body.empty()) continue;
    const auto array = descriptions.read_array(record);
    arrays_[array->id] = array;
  }
  for (const Record& record : writes) {
    if (record.kind != "job" || record.body.empty()) continue;
    Job after = broker::read_job(record, arrays_);
    check_restarts_and_end(after);
    Job& job = jobs_[after.id];
    const bool same_plan = job.plan() && after.plan() && job.plan()->attempt == after.plan()->attempt;
    if (job.spec) check_one_ending(job, after);
    if (counts_against_limits(after) &&
        (!same_plan || job.phase() == Phase::gathering || job.has_begun() != after.has_begun()))
      newly_planned.push_back(&job);
    if (after.plan() && has_verdict(after) && after.plan()->verdict->state == JobState::preempted &&
        !(same_plan && has_verdict(job))) {
      // A requeued victim keeps its earlier preemptors, so only a new entry belongs to this preemption.
      const bool has_preemptor = after.preempted_by.size() > job.preempted_by.size();
      preempted.emplace_back(&job, has_preemptor ? std::optional{after.preempted_by.back()} : std::nullopt);
    }
    job = std::move(after);
    if (!job.plan()) continue;
    for (const broker::ClusterBooking& booking : job.plan()->bookings)
      plan_of_[job.key_of(booking)] = job.plan()->attempt;
  }
  for (const Job* job : newly_planned) {
    check_limits(*job);
    check_links(*job);
    if (job->array) check_throttle(*job->array);
  }
  for (const auto& [victim, preemptor] : preempted) check_preemption(*victim, preemptor);
}

BookingKey Auditor::plan_key(BookingKey booking) const {
  const auto plan = plan_of_.find(booking);
  return plan == plan_of_.end() ? booking : BookingKey{booking.job, plan->second};
}

void Auditor::check_stored(JobId id) const {
  require(jobs_.contains(id), "job {} was accepted, but is not stored", id);
}

void Auditor::check_booked_once(const AgentHost& agent) {
  std::vector<std::pair<JobId, const agent::BookedPart*>> booked;
  for (const auto& [key, booking] : agent.site->bookings()) {
    for (std::size_t index = 0; index < booking.shepherds.size(); ++index) {
      if (booking.shepherds[index].outcome || booking.shepherds[index].terminated_as) continue;
      const agent::BookedPart& part = booking.spec->parts[index];
      for (const auto& [job, other] : booked) {
        require(!part.interval.overlaps(other->interval) || !share_a_resource(part.grant, other->grant),
                "{} is booked twice: by jobs {} and {}", part.grant.hosts, job, key.job);
        require(!agent.site->traits().whole_nodes || job == key.job ||
                    !part.interval.overlaps(other->interval) ||
                    !idsets_overlap(part.grant.ranks, other->grant.ranks),
                "the site cannot reserve {} for both jobs {} and {}", part.grant.hosts, job, key.job);
      }
      booked.emplace_back(key.job, &part);
    }
  }
}

void Auditor::check_runs_alone(const AgentHost& agent, const SimulatedSite::SiteBooking& booking,
                               std::size_t part) {
  const Grant& grant = booking.spec->parts[part].grant;
  for (const auto& [key, other] : agent.site->bookings()) {
    for (std::size_t index = 0; index < other.shepherds.size(); ++index) {
      if (!other.shepherds[index].is_running() || (&other == &booking && index == part)) continue;
      require(!share_a_resource(grant, other.spec->parts[index].grant), "{} is used twice: by jobs {} and {}",
              grant.hosts, key.job, booking.spec->key.job);
    }
  }
}

void Auditor::check_barrier(const agent::BookingSpec& spec, std::size_t part) const {
  const BookingKey key = plan_key(spec.key);
  const auto stored = jobs_.find(key.job);
  require(stored != jobs_.end() && stored->second.last_begun >= key.attempt, "job {} ran with no go stored",
          key.job);
  const Job& job = stored->second;
  if (!job.plan() || job.plan()->attempt != key.attempt) return;
  std::map<std::string, std::size_t> parts_on;
  for (const PlannedPart& planned : job.plan()->parts) {
    const bool was_ready = ready_parts_.contains(
        {job.key_of(*job.plan()->booking_on(planned.cluster)), planned.cluster, parts_on[planned.cluster]++});
    require(was_ready || planned.offset != spec.parts[part].demand.offset,
            "job {} ran though part {} never had its resources", key.job, planned.name);
  }
}

// A member that has yet to be split off is pending.
std::vector<JobState> Auditor::states_awaited(const Job& job, const Dependency& dependency) const {
  JobId first = dependency.job;
  JobId last = dependency.whole_array ? arrays_.at(first)->last() : first;
  if (dependency.kind == Dependency::Kind::aftercorr) {
    if (const auto member = arrays_.at(first)->member_with(job.array->index_of(job.id)))
      first = last = *member;
  }
  std::vector<JobState> states;
  for (JobId id = first; id <= last; id = successor(id))
    states.push_back(jobs_.contains(id) ? jobs_.at(id).state() : JobState::pending);
  return states;
}

void Auditor::check_dependencies(JobId id) const {
  using enum Dependency::Kind;
  const Job& job = jobs_.at(id);
  for (const Dependency& dependency : job.spec->dependencies) {
    const auto states = states_awaited(job, dependency);
    const bool all_completed = std::ranges::count(states, JobState::completed) == std::ssize(states);
    require(std::ranges::all_of(states, is_final) &&
                (dependency.kind == afterany || all_completed == (dependency.kind != afternotok)),
            "job {} ran though its dependency {} was not met", id, to_text(dependency));
  }
}

void Auditor::check_throttle(const broker::JobArray& array) const {
  const auto booked = std::count_if(jobs_.lower_bound(array.id), jobs_.upper_bound(array.last()),
                                    [](const auto& entry) { return entry.second.is_booked(); });
  require(array.throttle == 0 || booked <= array.throttle, "array {} has {} members booked", array.id,
          booked);
}

void Auditor::check_restarts_and_end(const Job& job) {
  const JobSpec& spec = *job.spec;
  require(job.restarts <= (spec.restarts ? spec.restarts->max : 0) &&
              (spec.requeue || job.run == job.restarts + 1),
          "job {} has run more often than it may", job.id);
  if (!spec.start || !job.has_begun()) return;
  const Plan& plan = *job.plan();
  require(plan.start >= *spec.start && plan.start <= job.latest_start() &&
              (spec.max_duration || plan.end() == *spec.start + *spec.duration),
          "job {} does not keep to its fixed start and end", job.id);
}

void Auditor::check_runs_once(const agent::BookingSpec& spec, std::size_t part) {
  const auto [id, attempt] = plan_key(spec.key);
  auto& runs = runs_[id];
  require(runs.emplace(attempt, spec.parts[part].name).second, "job {} ran a command twice in one attempt",
          id);
  require(runs.begin()->first == runs.rbegin()->first || jobs_.at(id).spec->may_run_again(),
          "job {} ran twice without requeue", id);
  for (const auto& [name, agent] : testbed_.agents) {
    for (const auto& [key, booking] : agent.site->bookings()) {
      require(key.job != id || plan_key(key).attempt == attempt ||
                  std::ranges::none_of(booking.shepherds, &SimulatedSite::SimulatedShepherd::is_running),
              "job {} ran again while an earlier attempt still ran on {}", id, name);
    }
  }
}

void Auditor::check_one_ending(const Job& before, const Job& after) {
  require(!is_final(before.state()) || after.state() == before.state(), "job {} ended twice", after.id);
  if (!before.plan() || !has_verdict(before) || !after.plan() ||
      after.plan()->attempt != before.plan()->attempt)
    return;
  // The texts are compared because two different verdicts can have the same state and code.
  require(after.plan()->verdict->reason.text == before.plan()->verdict->reason.text,
          "job {} had two verdicts in one attempt", after.id);
}

void Auditor::check_preemption(const Job& victim, std::optional<JobId> preemptor_id) const {
  require(victim.spec->preemptible, "job {} was preempted though it is not preemptible", victim.id);
  if (!preemptor_id) return;
  const Job& preemptor = jobs_.at(*preemptor_id);
  require(preemptor.is_booked() && preemptor.plan()->kept_from,
          "job {} was preempted for a job with no place", victim.id);
  require(std::ranges::find(preemptor.preempted_by, victim.id) == preemptor.preempted_by.end(),
          "jobs {} and {} preempted each other", victim.id, preemptor.id);
  for (const broker::ClusterBooking& booking : preemptor.plan()->bookings) {
    require(granted_holds_.contains({preemptor.booking_key(), booking.cluster}),
            "job {} was preempted before job {} held {}", victim.id, preemptor.id, booking.cluster);
  }
}

void Auditor::check_limits(const Job& job) const {
  const broker::BankRules* bank = broker::bank_rules(testbed_.settings.policy, job.spec->bank);
  if (bank == nullptr) return;
  const auto check_at = [&](Time time) {
    // Index 0 counts the whole bank, and index 1 only the jobs of this job's user.
    std::int64_t jobs[2] = {};
    Size sizes[2];
    for (const auto& [id, other] : jobs_) {
      if (!counts_against_limits(other) || other.spec->bank != bank->name ||
          !contains({other.plan()->start, other.plan()->end()}, time))
        continue;
      for (int own = 0; own <= (other.user == job.user ? 1 : 0); ++own) {
        ++jobs[own];
        for (const PlannedPart& planned : other.plan()->parts) {
          if (!planned.ended() && contains(other.plan()->interval_of(planned), time))
            sizes[own] += planned.charge;
        }
      }
    }
    require(is_within_limits(bank->limits, jobs[0], sizes[0]) &&
                is_within_limits(bank->user_limits, jobs[1], sizes[1]),
            "job {} is booked beyond a limit of the bank {} at {}", job.id, bank->name,
            (time - epoch).count());
  };
  for (const auto& [id, other] : jobs_) {
    // Use rises only when a part starts, so those are the only times that need checking.
    for (std::size_t index = 0; counts_against_limits(other) && index < other.plan()->parts.size(); ++index) {
      const Time time = std::max(other.plan()->interval_of(other.plan()->parts[index]).start,
                                 next_second(testbed_.clock.now()));
      const auto uses = [&](const PlannedPart& planned) {
        return contains(job.plan()->interval_of(planned), time);
      };
      if (std::ranges::any_of(job.plan()->parts, uses)) check_at(time);
    }
  }
}

void Auditor::check_links(const Job& job) const {
  if (job.plan()->routes.empty()) return;
  std::map<std::string, UsageTimeline> hops;
  for (const auto& [id, other] : jobs_) {
    for (std::size_t index = 0; counts_against_limits(other) && index < other.plan()->routes.size();
         ++index) {
      const Plan& plan = *other.plan();
      const broker::Route& route = plan.routes[index];
      const Interval during = broker::link_interval(plan.interval_of(plan.parts[route.from]),
                                                    plan.interval_of(plan.parts[route.to]));
      for (const std::string& hop : route.hops) hops[hop].add(during, route.bits_per_second);
    }
  }
  for (const broker::LinkRules& link : testbed_.settings.policy.links) {
    require(hops[link.from + ' ' + link.to].first_above(link.bits_per_second,
                                                        next_second(testbed_.clock.now())) == never,
            "job {} overbooks the link between {} and {}", job.id, link.from, link.to);
  }
}

// A part that has ended may have lost its folder already.
void Auditor::check_inputs(JobId id) const {
  const broker::Job& job = jobs().at(id);
  if (!job.plan() || job.is_over()) return;
  for (const broker::PlannedPart& part : job.plan()->parts) {
    if (job.spec->parts[part.part].files.empty() || !job.has_begun()) continue;
    const auto& folders = testbed_.agents.at(part.cluster).stager->folders;
    const auto folder = folders.find({id, job.run, part.name, job.user});
    require(folder != folders.end() && folder->second.is_staged, "job {} runs before part {} has its inputs",
            id, part.name);
  }
}

void Auditor::check_outputs_are_saved() const {
  for (const auto& [id, job] : jobs()) {
    if (job.state() != JobState::completed) continue;
    for (const broker::PlannedPart& part : job.plan()->parts) {
      require(job.spec->parts[part.part].files.outputs.empty() || !part.status.began ||
                  testbed_.agents.at(part.cluster).stager->saved.contains({id, job.run, part.name, job.user}),
              "job {} is completed without the outputs of part {}", id, part.name);
    }
  }
}

void Auditor::check_nothing_left() const {
  check_outputs_are_saved();
  const auto& disk = testbed_.broker.disk;
  for (const auto& [key, body] : disk) {
    const auto& [kind, name] = key;
    require(kind != broker::description_kind || disk.contains({"job", name}) ||
                disk.contains({"array", name.substr(0, name.find('['))}),
            "the broker still stores the description of job {}", name);
    require(kind != "notification", "a notification was never delivered");
  }
  for (const auto& [id, array] : arrays_)
    require(array->finished && array->count_ended() == array->size(),
            "array {} has not counted each member once", id);
  for (const auto& [name, agent] : testbed_.agents) {
    require(agent.site->bookings().empty(), "the site {} still holds a booking", name);
    for (const auto& [part, folder] : agent.stager->folders)
      require(folder.is_let_go, "{} still keeps the folder {}", name, part.label());
    for (const auto& [key, body] : agent.disk)
      require(key.first != "booking" && key.first != agent::launch_kind, "{} still stores the {} {}", name,
              key.first, key.second);
  }
}

}  // namespace tutti::testbed
