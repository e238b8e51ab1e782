#include "broker/engine/stream_access.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "broker/jobs/start_signal.hpp"
#include "broker/scheduler/job_table.hpp"
#include "core/model/text.hpp"

namespace tutti::broker {
namespace {

using stream::Refused;

// `exec` often follows `alloc` at once. It waits for a job that is still being planned, or that starts this
// soon.
constexpr Seconds time_to_plan{3};
constexpr Seconds longest_wait_for_start{60};

[[noreturn]] void refuse_until_later(const std::string& why) {
  throw Refused(why, client::RefusalKind::busy);
}

}  // namespace

const Job& StreamAccess::job_of(const StreamCaller& caller) const {
  const Job* job = caller.part ? jobs_.find(caller.part->job) : nullptr;
  if (job == nullptr || job->user != caller.part->user || job->run != caller.part->run)
    throw Refused("that attempt of the job is over");
  return *job;
}

// A split part's own name stands for its first share.
const PlannedPart& StreamAccess::running_part(const Job& job, const std::string& name, bool waits) const {
  const auto& specs = job.spec->parts;
  const auto spec = std::ranges::find(specs, name.substr(0, name.find('.')), &PartSpec::name);
  if (spec == specs.end())
    throw Refused(client::not_found(
        fmt::format("job {0} has no part {1}; `tutti show {0}` lists them", job.id, excerpt(name))));
  if (job.is_over()) throw Refused(fmt::format("job {} has ended", job.id));

  const std::string not_yet = fmt::format("part {} of job {} is not running yet", name, job.id);
  if (!job.is_booked()) {
    if (waits || clock_.now() < job.history.back().at + time_to_plan) refuse_until_later(not_yet);
    throw Refused(not_yet + "; it is pending");
  }
  const Plan& plan = *job.plan();
  const auto part = std::ranges::find_if(plan.parts, [&](const PlannedPart& each) {
    return each.name == name || specs[each.part].name == name;
  });
  if (part == plan.parts.end()) throw Refused(fmt::format("job {} has no share {}", job.id, excerpt(name)));
  if (part->ended()) throw Refused(fmt::format("part {} of job {} has ended", name, job.id));
  if (plan.has_go(*part)) return *part;
  const Time start = plan.interval_of(*part).start;
  if (waits || start <= clock_.now() + longest_wait_for_start) refuse_until_later(not_yet);
  throw Refused(fmt::format("{}; it starts at {}", not_yet, to_text(start)));
}

void StreamAccess::require_running(const StreamCaller& caller) const {
  if (running_part(job_of(caller), caller.part->part, false).cluster != caller.member)
    throw Refused("that part runs on another cluster");
}

PartRoute StreamAccess::route(const StreamCaller& caller, const stream::ToPart& request) {
  const Job* job = jobs_.find(request.job);
  if (jobs_.is_unsplit(request.job))
    throw Refused(fmt::format("job {} is not running yet; it is pending", request.job));
  const bool connects = std::holds_alternative<stream::Connect>(request.request);
  if (job == nullptr || !job->is_accepted()) throw Refused(client::no_such_job(request.job));
  if (caller.part ? !connects || job != &job_of(caller) : connects || job->user != caller.member)
    throw Refused(client::forbidden(fmt::format("only the owner of job {} may work inside it", job->id)));
  // A part's last connections may still be on their way when it ends.
  const auto is_caller = [&](const PlannedPart& part) {
    return part.name == caller.part->part && part.cluster == caller.member && job->plan()->has_go(part);
  };
  if (caller.part && (!job->has_begun() || std::ranges::none_of(job->plan()->parts, is_caller)))
    throw Refused("that part does not run on this cluster");

  const bool waits = connects || std::holds_alternative<stream::FeedInput>(request.request);
  const PlannedPart& part = running_part(*job, request.part, waits);
  const Cluster& cluster = federation_.at(part.cluster);
  if (!cluster.is_reachable()) refuse_until_later(fmt::format("cluster {} does not answer", part.cluster));
  const auto rules = cluster.inventory.streams.value_or(peer::StreamRules{});
  PartRoute route{{job->id, job->run, part.name, job->user}, false, rules.interactive};
  if (connects) {
    const Cluster& from = federation_.at(caller.member);
    if (!from.is_reachable()) refuse_until_later(fmt::format("cluster {} does not answer", from.name));
    route.direct =
        reaches_directly(from, part.cluster) && !std::get<stream::Connect>(request.request).must_relay;
    route.relayed = rules.relay && from.inventory.streams && from.inventory.streams->relay;
  }
  if (!cluster.inventory.streams)
    throw Refused(fmt::format("cluster {} has an agent that is too old for this", part.cluster));
  if (!route.direct && !route.relayed) {
    throw Refused(
        connects
            ? fmt::format("clusters {} and {} do not both have relay = true", caller.member, part.cluster)
            : fmt::format("cluster {} does not have interactive = true in its agent's file", part.cluster));
  }
  if (!connects)
    federation_.send(part.cluster,
                     peer::Attach{job->key_of(*job->plan()->booking_on(part.cluster)), part.name});
  return route;
}

PartFiles StreamAccess::files_of(const StreamCaller& caller, peer::TransferStep step) const {
  const Job& job = job_of(caller);
  const auto transfer = std::ranges::find(job.transfers, caller.part->part, &PartTransfer::part);
  if (transfer == job.transfers.end() || transfer->cluster != caller.member || !transfer->is_under_way(step))
    throw Refused("the broker has not asked for this transfer");
  return job.spec->parts[transfer->index].files;
}

std::vector<ArrayMember> StreamAccess::sources_of(const Input& input) const {
  const auto array = jobs_.array_of(input.job);
  std::vector<ArrayMember> sources;
  std::int64_t failures_kept = 0;
  for (JobId id = array ? array->id : JobId{}; array && id <= array->last(); id = successor(id)) {
    const JobId source = sources.emplace_back(ArrayMember{jobs_.latest_rerun_of(id), array->index_of(id)}).id;
    if (const JobState state = jobs_.state_of(source).value_or(JobState::completed);
        state != JobState::completed)
      throw Refused(fmt::format("{}: job {}, which has the index {}, is {}", input.label(), source,
                                array->index_of(id), to_word(state)));
    failures_kept += source != id ? 1 : 0;
  }
  if (!array || failures_kept < array->count_failed())
    throw Refused(input.label() + ": the broker no longer keeps its members");
  return sources;
}

// The broker may forget a job before its outputs expire. They are then found only for their owner.
std::string StreamAccess::owner_of_outputs(const StreamCaller& caller, JobId id) const {
  const Job* job = jobs_.find(id);
  if (job == nullptr) return caller.member;
  if (job->user != caller.member && !caller.administrator)
    throw Refused(client::forbidden(
        fmt::format("only the owner of job {} or an administrator may have its files", id)));
  return job->user;
}

FilesNeeded StreamAccess::needed_by(const std::string& user) const {
  FilesNeeded needed;
  std::set<JobId> arrays;
  const auto add_inputs = [&](const JobSpec& spec) {
    for (const PartSpec& part : spec.parts) {
      for (const Input& input : part.files.inputs) {
        if (input.source == Input::Source::upload) needed.trees.insert(input.digest);
        if (input.source == Input::Source::job) (input.whole_array ? arrays : needed.jobs).insert(input.job);
      }
    }
  };
  for (const JobEntry& job : jobs_.unfinished_after(JobId{})) {
    if (job.user != user) continue;
    needed.jobs.insert(job.id);
    add_inputs(*job.spec);
  }
  for (const auto& [last, array] : jobs_.arrays_to_split()) {
    if (array->user == user) add_inputs(*array->spec);
  }
  for (const JobId named : arrays) {
    const auto array = jobs_.array_of(named);
    for (JobId id = array ? array->id : named; array && id <= array->last(); id = successor(id))
      needed.jobs.insert(jobs_.latest_rerun_of(id));
  }
  return needed;
}

}  // namespace tutti::broker
