// Extreme legal jobs, drawn from seeds, keep the broker within its budgets and never keep another user
// waiting.
#include "tests/testbed/extreme_jobs.hpp"

#include "broker/placement/work_budget.hpp"
#include "tests/broker/engine/scenario.hpp"

namespace tutti::testbed {
namespace {

// Searching and scheduling each have a stretch in every step, and a search stops only between two starts,
// each of which may take a stretch too.
constexpr std::int64_t most_steps = 3 * broker::steps_at_a_stretch;

class ExtremeJobs : public Scenario, public testing::WithParamInterface<int> {};

TEST_P(ExtremeJobs, StayWithinTheBrokersBudgets) {
  const TargetClusters targets{{"alpha", "beta", "gamma"}, 16, 8};
  open({{"alpha", 16, 8}, {"beta", 16, 8}, {"gamma", 16, 8}},
       {.banks = {{.name = "all", .users = {"alice", "bob", "admin"}, .limits = {.nodes = 1000}}},
        .links = {{"alpha", "beta", 1'000'000'000'000}, {"beta", "gamma", 1'000'000'000'000}}});
  SeededRandom random(GetParam());
  for (std::int64_t number = 0; number < 12; ++number)
    occupy(random.pick(targets.names), random.between(1, 12), {1000 + 100 * number, 1050 + 100 * number});

  JobSpec extreme = random_extreme_job(random, targets);
  extreme.not_before = at(1000);
  for (const client::RequestBody& request :
       {client::RequestBody{client::FindWindows{extreme}}, {client::Submit{extreme}}}) {
    const client::ReplyBody reply = testbed->call("alice", request);
    const auto* refused = std::get_if<client::Refusal>(&reply);
    EXPECT_TRUE(refused == nullptr || refused->kind != client::RefusalKind::busy);
  }
  start(job(60, {part("alpha"), part("beta"), part("gamma")}), "bob");
  EXPECT_GT(testbed->most_broker_steps, 0);
  EXPECT_LE(testbed->most_broker_steps, most_steps);
}

INSTANTIATE_TEST_SUITE_P(Seeds, ExtremeJobs, testing::Range(1, 9));

}  // namespace
}  // namespace tutti::testbed
