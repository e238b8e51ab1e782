#include "broker/jobs/transfer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "broker/jobs/job.hpp"

namespace tutti::broker {
namespace {

// A job that is staged sooner than expected is moved up, so the guess errs on the slow side.
constexpr std::int64_t unmeasured_rate = 20'000'000;  // bytes a second
constexpr double files_a_second = 5000;
constexpr double longest_guess = 30 * 86400;  // seconds

// Of the inputs that the job could need on the cluster, and that have not set out for it.
Millis guess_time_to_stage(const Job& job, const Cluster& cluster) {
  std::map<std::string_view, const Input*> lacking;
  const auto name_of = [](const Input& input) -> const std::string& {
    return input.source == Input::Source::url ? input.from : input.digest;
  };
  for (std::size_t part = 0; part < job.spec->parts.size(); ++part) {
    if (!may_go_to(job, part, cluster.name)) continue;
    for (const Input& input : job.spec->parts[part].files.inputs) lacking.emplace(name_of(input), &input);
  }
  for (const PartTransfer& transfer : job.transfers) {
    if (transfer.cluster != cluster.name) continue;
    for (const Input& input : job.spec->parts[transfer.index].files.inputs) lacking.erase(name_of(input));
  }
  if (lacking.empty()) return Millis{0};

  const auto rate = static_cast<double>(cluster.inventory.staging_rate > 0 ? cluster.inventory.staging_rate
                                                                           : unmeasured_rate);
  double seconds = 0;
  for (const auto& [name, input] : lacking)
    seconds += static_cast<double>(input->bytes) / rate + static_cast<double>(input->files) / files_a_second;
  return Seconds{static_cast<std::int64_t>(std::min(seconds, longest_guess))} + job.staging_overrun;
}

}  // namespace

std::string PartTransfer::text() const {
  std::string text = fmt::format(
      "part {} is {} cluster {}", part,
      step == peer::TransferStep::stage_in ? "getting its inputs on" : "saving its outputs from", cluster);
  if (!progress.detail.empty()) text += ": " + progress.detail;
  if (progress.bytes > 0) text += ", " + bytes_text(progress.bytes);
  if (progress.bytes > 0 && progress.total) text += " of " + bytes_text(*progress.total);
  return text;
}

const PartTransfer* transfer_under_way(const Job& job, peer::TransferStep step) {
  const auto found = std::ranges::find_if(
      job.transfers, [step](const PartTransfer& each) { return each.is_under_way(step); });
  return found == job.transfers.end() ? nullptr : &*found;
}

Time earliest_start_with_inputs(const Job& job, const Cluster& cluster, Instant now) {
  Millis left = guess_time_to_stage(job, cluster);
  for (const PartTransfer& transfer : job.transfers) {
    // Without some room to spare, the job would have to move again and again.
    if (transfer.cluster == cluster.name && !transfer.was_staged)
      left = std::max(left, (transfer.expected_end - now) * 5 / 4);
  }
  return std::max(cluster.earliest_start(now), next_second(now + left));
}

bool is_kept_with_inputs(const Job& job) {
  if (!job.is_booked()) return false;
  // A slow transfer is not thrown away for a start that rests on the same guess.
  return job.stays_with_inputs || (job.staging_overrun > Millis{0} && !job.plan()->must_move &&
                                   transfer_under_way(job, peer::TransferStep::stage_in) != nullptr);
}

bool may_go_to(const Job& job, std::size_t part, const std::string& cluster) {
  const PartSpec& spec = job.spec->parts[part];
  if (!is_kept_with_inputs(job) || spec.files.empty()) return may_use(spec, cluster);
  return std::ranges::any_of(job.transfers, [&](const PartTransfer& transfer) {
    return transfer.index == part && transfer.cluster == cluster;
  });
}

bool has_inputs(const JobSpec& spec) {
  return std::ranges::any_of(spec.parts, [](const PartSpec& part) {
    return !part.files.inputs.empty() || !part.files.keep.empty();
  });
}

}  // namespace tutti::broker
