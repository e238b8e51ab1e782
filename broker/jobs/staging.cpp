// A job's files. Its inputs set out when it is first booked, no part has its go before all of them are in
// place, and the job is not over until its outputs are safe.
#include <fmt/core.h>

#include <algorithm>

#include "broker/jobs/lifecycle.hpp"

namespace tutti::broker {
namespace {

using Step = peer::TransferStep;

// How long a transfer may make no progress. A job that would run again has an earlier checkpoint to fall back
// on.
constexpr Seconds longest_stall = std::chrono::hours{1};
constexpr Seconds longest_stall_of_results = std::chrono::hours{24};

// A move that would gain or save less than this is not worth making.
constexpr Seconds smallest_move{1};

std::string failure_text(const PartTransfer& transfer) {
  if (transfer.step == Step::stage_in)
    return fmt::format("the files of part {} cannot be put in place on cluster {}: {}", transfer.part,
                       transfer.cluster, *transfer.progress.failure);
  return fmt::format("the outputs of part {} were not saved: {}; look for them in {} on cluster {}",
                     transfer.part, *transfer.progress.failure, transfer.progress.folder, transfer.cluster);
}

Seconds longest_lead(const Plan& plan, const Federation& federation) {
  Seconds lead{0};
  for (const ClusterBooking& booking : plan.bookings)
    lead = std::max(lead, federation.at(booking.cluster).inventory.lead);
  return lead;
}

}  // namespace

void Lifecycle::stage_inputs(Job& job, const JobSpec& launches) {
  const Plan& plan = *job.plan_;
  job.stays_with_inputs = false;
  std::erase_if(job.transfers, [&](const PartTransfer& transfer) {
    const auto part = std::ranges::find(plan.parts, transfer.part, &PlannedPart::name);
    const bool has_moved = part == plan.parts.end() || part->cluster != transfer.cluster;
    if (has_moved) clean_up(job, transfer, false);
    return has_moved;
  });
  for (const PlannedPart& part : plan.parts) {
    if (job.spec->parts[part.part].files.empty()) continue;
    auto transfer = std::ranges::find(job.transfers, part.name, &PartTransfer::part);
    if (transfer == job.transfers.end())
      transfer = job.transfers.insert(transfer, {part.name, part.part, part.cluster});
    transfer->attempt = plan.attempt;
    if (std::exchange(transfer->progress.done, false)) transfer->progressed_at = now();
    send_transfer(job, launches, *transfer);
  }
}

void Lifecycle::send_transfer(const Job& job, const JobSpec& launches, const PartTransfer& transfer) {
  const PartSpec& part = launches.parts[transfer.index];
  peer::Transfer message{{job.id, job.run, transfer.part, job.user},
                         transfer.step,
                         transfer.attempt,
                         part.launch_on(transfer.cluster).workdir,
                         part.files};
  if (!job.spec->may_run_again()) message.files.keep.clear();
  federation_.send(transfer.cluster, std::move(message), part.files.estimated_bytes());
}

void Lifecycle::resume_transfers(Job& job, const std::string& cluster) {
  for (PartTransfer& transfer : job.transfers) {
    if (transfer.cluster != cluster || transfer.progress.done) continue;
    transfer.progressed_at = now();
    send_transfer(job, *descriptions_.with_launches(job), transfer);
  }
}

bool Lifecycle::observe_transfer(Job& job, const std::string& cluster, peer::TransferStatus status) {
  const auto transfer = std::ranges::find(job.transfers, status.part.part, &PartTransfer::part);
  if (transfer == job.transfers.end() || transfer->cluster != cluster || status.part.run != job.run)
    return false;
  if (!transfer->is_under_way(status.step) || status.attempt != transfer->attempt) return true;

  peer::TransferProgress& progress = transfer->progress;
  if (status.progress.bytes != progress.bytes) transfer->progressed_at = now();
  if (status.progress.folder.empty()) status.progress.folder = progress.folder;
  progress = std::move(status.progress);
  progress.done |= progress.failure.has_value();
  transfer->expected_end = now() + std::clamp<Millis>(progress.left, Millis{0}, std::chrono::days{30});
  journal_.mark_changed(job);
  if (progress.done) finish_transfer(job, *transfer);
  return true;
}

void Lifecycle::finish_transfer(Job& job, PartTransfer& transfer) {
  journal_.save(job);
  if (transfer.step == Step::stage_out) {
    const peer::TransferProgress& progress = transfer.progress;
    const std::string lack = progress.failure
                                 ? failure_text(transfer)
                                 : fmt::format("outputs of part {}: {}", transfer.part, progress.detail);
    if (progress.failure || !progress.detail.empty()) journal_.record(job, lack, true);
    return;
  }
  if (transfer.progress.failure)
    return finish(job, JobState::failed, {ReasonCode::staging, failure_text(transfer)});
  if (std::exchange(transfer.was_staged, true) || !job.is_booked() ||
      transfer_under_way(job, Step::stage_in) != nullptr)
    return;

  // A firm plan was to start as soon as its inputs allowed. Any other is moved up when resources are freed.
  Plan& plan = *job.plan_;
  const Time soonest = std::max(next_second(now()) + 2 * longest_lead(plan, federation_),
                                job.spec->not_before.value_or(Time{}));
  if (plan.kind == Plan::Kind::firm && !job.spec->start && plan.start > soonest + smallest_move)
    move_for_inputs(job, "its inputs are in place early");
}

void Lifecycle::move_for_inputs(Job& job, std::string why) {
  if (job.plan_->must_move) return;
  job.plan_->must_move = std::move(why);
  job.plan_->start_is_outdated = true;
  job.stays_with_inputs = true;
  journal_.save(job);
}

// Moves a job whose inputs will be late, before its clusters give it nodes that would idle.
Instant Lifecycle::await_inputs(Job& job) {
  const Plan& plan = *job.plan_;
  const Instant last_chance = plan.start - longest_lead(plan, federation_) - smallest_move;
  const bool may_move = !job.spec->start && job.phase() != Phase::gathering && plan.is_secured();
  Instant due = never;
  for (PartTransfer& transfer : job.transfers) {
    if (!transfer.is_under_way(Step::stage_in)) continue;
    if (federation_.at(transfer.cluster).is_reachable())
      due = std::min(due, give_up_if_stalled(job, transfer, longest_stall));
    if (!job.is_booked()) return never;
    if (!may_move || plan.must_move || transfer.expected_end <= plan.start + smallest_move) continue;
    if (now() < last_chance) {
      due = std::min(due, last_chance);
    } else {
      job.staging_overrun += transfer.expected_end - plan.start;
      move_for_inputs(job, transfer.text());
    }
  }
  return due;
}

Instant Lifecycle::give_up_if_stalled(Job& job, PartTransfer& transfer, Seconds limit) {
  if (transfer.progressed_at == Instant{}) transfer.progressed_at = now();
  if (now() < transfer.progressed_at + limit) return transfer.progressed_at + limit;
  const std::string& detail = transfer.progress.detail;
  abandon_transfer(
      job, transfer,
      fmt::format("nothing moved for {}{}", to_text(limit), detail.empty() ? "" : " (" + detail + ")"));
  return never;
}

void Lifecycle::abandon_transfer(Job& job, PartTransfer& transfer, std::string why) {
  transfer.progress.failure = std::move(why);
  transfer.progress.done = true;
  finish_transfer(job, transfer);
}

void Lifecycle::save_outputs(Job& job, const PlannedPart& part) {
  const auto transfer = std::ranges::find(job.transfers, part.name, &PartTransfer::part);
  const PartFiles& files = job.spec->parts[part.part].files;
  if (transfer == job.transfers.end() ||
      (files.outputs.empty() && (files.keep.empty() || !job.spec->may_run_again())))
    return;
  transfer->step = Step::stage_out;
  transfer->progressed_at = now();
  transfer->progress = {.folder = std::move(transfer->progress.folder)};
  if (!federation_.at(part.cluster).is_reachable())
    return abandon_transfer(job, *transfer, "the cluster does not answer");
  send_transfer(job, *descriptions_.with_launches(job), *transfer);
}

// Returns when to look again, or nothing if there is nothing more to wait for.
std::optional<Instant> Lifecycle::await_outputs(Job& job) {
  const Verdict& verdict = *job.plan_->verdict;
  const Seconds limit = would_run_again(job, verdict) ? longest_stall : longest_stall_of_results;
  Instant due = never;
  for (PartTransfer& transfer : job.transfers) {
    if (transfer.is_under_way(Step::stage_out)) due = std::min(due, give_up_if_stalled(job, transfer, limit));
  }
  return due < never ? std::optional{due} : std::nullopt;
}

// The job's verdict, unless that is `completed` and outputs were not saved.
Verdict Lifecycle::verdict_with_outputs(const Job& job) {
  for (const PartTransfer& transfer : job.transfers) {
    if (job.plan_->verdict->state == JobState::completed && transfer.progress.failure &&
        !job.spec->parts[transfer.index].files.outputs.empty())
      return {job.cancel_requested ? JobState::cancelled : JobState::failed,
              {ReasonCode::staging, failure_text(transfer)}};
  }
  return *job.plan_->verdict;
}

void Lifecycle::stop_saving_outputs(Job& job, const std::string& by) {
  for (PartTransfer& transfer : job.transfers) {
    if (transfer.is_under_way(Step::stage_out)) abandon_transfer(job, transfer, "cancelled by " + by);
  }
}

// A folder goes at once only if the part never ran, or if it ended well and all that it left is safe.
void Lifecycle::clean_up_folders(Job& job) {
  job.staging_overrun = {};
  for (const PartTransfer& transfer : std::exchange(job.transfers, {})) {
    const PlannedPart* part = nullptr;
    if (job.plan_ && job.plan_->go_stage)
      part = &*std::ranges::find(job.plan_->parts, transfer.part, &PlannedPart::name);
    const bool ran = part != nullptr && job.plan_->has_go(*part);
    const bool is_saved = ran && transfer.step == Step::stage_out && transfer.progress.done &&
                          !transfer.progress.failure && transfer.progress.detail.empty() &&
                          !job.spec->parts[transfer.index].files.outputs.empty() && part->status.outcome &&
                          part->status.outcome->exit_code == 0;
    clean_up(job, transfer, ran && !is_saved);
  }
}

void Lifecycle::clean_up(const Job& job, const PartTransfer& transfer, bool keeps_folder) {
  federation_.send(transfer.cluster, peer::Transfer{.part = {job.id, job.run, transfer.part, job.user},
                                                    .step = Step::clean_up,
                                                    .keeps_folder = keeps_folder});
}

}  // namespace tutti::broker
