#include "broker/engine/changes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "broker/engine/admission.hpp"
#include "broker/schedule/rules.hpp"

namespace tutti::broker {
namespace {

// The new end must reach every shepherd before the old one does.
constexpr Seconds least_notice{2};

JobSpec with_changes(JobSpec spec, const client::Update& request) {
  if (request.duration) spec.duration = request.duration;
  if (request.duration && spec.max_duration)
    spec.max_duration = std::max(*spec.max_duration, *request.duration);
  if (request.deadline) spec.deadline = request.deadline;
  if (request.not_before || request.start) {
    spec.not_before = request.not_before;
    spec.start = request.start;
  }
  return spec;
}

class Retiming : public std::enable_shared_from_this<Retiming> {
 public:
  Retiming(World& world, Scheduler& scheduler, const Tracked& job, ReplyTo to, JobSpec spec)
      : world_(world),
        scheduler_(scheduler),
        id_(job.id),
        to_(std::move(to)),
        spec_(std::make_shared<const JobSpec>(std::move(spec))) {}

  void begin(const std::string& owner) {
    vet(world_, owner, spec_,
        [self = shared_from_this()](const Vetting& vetting) { self->check_times(vetting); });
  }

 private:
  Tracked* still_waiting() {
    Tracked* job = world_.jobs.find(id_);
    if (job != nullptr && job->is_waiting()) return job;
    world_.replies.refuse(to_, fmt::format("job {} is no longer waiting", id_));
    return nullptr;
  }

  void check_times(const Vetting& vetting) {
    if (vetting.refusal) return world_.replies.refuse(to_, vetting.refusal->text);
    vetting_ = vetting;
    Tracked* job = still_waiting();
    if (job == nullptr) return;
    if (!vetting.complete || (!spec_->start && !spec_->deadline)) return apply(*job);

    Brief brief =
        brief_for(world_, hypothetical(job->user, spec_, vetting), clusters_to_ask(world_, job->needs));
    brief.explain = true;
    Errand errand{spec_->start ? std::vector<BookingKey>{} : scheduler_.line().yielding_to(*job),
                  world_.settings.timing.patience};
    if (job->plan) errand.replaces.push_back(job->booking());
    run_survey(
        world_, std::move(brief), std::move(errand), [self = shared_from_this()](const Survey& survey) {
          if (survey.findings().layouts.empty()) {
            return self->world_.replies.refuse(
                self->to_, "those times cannot be met: " + reason_from(survey.findings().blockers).text);
          }
          if (Tracked* same = self->still_waiting()) self->apply(*same);
        });
  }

  void apply(Tracked& job) {
    JobSpec spec = *spec_;
    spec.dependencies = job.spec->dependencies;
    job.spec = std::make_shared<const JobSpec>(std::move(spec));
    take_vetting(job, vetting_);
    job.retry_at = {};
    world_.journal.record(job, job.state, "its times were changed by " + to_.user);
    scheduler_.reconsider(job);
    if (job.plan && std::ranges::any_of(job.plan->legs, &Leg::placeholder)) {
      world_.lifecycle.withdraw(job, {"queued", "its times were changed"});
    } else if (job.plan) {
      job.plan->trouble = "its times were changed";
      job.plan->outdated = true;
    }
    world_.replies.send(to_, client::Done{});
  }

  World& world_;
  Scheduler& scheduler_;
  JobId id_;
  ReplyTo to_;
  std::shared_ptr<const JobSpec> spec_;
  Vetting vetting_;
};

bool runs_to_the_end(const Job& job, const Piece& piece) {
  return !piece.ended() && !job.spec->parts[piece.part].duration;
}

std::optional<std::string> bar_to_extension(World& world, Tracked& job, const JobSpec& spec) {
  const Plan& plan = *job.plan;
  const Time end = plan.start + *spec.duration;
  if (plan.stopping || world.now() + least_notice >= plan.end()) return "it is about to end";
  if (job.extending_to) return "it is being extended already";
  if (end < plan.end()) return "a running job cannot be shortened; it has " + to_text(plan.duration);
  if (auto flaw = find_flaw(spec)) return flaw->text;
  if (end > spec.deadline.value_or(never)) return "it would pass its deadline";
  if (auto breach = breach_of_rules(spec, job.user, world.policy())) return breach->detail;

  job.extending_to = end;
  auto added = world.claims_of(job, plan);
  job.extending_to.reset();
  std::erase_if(added, [&](const Claim& claim) { return claim.interval.end <= plan.end(); });
  for (Claim& claim : added) claim.interval.start = std::max(claim.interval.start, plan.end());
  if (const Fit fit = fit_of(added); !fit) return "other jobs then use up " + fit.full->name;
  return std::nullopt;
}

void conclude_extension(World& world, Tracked& job, const ReplyTo& to, const JobSpec& spec,
                        Federation::Answers& answers) {
  Plan& plan = *job.plan;
  const Time end = *std::exchange(job.extending_to, std::nullopt);
  std::optional<std::string> refusal;
  if (plan.stopping || world.now() + least_notice / 2 >= plan.end()) refusal = "it is about to end";
  for (std::size_t index = 0; index < answers.size(); ++index) {
    const auto* held = answer_as<peer::Held>(answers[index]);
    if (held != nullptr && !held->refusal) continue;
    refusal = fmt::format("on cluster {}, {}", plan.legs[index].cluster,
                          held != nullptr ? *held->refusal : "the agent does not answer");
  }
  world.journal.touch(job);
  if (!refusal) {
    for (Piece& piece : plan.pieces) {
      if (runs_to_the_end(job, piece)) piece.length += end - plan.end();
    }
    plan.duration = end - plan.start;
    job.spec = std::make_shared<const JobSpec>(spec);
    world.journal.record(job, job.state, fmt::format("extended to {} by {}", to_text(end), to.user));
  }
  world.lifecycle.retime(job);
  if (refusal) return world.replies.refuse(to, fmt::format("job {} was not extended: {}", job.id, *refusal));
  world.replies.send(to, client::Done{"it now ends at " + to_text(end)});
}

// Every agent first keeps the resources, and stores that. Only then is the new end stored and told.
void extend(World& world, Tracked& job, const ReplyTo& to, const JobSpec& spec) {
  if (const auto bar = bar_to_extension(world, job, spec))
    return world.replies.refuse(to, fmt::format("job {} was not extended: {}", job.id, *bar));
  job.extending_to = job.plan->start + *spec.duration;
  world.journal.touch(job);

  std::vector<Federation::Question> questions;
  for (const Leg& leg : job.plan->legs) {
    peer::Extend extension{.key = job.booking(), .end = *job.extending_to};
    for (const Piece& piece : job.plan->pieces) {
      if (piece.cluster == leg.cluster && runs_to_the_end(job, piece)) extension.parts.push_back(piece.name);
    }
    questions.push_back({&world.federation.at(leg.cluster), std::move(extension)});
  }
  world.federation.gather(std::move(questions), client::longest_poll,
                          [&world, to, spec, booking = job.booking()](Federation::Answers answers) {
                            if (Tracked* same = world.jobs.find(booking))
                              return conclude_extension(world, *same, to, spec, answers);
                            if (Tracked* other_run = world.jobs.find(booking.job))
                              other_run->extending_to.reset();
                            world.replies.refuse(
                                to, fmt::format("job {} ended before it could be extended", booking.job));
                          });
}

}  // namespace

void set_priority(World& world, Scheduler& scheduler, Tracked& job, int priority, const std::string& by) {
  if (priority == job.priority) return;
  job.promoted = priority > job.priority;
  job.priority = priority;
  world.journal.record(job, job.state, fmt::format("priority set to {} by {}", priority, by));
  if (!job.is_waiting()) return;
  scheduler.reconsider(job);
  if (priority == held_priority && job.plan) world.lifecycle.withdraw(job, {"held", "it is held"});
  // Whoever it blocked may now displace it.
  if (job.place == Place::reserved) scheduler.line().note_gain(nullptr);
}

void update(World& world, Scheduler& scheduler, Tracked& job, const ReplyTo& to,
            const client::Update& request) {
  JobSpec spec = with_changes(*job.spec, request);
  if (job.has_begun()) {
    if (request.duration && !request.start && !request.not_before) return extend(world, job, to, spec);
    return world.replies.refuse(to, fmt::format("job {} has begun, so only its duration can change", job.id));
  }
  auto refused = check_description(world, job.user, spec);
  if (!refused) refused = check_times(world, spec);
  if (refused) return world.replies.send(to, *std::move(refused));
  const auto allowed = world.policy().fixed_starts_per_user;
  if (spec.start && !job.spec->start && std::ssize(world.jobs.tally(job.user).fixed_starts) >= allowed) {
    return world.replies.refuse(to,
                                fmt::format("a user may hold at most {} jobs with a fixed start", allowed));
  }
  std::make_shared<Retiming>(world, scheduler, job, to, std::move(spec))->begin(job.user);
}

}  // namespace tutti::broker
