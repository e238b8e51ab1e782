#include "tests/simulation/workload.hpp"

#include "tests/testbed/jobs.hpp"

namespace tutti::testbed {
namespace {

Limits random_limits(Dice& dice) {
  Limits limits;
  if (dice.percent(35)) limits.running_jobs = dice.between(1, 3);
  if (dice.percent(45)) limits.nodes = dice.between(3, 8);
  if (dice.percent(20)) limits.cores = dice.between(12, 30);
  return limits;
}

PartSpec random_part(Dice& dice, const std::vector<ClusterSetup>& clusters, std::int64_t seconds) {
  Launch launch =
      runs_for(dice.percent(12) ? until_stopped : dice.between(0, seconds - 1), dice.percent(6) ? 1 : 0);
  if (dice.percent(3)) launch.account = Site::barred_account;
  const ClusterSetup& home = dice.pick(clusters);
  PartSpec made =
      part(home.name, dice.between(1, home.nodes - 1), dice.percent(12) ? stubbornly(launch) : launch);
  if (dice.percent(15)) {
    made.request = shared_cores(dice.between(1, 7));
  } else if (dice.percent(10)) {
    made = on_hosts(part(home.name, 1, launch), home.name + "0");
  } else if (dice.percent(12)) {
    made = part("", dice.between(2, 6), launch);
    made.split = Split{dice.between(2, 3), dice.between(1, 2)};
  } else if (dice.percent(25)) {
    made.clusters.clear();
  }
  return made;
}

}  // namespace

std::vector<ClusterSetup> random_clusters(Dice& dice) {
  std::vector<ClusterSetup> clusters{{"alpha"}, {"beta"}, {"gamma"}};
  if (dice.percent(30)) clusters.pop_back();
  for (ClusterSetup& cluster : clusters) {
    cluster.nodes = dice.between(3, 5);
    cluster.kind = dice.percent(30)   ? Site::Kind::batch
                   : dice.percent(15) ? Site::Kind::placeholder
                                      : Site::Kind::local;
    if (cluster.kind == Site::Kind::batch && dice.percent(75)) {
      // As at real sites, a boot takes longer than the agent's view can be out of date.
      cluster.traits = {true, Seconds{dice.percent(50) ? dice.between(1, 6) : 0},
                        Seconds{dice.percent(30) ? dice.between(7, 12) : 0}};
    }
    if (dice.percent(10)) cluster.limits.nodes = cluster.nodes - 1;
    if (dice.percent(5)) cluster.limits.lead_time = Seconds{15};
  }
  // Placeholders are never sent to wait for a boot that takes most of their time.
  if (std::ranges::count(clusters, Site::Kind::placeholder, &ClusterSetup::kind) > 0) {
    for (ClusterSetup& cluster : clusters) cluster.traits.boot = std::min(cluster.traits.boot, Seconds{4});
  }
  return clusters;
}

broker::Policy random_policy(Dice& dice, const std::vector<ClusterSetup>& clusters) {
  broker::Policy policy;
  policy.grace = Seconds{dice.between(1, 3)};
  policy.usage_half_life = Seconds{60};
  if (dice.percent(60)) policy.preemption = {Seconds{dice.between(0, 2)}};
  if (dice.percent(60)) {
    policy.banks = {{"a", {"alice", "admin"}, dice.between(1, 3)}, {"b", {"bob"}}};
    for (broker::BankRules& bank : policy.banks) bank.guarantee.nodes = dice.between(0, 5);
  }
  for (std::size_t index = 1; index < clusters.size(); ++index) {
    policy.links.push_back(
        {clusters[index - 1].name, clusters[index].name, 10, std::chrono::microseconds{5}});
  }
  return revised(std::move(policy), dice);
}

broker::Policy revised(broker::Policy policy, Dice& dice) {
  policy.queue_policy = static_cast<broker::QueuePolicy>(dice.between(0, 3));
  policy.reservation_depth = dice.between(1, 4);
  for (broker::BankRules& bank : policy.banks) {
    bank.limits = random_limits(dice);
    bank.user_limits = dice.percent(30) ? random_limits(dice) : Limits{};
  }
  return policy;
}

JobSpec random_job(Dice& dice, const std::vector<ClusterSetup>& clusters, Time now,
                   const std::vector<JobId>& earlier) {
  const auto seconds = dice.between(3, 14);
  std::vector<PartSpec> parts;
  for (auto count = dice.between(1, 3); count > 0; --count)
    parts.push_back(random_part(dice, clusters, seconds));
  JobSpec spec = job(seconds, std::move(parts));
  spec.priority = dice.percent(50) ? default_priority : static_cast<int>(dice.between(1, default_priority));
  spec.preemptible = dice.percent(50);
  spec.requeue = dice.percent(35);
  spec.on_failure = dice.percent(20) ? OnFailure::carry_on : OnFailure::stop_all;

  if (dice.percent(10)) {
    spec.start = now + Seconds{dice.between(1, 20)};
  } else if (dice.percent(15)) {
    spec.not_before = now + Seconds{dice.between(1, 20)};
  }
  if (dice.percent(12)) spec.deadline = now + Seconds{dice.between(15, 60)};
  if (dice.percent(12)) spec.max_duration = Seconds{seconds + dice.between(1, 10)};
  if (dice.percent(5)) spec.prefer = Preference::longest;
  if (!earlier.empty() && dice.percent(10))
    spec.dependencies = {{static_cast<Dependency::Kind>(dice.between(0, 1)), dice.pick(earlier)}};
  if (spec.parts.size() == 1) return spec;

  PartSpec& last = spec.parts.back();
  if (dice.percent(20)) last.offset = Seconds{dice.between(1, seconds - 2)};
  if (dice.percent(10)) spec.parts.front().duration = Seconds{dice.between(2, seconds)};
  last.auxiliary = dice.percent(15);
  if (dice.percent(20)) spec.links = {{"p0", "p1", dice.between(3, 8)}};
  return spec;
}

}  // namespace tutti::testbed
