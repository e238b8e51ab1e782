#include "broker/jobs/transfer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "broker/jobs/job.hpp"

namespace tutti::broker {
namespace {

// A job that is staged sooner than expected is moved up, so the guess errs on the slow side.
constexpr std::int64_t unmeasured_rate = 20'000'000;  // bytes a second
constexpr double files_a_second = 5000;
constexpr double longest_guess = 30 * 86400;  // seconds

Seconds time_to_stage(const JobSpec& spec, const Cluster& cluster) {
  std::set<std::string_view> counted;
  const auto rate = static_cast<double>(cluster.inventory.staging_rate > 0 ? cluster.inventory.staging_rate
                                                                           : unmeasured_rate);
  double seconds = 0;
  for (const PartSpec& part : spec.parts) {
    for (const Input& input : part.files.inputs) {
      if (may_use(part, cluster.name) &&
          counted.insert(input.source == Input::Source::url ? input.from : input.digest).second)
        seconds +=
            static_cast<double>(input.bytes) / rate + static_cast<double>(input.files) / files_a_second;
    }
  }
  return Seconds{static_cast<std::int64_t>(std::min(seconds, longest_guess))};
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
  std::optional<Millis> left;
  for (const PartTransfer& transfer : job.transfers) {
    if (transfer.cluster != cluster.name) continue;
    // Without some room to spare, the job would have to move again and again.
    left = std::max(left.value_or(Millis{0}),
                    transfer.was_staged ? Millis{0} : (transfer.expected_end - now) * 5 / 4);
  }
  return std::max(cluster.earliest_start(now),
                  next_second(now + (left ? *left : time_to_stage(*job.spec, cluster))));
}

bool has_inputs(const JobSpec& spec) {
  return std::ranges::any_of(spec.parts, [](const PartSpec& part) {
    return !part.files.inputs.empty() || !part.files.keep.empty();
  });
}

}  // namespace tutti::broker
