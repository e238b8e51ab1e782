#include "broker/engine/submit.hpp"

#include <utility>

#include "broker/clusters/suitability.hpp"
#include "broker/engine/validation.hpp"
#include "core/model/text.hpp"

namespace tutti::broker {

// The job takes its id and its position in the queue at once, but nobody hears of it until it is accepted.
void SubmitHandler::submit(const Call& call, client::Submit request) {
  if (const JobEntry* earlier = jobs_.find(call.user, request.key)) {
    if (earlier->is_accepted()) return call.reply(accepted(earlier->id));
    return call.refuse("that submission is still being looked at", client::RefusalKind::busy);
  }
  if (auto refusal = check(call, request)) {
    journal_.measure(Measurement::Kind::refusal);
    return call.reply(*std::move(refusal));
  }

  JobEntry& job = add_job(call, std::move(request));
  dependencies_.track(job);
  scheduler_.replan(job);
  feasibility_.check_feasible(job.user, job.spec, [this, &job](Feasibility feasibility) {
    if (feasibility.refusal) return lifecycle_.reject(job, std::move(feasibility.refusal->text));
    lifecycle_.validate(job);
    feasibility.apply_to(job);
    scheduler_.replan(job);
    // Only planning can tell whether a fixed start or a deadline can be met,
    // so the scheduler answers for those.
    if (!feasibility.fully_checked || (!job.spec->start && !job.spec->deadline)) lifecycle_.accept(job);
  });
}

std::optional<client::Refusal> SubmitHandler::check(const Call& call, client::Submit& request) const {
  constexpr std::size_t longest_key = 256;
  if (request.key.size() > longest_key)
    return client::Refusal{client::RefusalKind::invalid,
                           fmt::format("a key has at most {} bytes", longest_key)};
  if (auto refusal = check_description(request.job, call.user, settings_.policy, federation_, clock_.now()))
    return refusal;
  if (auto refusal = check_times(request.job, clock_.now())) return refusal;
  if (auto refusal = check_submitter(call, request.job)) return refusal;
  if (auto refusal = check_dependencies(request.job.dependencies, request.job.array.has_value(), jobs_))
    return refusal;
  for (const PartSpec& part : request.job.parts) {
    for (const Input& input : part.files.inputs) {
      if (auto refusal = check_input(call.user, input)) return refusal;
    }
  }
  return std::nullopt;
}

std::optional<client::Refusal> SubmitHandler::check_input(const std::string& user, const Input& input) const {
  if (input.source == Input::Source::upload && input.digest.empty())
    return make_refusal("the input {} was not uploaded", excerpt(input.path));
  if (input.source != Input::Source::job) return std::nullopt;
  const JobEntry* entry = jobs_.find(input.job);
  const auto array = jobs_.array_of(input.job);
  if (entry != nullptr ? !entry->is_accepted() : !array)
    return make_refusal("an input names job {}, which the broker does not have", input.job);
  constexpr std::int64_t most_members = 10'000;
  if (input.whole_array && (!array || array->size() > most_members))
    return make_refusal("an input names {}[], which must be an array of at most {} members", input.job,
                        most_members);
  const JobSpec& earlier = entry != nullptr ? *entry->spec : *array->spec;
  if ((entry != nullptr ? entry->user : array->user) != user)
    return make_refusal("an input names job {}, which is another user's", input.job);
  const auto gives_it = [&](const PartSpec& part) {
    return !part.files.outputs.empty() &&
           (input.from.empty() || input.from.substr(0, input.from.find('.')) == part.name);
  };
  if (std::ranges::any_of(earlier.parts, gives_it)) return std::nullopt;
  return make_refusal("an input names job {}, which has no part {}with outputs", input.job,
                      input.from.empty() ? "" : excerpt(input.from) + " ");
}

std::optional<client::Refusal> SubmitHandler::check_submitter(const Call& call, const JobSpec& spec) const {
  const Bounds& bounds = settings_.bounds;
  const auto& counts = jobs_.counts_of(call.user);
  if (spec.priority > default_priority && !call.administrator)
    return make_refusal("a priority above {} is for administrators", default_priority);
  const std::int64_t jobs = spec.array ? spec.array->size() : 1;
  if (jobs_.count_unfinished() + jobs > bounds.unfinished_jobs ||
      counts.unfinished + jobs > bounds.unfinished_jobs_per_user) {
    return make_refusal("the broker takes at most {} unfinished jobs, and {} from one user",
                        bounds.unfinished_jobs, bounds.unfinished_jobs_per_user);
  }
  if (counts.bytes + estimated_bytes(spec) > bounds.unfinished_bytes_per_user) {
    return make_refusal(
        "one user's unfinished jobs may take at most {} MiB; wait for some to end, or keep large "
        "scripts and data in files on the clusters",
        bounds.unfinished_bytes_per_user >> 20);
  }
  if (!spec.start) return std::nullopt;
  return check_fixed_start_count(counts.fixed_starts.size() + static_cast<std::size_t>(jobs - 1),
                                 settings_.policy);
}

client::Accepted SubmitHandler::accepted(JobId id) const {
  const JobEntry& job = *jobs_.find(id);
  client::Accepted reply{id, notes_on_clusters(federation_, *job.spec, !job.forgoes_commands),
                         job.array ? job.array->size() : 0};
  if (job.spec->notify && !settings_.notifies)
    reply.notes.emplace_back(
        "this broker sends no notifications, as its file has no [notify]; only a Slurm site may mail about a "
        "script");
  for (const Dependency& dependency : job.spec->dependencies) {
    const auto array = jobs_.array_of(dependency.job);
    if (array && array->id == dependency.job && array->size() > 1 && !dependency.whole_array)
      reply.notes.push_back(
          fmt::format("it waits only for job {0}; write {0}[] for that job's whole array", array->id));
  }
  if (job.awaits_rerun_of)
    reply.notes.push_back(
        fmt::format("{} did not complete, so job {} waits until `tutti update` points it at a rerun",
                    awaited_text(*job.awaits_rerun_of), id));
  return reply;
}

// An array's first member stands for it until it is accepted.
JobEntry& SubmitHandler::add_job(const Call& call, client::Submit request) {
  Job job;
  job.id = jobs_.next_id;
  job.user = call.user;
  job.key = std::move(request.key);
  job.submitted = clock_.now();
  job.priority = request.job.priority;
  if (request.job.array) {
    const ArrayRecord record{{}, job.id, job.user, job.submitted, successor(job.id)};
    job.array = std::make_shared<JobArray>(record, std::move(request.job));
    job.spec = job.array->spec;
    jobs_.add(job.array);
  } else {
    job.spec = std::make_shared<const JobSpec>(std::move(request.job));
  }
  jobs_.next_id = successor(job.array ? job.array->last() : job.id);

  job.answer_submitter = [this, call, id = job.id,
                          repeated = std::move(request.repeats)](std::optional<std::string> refusal) {
    if (refusal) return call.refuse(*std::move(refusal));
    note_reruns(*jobs_.find(id), repeated);
    call.reply(accepted(id));
  };
  return jobs_.add(std::move(job));
}

void SubmitHandler::note_reruns(const Job& first, std::span<const JobId> repeated) {
  const std::int64_t count = std::min(std::ssize(repeated), first.array ? first.array->size() : 1);
  for (std::int64_t position = 0; position < count; ++position) {
    JobEntry* earlier = jobs_.find(repeated[position]);
    if (earlier == nullptr || earlier->user != first.user) continue;
    earlier->resubmitted_as = successor(first.id, position);
    journal_.save(*earlier);
  }
}

}  // namespace tutti::broker
