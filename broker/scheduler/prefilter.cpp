#include "broker/scheduler/prefilter.hpp"
#include "broker/scheduler/eligibility.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace tutti::broker {

std::optional<PrefilterFailure> Prefilter::check(const JobEntry& job) const {
  using enum PrefilterFailure::Kind;
  const Instant now = clock_.now();
  const JobSpec& spec = *job.spec;
  if (spec.not_before && *spec.not_before > now &&
      *spec.not_before > immediate_start(federation_, job, job.needs, now))
    return PrefilterFailure{not_before};

  // What is booked after this time may be the job's own reservation, or one that it can displace. So a lack
  // of room after it proves nothing.
  const bool displaces = preemptor_.may_displace_any(job);
  Time certain_until = job.plan() ? job.plan()->kept_from.value_or(job.plan()->start) : never;
  if (displaces) certain_until = std::min(certain_until, next_second(now) + Seconds{1});

  if (const auto part = part_without_room(job, certain_until)) return PrefilterFailure{resources, part};

  if (const AssociationLimits& limits = quotas_.limits_of(job); !limits.entries.empty()) {
    const Interval certain{immediate_start(federation_, job, job.needs, now),
                           std::min(next_second(now) + *spec.duration, certain_until)};
    std::vector<LimitUse> uses;
    limits.add_job_use(certain, uses);
    limits.add_part_use(job.least, certain, uses);
    if (const LimitFit fit = check_fit(uses); !fit) return PrefilterFailure{limit, {}, fit.exceeded};
  }

  if (!displaces && is_known_not_to_start(job)) return PrefilterFailure{resources};
  return std::nullopt;
}

std::optional<std::size_t> Prefilter::part_without_room(const JobEntry& job, Time certain_until) const {
  for (std::size_t part = 0; part < job.needs.size(); ++part) {
    if (job.needs[part].offset == Seconds{0} && !may_have_room(job.needs[part], certain_until)) return part;
  }
  return std::nullopt;
}

bool Prefilter::may_have_room(const PartNeeds& part, Time certain_until) const {
  std::int64_t nodes_in_all = 0;
  return any_cluster(federation_, part, [&](const Cluster& cluster) {
    if (!cluster.up) return false;
    const Time start = cluster.earliest_start(clock_.now());
    const Time until = std::min(start + part.length, certain_until - cluster.inventory.margin);
    if (until <= start) return true;
    const auto free = std::ranges::lower_bound(cluster.vacancy, until, {}, &VacancyStep::until);
    if (free == cluster.vacancy.end()) return part.minimum.whole_nodes == 0 && part.minimum.cores == 0;
    if (part.split) return (nodes_in_all += free->nodes) >= part.minimum.whole_nodes;
    return free->nodes >= part.minimum.whole_nodes && free->cores >= part.minimum.cores;
  });
}

// The failure says nothing of other jobs if it may be due to this job's own times, or if resources were freed
// while its probe was under way.
void Prefilter::note_cannot_start(const JobEntry& job) {
  const Generation generation = queue_.generation();
  if (job.plan() || job.spec->deadline || job.spec->not_before || job.tried_to_start_at != generation) return;
  if (std::exchange(cannot_start_as_of_, generation) != generation) cannot_start_.clear();
  Seconds& shortest = cannot_start_.try_emplace(job.signature(), forever).first->second;
  shortest = std::min(shortest, *job.spec->duration);
}

bool Prefilter::is_known_not_to_start(const JobEntry& job) const {
  if (job.plan() || cannot_start_as_of_ != queue_.generation()) return false;
  const auto shortest = cannot_start_.find(job.signature());
  return shortest != cannot_start_.end() && *job.spec->duration >= shortest->second;
}

void Prefilter::note_inadmissible(const JobEntry& job, Reason reason) {
  constexpr std::size_t most_remembered = 10'000;
  if (inadmissible_.size() >= most_remembered) inadmissible_.clear();
  if (!job.spec->not_before) inadmissible_[job.signature()] = {*job.spec->duration, std::move(reason)};
}

const Reason* Prefilter::known_inadmissible(const JobEntry& job) const {
  if (inadmissible_.empty() || !job.fully_checked || job.plan() || job.spec->start || job.spec->deadline)
    return nullptr;
  const auto known = inadmissible_.find(job.signature());
  const bool applies = known != inadmissible_.end() && *job.spec->duration >= known->second.from_duration;
  return applies ? &known->second.reason : nullptr;
}

Reason reason_from(const PrefilterFailure& failure, const JobEntry& job) {
  const JobSpec& spec = *job.spec;
  if (failure.kind == PrefilterFailure::Kind::not_before) return reason_from({not_before_blocker(spec)});
  if (failure.kind == PrefilterFailure::Kind::limit)
    return reason_from({{.code = failure.limit->code, .detail = "other jobs use up " + failure.limit->name}});

  if (!failure.part && spec.parts.size() > 1)
    return reason_from(
        {{.code = ReasonCode::resources, .detail = "its clusters cannot start all of its parts now"}});

  const PartSpec& part = spec.parts[failure.part.value_or(0)];
  const auto& names = part.clusters;
  if (names.size() != 1) {
    return reason_from({{part.name, "", ReasonCode::resources,
                         fmt::format("no cluster{}{} has room for part {} now", names.empty() ? "" : " of ",
                                     fmt::join(names, ", "), part.name)}});
  }
  return reason_from({{part.name, names[0], ReasonCode::resources,
                       fmt::format("cluster {} has no room for part {} now", names[0], part.name)}});
}

}  // namespace tutti::broker
