#include "broker/engine/extend.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "broker/placement/rules.hpp"

namespace tutti::broker {
namespace {

// The new end must reach every shepherd before the old end has come.
constexpr Seconds least_notice{2};

std::string not_extended(JobId job, const std::string& why) {
  return fmt::format("job {} was not extended: {}", job, why);
}

// A job that began late counts its duration from its fixed start.
Time extended_end(const Plan& plan, const JobSpec& spec) {
  return spec.start.value_or(plan.start) + *spec.duration;
}

}  // namespace

void ExtendHandler::extend(const Call& call, Job& job, const JobSpec& spec) {
  if (const auto why = why_not_allowed(job, spec)) return call.refuse(not_extended(job.id, *why));
  const Plan& plan = *job.plan();
  const Time end = extended_end(plan, spec);
  lifecycle_.begin_extension(job, end);

  std::vector<Federation::AddressedMessage> questions;
  for (const ClusterBooking& booking : plan.bookings) {
    peer::Extend extension{.key = job.key_of(booking), .end = end};
    for (const PlannedPart& part : plan.parts) {
      if (part.cluster == booking.cluster && job.runs_to_the_end(part)) extension.parts.push_back(part.name);
    }
    questions.push_back({&federation_.at(booking.cluster), std::move(extension)});
  }
  federation_.ask(std::move(questions), client::longest_poll,
                  [this, call, booking = job.booking_key(), spec](Federation::Answers answers) {
                    conclude(call, booking, spec, std::move(answers));
                  });
}

std::optional<std::string> ExtendHandler::why_not_allowed(const Job& job, const JobSpec& spec) const {
  const Plan& plan = *job.plan();
  const Time end = extended_end(plan, spec);
  if (job.phase() == Phase::stopping || clock_.now() + least_notice >= plan.end())
    return "it is about to end";
  if (end < plan.end()) return "a running job cannot be shortened; it has " + to_text(plan.duration);
  if (auto error = find_timing_error(spec)) return error->text;
  if (end > spec.deadline.value_or(never)) return "it would pass its deadline";
  if (auto violation = find_rule_violation(spec, job.user, policy_, clock_.now())) return violation->detail;

  // The job is charged up to its present end already, so only the added time has to fit.
  auto added = quotas_.uses_of(job, plan, end);
  std::erase_if(added, [&](const LimitUse& use) { return use.interval.end <= plan.end(); });
  for (LimitUse& use : added) use.interval.start = std::max(use.interval.start, plan.end());
  if (const LimitFit fit = check_fit(added); !fit) return "other jobs then use up " + fit.exceeded->name;
  return std::nullopt;
}

std::optional<std::string> ExtendHandler::why_not_agreed(const Job& job, Federation::Answers& answers) const {
  const Plan& plan = *job.plan();
  std::optional<std::string> why;
  if (job.phase() == Phase::stopping || clock_.now() + least_notice / 2 >= plan.end())
    why = "it is about to end";
  for (std::size_t index = 0; index < answers.size(); ++index) {
    const auto* held = answer_as<peer::Held>(answers[index]);
    if (held != nullptr && !held->refusal) continue;
    why = fmt::format("on cluster {}, {}", plan.bookings[index].cluster,
                      held != nullptr ? *held->refusal : "the agent does not answer");
  }
  return why;
}

void ExtendHandler::conclude(const Call& call, BookingKey booking, const JobSpec& spec,
                             Federation::Answers answers) {
  Job* job = jobs_.find(booking);
  if (job == nullptr) {
    if (Job* ended = jobs_.find(booking.job)) lifecycle_.abandon_extension(*ended, booking);
    return call.refuse(fmt::format("job {} ended before it could be extended", booking.job));
  }
  if (const auto why = why_not_agreed(*job, answers)) {
    lifecycle_.abandon_extension(*job, booking);
    return call.refuse(not_extended(job->id, *why));
  }
  lifecycle_.complete_extension(*job, spec, call.user);
  call.reply(client::Done{"it now ends at " + to_text(job->plan()->end())});
}

}  // namespace tutti::broker
