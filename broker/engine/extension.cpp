#include "broker/engine/extension.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "broker/placement/rules.hpp"

namespace tutti::broker {
namespace {

// The new end must reach every shepherd before the old one does.
constexpr Seconds least_notice{2};

bool runs_to_the_end(const Job& job, const Piece& piece) {
  return !piece.ended() && !job.spec->parts[piece.part].duration;
}

std::optional<std::string> bar_to_extension(World& world, Tracked& job, const JobSpec& spec) {
  const Plan& plan = *job.plan;
  const Time end = plan.start + *spec.duration;
  if (plan.stopping || world.now() + least_notice >= plan.end()) return "it is about to end";
  if (job.extending_to) return "it is being extended already";
  if (end < plan.end()) return "a running job cannot be shortened; it has " + to_text(plan.duration);
  if (auto flaw = find_spec_error(spec)) return flaw->text;
  if (end > spec.deadline.value_or(never)) return "it would pass its deadline";
  if (auto breach = find_rule_violation(spec, job.user, world.policy())) return breach->detail;

  job.extending_to = end;
  auto added = world.claims_of(job, plan);
  job.extending_to.reset();
  std::erase_if(added, [&](const LimitUse& claim) { return claim.interval.end <= plan.end(); });
  for (LimitUse& claim : added) claim.interval.start = std::max(claim.interval.start, plan.end());
  if (const LimitFit fit = check_fit(added); !fit) return "other jobs then use up " + fit.exceeded->name;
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

}  // namespace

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

}  // namespace tutti::broker
