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
  for (const PartSpec& part : request.job.parts) {
    for (const Input& input : part.files.inputs) {
      if (auto refusal = check_input(call.user, input)) return refusal;
    }
  }
  return std::nullopt;
}

// A job that an input names is one of the dependencies, so it is known to exist.
std::optional<client::Refusal> SubmitHandler::check_input(const std::string& user, const Input& input) const {
  if (input.source == Input::Source::upload && input.digest.empty())
    return make_refusal("the input {} was not uploaded", excerpt(input.path));
  if (input.source != Input::Source::job) return std::nullopt;
  const JobEntry& earlier = *jobs_.find(input.job);
  if (earlier.user != user) return make_refusal("an input names job {}, which is another user's", input.job);
  const auto gives_it = [&](const PartSpec& part) {
    return !part.files.outputs.empty() &&
           (input.from.empty() || input.from.substr(0, input.from.find('.')) == part.name);
  };
  if (std::ranges::any_of(earlier.spec->parts, gives_it)) return std::nullopt;
  return make_refusal("an input names job {}, which has no part {}with outputs", input.job,
                      input.from.empty() ? "" : excerpt(input.from) + " ");
}

std::optional<client::Refusal> SubmitHandler::check_submitter(const Call& call, const JobSpec& spec) const {
  const Bounds& bounds = settings_.bounds;
  const auto& counts = jobs_.counts_of(call.user);
  if (spec.priority > default_priority && !call.administrator)
    return make_refusal("a priority above {} is for administrators", default_priority);
  if (std::ssize(jobs_.unfinished()) >= bounds.unfinished_jobs ||
      counts.unfinished >= bounds.unfinished_jobs_per_user) {
    return make_refusal("the broker takes at most {} unfinished jobs, and {} from one user",
                        bounds.unfinished_jobs, bounds.unfinished_jobs_per_user);
  }
  if (counts.bytes + estimated_bytes(spec) > bounds.unfinished_bytes_per_user) {
    return make_refusal(
        "one user's unfinished jobs may take at most {} MiB; wait for some to end, or keep large "
        "scripts and data in files on the clusters",
        bounds.unfinished_bytes_per_user >> 20);
  }
  if (spec.start) {
    if (auto refusal = check_fixed_start_count(counts.fixed_starts.size(), settings_.policy)) return refusal;
  }
  for (const auto& [kind, id] : spec.dependencies) {
    const JobEntry* other = jobs_.find(id);
    if (other == nullptr || !other->is_accepted())
      return make_refusal("its dependency names job {}, which the broker does not have", id);
    if (kind == Dependency::Kind::afterok && other->is_over() && other->state() != JobState::completed)
      return make_refusal("its dependency can never be met: job {} is {}", id, to_word(other->state()));
  }
  return std::nullopt;
}

client::Accepted SubmitHandler::accepted(JobId id) const {
  const JobEntry& job = *jobs_.find(id);
  return {id, notes_on_clusters(federation_, *job.spec, !job.forgoes_commands)};
}

JobEntry& SubmitHandler::add_job(const Call& call, client::Submit request) {
  Job job;
  job.id = std::exchange(jobs_.next_id, successor(jobs_.next_id));
  job.user = call.user;
  job.key = std::move(request.key);
  job.submitted = clock_.now();
  job.priority = request.job.priority;
  job.spec = std::make_shared<const JobSpec>(std::move(request.job));
  job.answer_submitter = [this, call, id = job.id](std::optional<std::string> refusal) {
    refusal ? call.refuse(*std::move(refusal)) : call.reply(accepted(id));
  };
  return jobs_.add(std::move(job));
}

}  // namespace tutti::broker
