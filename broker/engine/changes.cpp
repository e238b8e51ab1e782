#include "broker/engine/changes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "broker/engine/admission.hpp"
#include "broker/engine/extension.hpp"

namespace tutti::broker {
namespace {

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

    SearchRequest brief =
        brief_for(world_, hypothetical(job->user, spec_, vetting), clusters_to_ask(world_, job->needs));
    brief.explain = true;
    Errand errand{spec_->start ? std::vector<BookingKey>{} : scheduler_.line().yielding_to(*job),
                  world_.settings.timing.patience};
    if (job->plan) errand.replaces.push_back(job->booking());
    run_survey(world_, std::move(brief), std::move(errand),
               [self = shared_from_this()](const WindowSearch& survey) {
                 if (survey.result().placements.empty()) {
                   return self->world_.replies.refuse(
                       self->to_, "those times cannot be met: " + reason_from(survey.result().blockers).text);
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
      world_.lifecycle.withdraw(job, {ReasonCode::queued, "its times were changed"});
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

}  // namespace

void set_priority(World& world, Scheduler& scheduler, Tracked& job, int priority, const std::string& by) {
  if (priority == job.priority) return;
  job.promoted = priority > job.priority;
  job.priority = priority;
  world.journal.record(job, job.state, fmt::format("priority set to {} by {}", priority, by));
  if (!job.is_waiting()) return;
  scheduler.reconsider(job);
  if (priority == held_priority && job.plan) world.lifecycle.withdraw(job, {ReasonCode::held, "it is held"});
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
