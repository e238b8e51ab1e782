#include "tests/simulation/workload.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "tests/testbed/jobs.hpp"

namespace tutti::testbed {
namespace {

Limits random_limits(SeededRandom& random) {
  Limits limits;
  if (random.percent(35)) limits.running_jobs = random.between(1, 3);
  if (random.percent(45)) limits.nodes = random.between(3, 8);
  if (random.percent(20)) limits.cores = random.between(12, 30);
  return limits;
}

PartSpec random_part(SeededRandom& random, const std::vector<ClusterSetup>& clusters, std::int64_t seconds) {
  Launch launch = runs_for(random.percent(12) ? until_stopped : random.between(0, seconds - 1),
                           random.percent(6) ? 1 : 0);
  if (random.percent(3)) launch.account = SimulatedSite::barred_account;
  if (random.percent(8)) launch.env["LARGE"] = std::string(5000, 'x');  // so the broker keeps it on disk
  const ClusterSetup& cluster = random.pick(clusters);
  PartSpec spec = part(cluster.name, random.between(1, cluster.nodes - 1),
                       random.percent(12) ? ignoring_sigterm(launch) : launch);
  if (random.percent(15)) {
    spec.request = shared_cores(random.between(1, 7));
  } else if (random.percent(10)) {
    spec = on_hosts(part(cluster.name, 1, launch), cluster.name + "0");
  } else if (random.percent(12)) {
    spec = part("", random.between(2, 6), launch);
    spec.split = Split{random.between(2, 3), random.between(1, 2)};
  } else if (random.percent(25)) {
    spec.clusters.clear();
  }
  return spec;
}

}  // namespace

std::vector<agent::GrantedReservation> random_grants(SeededRandom& random, std::int64_t nodes) {
  agent::GrantedReservation repeating{fmt::format("grant{}", random.between(1, 2)),
                                      fmt::format("0-{}", nodes - 1)};
  const Seconds length{random.between(60, 80)};
  const Seconds period = length + Seconds{random.between(1, 20)};
  for (Time start = epoch + Seconds{random.between(-60, 15)}; start < epoch + time_to_finish; start += period)
    repeating.times.push_back({start, start + length});
  return {repeating};
}

std::vector<ClusterSetup> random_clusters(SeededRandom& random) {
  std::vector<ClusterSetup> clusters{{"alpha"}, {"beta"}, {"gamma"}};
  if (random.percent(30)) clusters.pop_back();
  const bool is_unprivileged = random.percent(15);
  for (ClusterSetup& cluster : clusters) {
    cluster.nodes = random.between(3, 5);
    cluster.kind = random.percent(is_unprivileged ? 0 : 30)    ? SimulatedSite::Kind::batch
                   : random.percent(is_unprivileged ? 80 : 10) ? SimulatedSite::Kind::placeholder
                                                               : SimulatedSite::Kind::local;
    if (cluster.kind == SimulatedSite::Kind::local && cluster.name != "alpha" && random.percent(20))
      cluster.granted = random_grants(random, cluster.nodes);
    if (cluster.kind == SimulatedSite::Kind::batch && random.percent(75)) {
      // As at real sites, a boot takes longer than the agent's view can be out of date.
      cluster.traits = {true, Seconds{random.percent(50) ? random.between(1, 6) : 0},
                        Seconds{random.percent(30) ? random.between(7, 12) : 0}};
    }
    if (random.percent(10)) cluster.limits.nodes = cluster.nodes - 1;
    if (random.percent(5)) cluster.limits.lead_time = Seconds{15};
  }
  // A placeholder may idle for only so long. Boots are kept short here, so that waiting for another cluster
  // to boot does not use up most of that time.
  if (std::ranges::count(clusters, SimulatedSite::Kind::placeholder, &ClusterSetup::kind) > 0) {
    for (ClusterSetup& cluster : clusters) cluster.traits.boot = std::min(cluster.traits.boot, Seconds{4});
  }
  return clusters;
}

broker::Policy random_policy(SeededRandom& random, const std::vector<ClusterSetup>& clusters) {
  broker::Policy policy;
  policy.grace = Seconds{random.between(1, 3)};
  policy.usage_half_life = Seconds{60};
  if (random.percent(60)) policy.preemption = {Seconds{random.between(0, 2)}};
  if (random.percent(60)) {
    policy.banks = {{"a", {"alice", "admin"}, random.between(1, 3)}, {"b", {"bob"}}};
    for (broker::BankRules& bank : policy.banks) bank.guarantee.nodes = random.between(0, 5);
  }
  for (std::size_t index = 1; index < clusters.size(); ++index) {
    policy.links.push_back(
        {clusters[index - 1].name, clusters[index].name, 10, std::chrono::microseconds{5}});
  }
  return with_random_limits_and_order(std::move(policy), random);
}

broker::Policy with_random_limits_and_order(broker::Policy policy, SeededRandom& random) {
  policy.queue_policy = static_cast<broker::QueuePolicy>(random.between(0, 3));
  policy.reservation_depth = random.between(1, 4);
  policy.federation_rules.fixed_starts.lead_time =
      random.percent(10) ? std::optional{Seconds{10}} : std::nullopt;
  for (broker::BankRules& bank : policy.banks) {
    bank.limits = random_limits(random);
    bank.user_limits = random.percent(30) ? random_limits(random) : Limits{};
  }
  return policy;
}

JobSpec random_job(SeededRandom& random, const std::vector<ClusterSetup>& clusters, Time now,
                   const std::vector<JobId>& earlier) {
  const auto seconds = random.percent(4) ? random.between(25, 35) : random.between(3, 14);
  std::vector<PartSpec> parts;
  for (auto count = random.between(1, 3); count > 0; --count)
    parts.push_back(random_part(random, clusters, seconds));
  JobSpec spec = job(seconds, std::move(parts));
  spec.priority =
      random.percent(50) ? default_priority : static_cast<int>(random.between(1, default_priority));
  spec.preemptible = random.percent(50);
  spec.requeue = random.percent(35);
  spec.on_failure = random.percent(20) ? OnFailure::carry_on : OnFailure::stop_all;

  if (random.percent(10)) {
    spec.start = now + Seconds{random.between(1, 20)};
  } else if (random.percent(15)) {
    spec.not_before = now + Seconds{random.between(1, 20)};
  } else if (random.percent(8)) {
    spec.not_before = now + Seconds{random.between(61, 70)};  // far enough off to be deferred
  }
  if (random.percent(12)) spec.deadline = now + Seconds{random.between(15, 60)};
  if (random.percent(12)) spec.max_duration = Seconds{seconds + random.between(1, 10)};
  if (random.percent(25)) spec.idle_budget = IdleBudget{.time = Seconds{random.between(0, 40)}};
  // Two repeating reservations may overlap longest only after the run has ended.
  const auto granted =
      std::ranges::count_if(clusters, [](const ClusterSetup& each) { return each.granted.has_value(); });
  if (random.percent(5) && granted < 2) spec.prefer = Preference::longest;
  if (!earlier.empty() && random.percent(spec.start ? 40 : 10)) {
    for (auto count = random.between(1, 2); count > 0; --count)
      spec.dependencies.push_back(
          {static_cast<Dependency::Kind>(random.between(0, 1)), random.pick(earlier)});
  }
  if (spec.parts.size() == 1) return spec;

  PartSpec& last = spec.parts.back();
  if (random.percent(20)) last.offset = Seconds{random.between(1, seconds - 2)};
  if (random.percent(10)) spec.parts.front().duration = Seconds{random.between(2, seconds)};
  last.auxiliary = random.percent(15);
  if (random.percent(20)) spec.links = {{"p0", "p1", random.between(3, 8)}};
  return spec;
}

JobSpec with_random_campaign(JobSpec spec, SeededRandom& random, Time now, const std::vector<JobId>& arrays) {
  if (!spec.not_before && random.percent(20)) spec.start = now + Seconds{random.between(1, 20)};
  if (spec.start && random.percent(75))
    spec.late_start = Seconds{random.between(1, spec.duration->count() - 1)};
  if (!spec.start && random.percent(35)) {
    spec.restarts = {.on_timeout = random.percent(70), .on_exit_codes = {1}, .max = random.between(1, 3)};
    spec.same_clusters = random.percent(40);
    if (random.percent(40)) spec.warning = {"USR1", Seconds{random.between(1, 5)}};
  }
  if (random.percent(30)) {
    const std::int64_t first = random.between(0, 2);
    spec.array = {{{first, first + random.between(0, 5)}}, spec.start ? 0 : random.between(0, 3)};
  }
  if (!arrays.empty() && random.percent(30))
    spec.dependencies = {
        {static_cast<Dependency::Kind>(random.between(0, spec.array ? 3 : 2)), random.pick(arrays), true}};
  if (random.percent(40)) spec.notify = {.when = {Notify::When::ended}};
  return spec;
}

JobSpec with_random_files(JobSpec spec, SeededRandom& random) {
  for (PartSpec& each : spec.parts) {
    if (!random.percent(25)) continue;
    const std::int64_t bytes = random.percent(50) ? 1 : random.between(1, 200) * 1'000'000;
    const char* input = random.percent(5) ? "missing" : "data";
    each = with_files(each, bytes, input, random.percent(5) ? "too-large" : "result");
  }
  return spec;
}

std::vector<JobSpec> random_burst(SeededRandom& random, const std::vector<ClusterSetup>& clusters) {
  constexpr std::size_t size = 18;
  std::vector<std::string> names;
  for (const ClusterSetup& cluster : clusters) {
    if (cluster.kind != SimulatedSite::Kind::placeholder) names.push_back(cluster.name);
  }
  const bool shares_nodes = random.percent(30);
  std::vector<JobSpec> jobs;
  while (!names.empty() && jobs.size() < size) {
    std::vector<PartSpec> parts(random.between(1, 2));
    for (PartSpec& each : parts) {
      each = part(random.pick(names), 1, runs_for(random.between(0, 2)));
      if (shares_nodes) each.request = shared_cores(1);
    }
    jobs.insert(jobs.end(), shares_nodes ? size : random.between(1, 4),
                job(random.between(2, 4), std::move(parts)));
  }
  return jobs;
}

}  // namespace tutti::testbed
