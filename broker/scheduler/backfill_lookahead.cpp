#include "broker/scheduler/backfill_lookahead.hpp"

#include <utility>

namespace tutti::broker {
namespace {

// With shorter round trips, the limit is the daemons' own work, which a wasted probe adds to.
constexpr Millis far_round_trip{10};

}  // namespace

bool BackfillLookahead::is_worth_a_probe(const JobEntry& job) const {
  const auto is_far = [](const Cluster& cluster) { return cluster.round_trip >= far_round_trip; };
  const auto lags = [&](const Cluster& cluster) { return cluster.is_lagging(clock_.now()); };
  if (under_way_ >= depth || !any_cluster(federation_, job.needs, is_far) ||
      any_cluster(federation_, job.needs, lags))
    return false;
  const auto earlier = probes_.find(job.id);
  return earlier == probes_.end() || !still_holds(*earlier->second, job);
}

void BackfillLookahead::probe(const JobEntry& job, SearchRequest request, WindowFinder::Options options) {
  const auto probe = std::make_shared<Probe>(job.plan_number(), queue_.generation(), revisions_for(job));
  probes_[job.id] = probe;
  ++under_way_;
  finder_.search(std::move(request), std::move(options), [this, probe](const WindowSearch& search) {
    --under_way_;
    const SearchResult& result = search.result();
    if (result.placements.empty() && result.unanswered.empty() && !result.exhausted) probe->failure = result;
  });
}

std::optional<SearchResult> BackfillLookahead::take_failure(const JobEntry& job) {
  const auto probe = probes_.extract(job.id);
  return probe && still_holds(*probe.mapped(), job) ? std::move(probe.mapped()->failure) : std::nullopt;
}

std::uint64_t BackfillLookahead::revisions_for(const JobEntry& job) const {
  std::uint64_t sum = 0;
  any_cluster(federation_, job.needs, [&](const Cluster& cluster) {
    sum += cluster.revision;
    return false;
  });
  return sum;
}

bool BackfillLookahead::still_holds(const Probe& probe, const JobEntry& job) const {
  return probe.plan == job.plan_number() && !queue_.freed_since(job, probe.generation) &&
         probe.revisions == revisions_for(job);
}

}  // namespace tutti::broker
