#include "broker/engine/screening.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/container_hash/hash.hpp>

namespace tutti::broker {
namespace {

using boost::hash_combine;

void add_to_hash(std::size_t& hash, const std::vector<Resource>& resources) {
  hash_combine(hash, resources.size());
  for (const auto& [type, count, exclusive, unit, with] : resources) {
    hash_combine(hash, std::tie(type, count.min, exclusive, unit));
    add_to_hash(hash, with);
  }
}

void add_to_hash(std::size_t& hash, const Constraint& constraint) {
  hash_combine(hash, std::tuple{static_cast<int>(constraint.op), constraint.terms.size()});
  hash_combine(hash, constraint.values);
  for (const Constraint& term : constraint.terms) add_to_hash(hash, term);
}

// What is booked from `doubtful_from` on may be the job's own, or yield to it, and so proves nothing.
bool has_room(World& world, const Need& need, Time doubtful_from) {
  std::int64_t nodes_in_all = 0;
  return any_cluster(world, need, [&](const Cluster& cluster) {
    if (!cluster.up) return false;
    const Time start = cluster.soonest(world.now());
    const Time until = std::min(start + need.length, doubtful_from - cluster.inventory.margin);
    if (until <= start) return true;
    const auto free = std::ranges::lower_bound(cluster.vacancy, until, {}, &VacancyStep::until);
    if (free == cluster.vacancy.end()) return need.floor.whole_nodes == 0 && need.floor.cores == 0;
    if (need.split) return (nodes_in_all += free->nodes) >= need.floor.whole_nodes;
    return free->nodes >= need.floor.whole_nodes && free->cores >= need.floor.cores;
  });
}

}  // namespace

Time latest_soonest(World& world, const Tracked& job) {
  Time latest = next_second(world.now());
  for (const Need& need : job.needs) {
    any_cluster(world, need, [&](const Cluster& cluster) {
      if (cluster.up) latest = std::max(latest, cluster.soonest(world.now()));
      return false;
    });
  }
  return latest;
}

std::optional<Hindrance> screen(World& world, const WaitingLine& line, const Tracked& job) {
  const JobSpec& spec = *job.spec;
  if (spec.not_before && *spec.not_before > world.now() && *spec.not_before > latest_soonest(world, job)) {
    return Hindrance{Hindrance::Kind::not_before};
  }
  const bool displaces = line.outranks_a_reservation(job);
  const Time now = next_second(world.now());
  Time doubtful_from = job.plan ? job.plan->kept_from.value_or(job.plan->start) : never;
  if (displaces) doubtful_from = std::min(doubtful_from, now + Seconds{1});

  for (std::size_t part = 0; part < job.needs.size(); ++part) {
    if (job.needs[part].offset == Seconds{0} && !has_room(world, job.needs[part], doubtful_from)) {
      return Hindrance{Hindrance::Kind::room, part};
    }
  }
  if (const AssociationLimits& budget = world.budget_of(job); !budget.entries.empty()) {
    const Interval certain{latest_soonest(world, job), std::min(now + *spec.duration, doubtful_from)};
    std::vector<LimitUse> claims;
    budget.add_job_use(certain, claims);
    budget.add_part_use(job.least, certain, claims);
    if (const LimitFit fit = check_fit(claims); !fit)
      return Hindrance{Hindrance::Kind::limit, 0, fit.exceeded};
  }
  if (!displaces && line.is_known_to_lack_room(job)) return Hindrance{};
  return std::nullopt;
}

Reason reason_from(const Hindrance& hindrance, const Tracked& job) {
  const JobSpec& spec = *job.spec;
  if (hindrance.kind == Hindrance::Kind::not_before) {
    return reason_from({{"", "", ReasonCode::not_before,
                         "it may not start before " + to_text(*spec.not_before), spec.not_before}});
  }
  if (hindrance.kind == Hindrance::Kind::limit) {
    return reason_from(
        {{.code = hindrance.calendar->code, .detail = "other jobs use up " + hindrance.calendar->name}});
  }
  const PartSpec& part = spec.parts[hindrance.part];
  const auto& names = part.clusters;
  if (names.size() != 1) {
    return reason_from({{part.name, "", ReasonCode::resources,
                         fmt::format("no cluster{}{} has room for part {} now", names.empty() ? "" : " of ",
                                     fmt::join(names, ", "), part.name)}});
  }
  if (!job.needs[hindrance.part].clusters[0]->up) {
    return reason_from(
        {{part.name, names[0], ReasonCode::cluster_down, fmt::format("cluster {} is down", names[0])}});
  }
  return reason_from({{part.name, names[0], ReasonCode::resources,
                       fmt::format("cluster {} has no room for part {} now", names[0], part.name)}});
}

std::size_t signature_of(const Job& job) {
  const JobSpec& spec = *job.spec;
  std::size_t hash = 0;
  hash_combine(hash, std::tie(job.user, job.frugal, spec.queue, spec.bank));
  for (const PartSpec& part : spec.parts) {
    hash_combine(hash, std::tie(part.clusters, part.request.partition, part.launch.account, part.launch.qos));
    hash_combine(hash, std::tuple{part.offset.count(), part.duration.value_or(forever).count()});
    if (part.split) hash_combine(hash, part.split->fields());
    for (const auto& [cluster, landing] : part.per_cluster)
      hash_combine(hash, std::tie(cluster, landing.partition, landing.launch.account, landing.launch.qos));
    add_to_hash(hash, part.request.resources);
    add_to_hash(hash, part.request.constraint);
  }
  // Links name parts, and are rare enough not to be worth comparing.
  if (!spec.links.empty()) hash_combine(hash, format_as(job.id));
  return hash;
}

}  // namespace tutti::broker
