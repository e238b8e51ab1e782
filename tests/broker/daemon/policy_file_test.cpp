#include "broker/daemon/policy_file.hpp"

#include <gmock/gmock.h>

#include "core/formats/toml.hpp"
#include "tests/support/input_error.hpp"

namespace tutti::broker {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

Policy policy_of(std::string_view text) { return read_policy(load_toml(text, "broker.toml")); }
std::string policy_error(std::string_view text) {
  return test::input_error_of([&] { policy_of(text); });
}

TEST(PolicyFile, LaysAQueueOverItsParentAndThatOverTheCommonPolicy) {
  const auto policy = policy_of(R"(
    policy.jobspec.defaults.system = { queue = "wide", duration = "10m" }
    policy.limits.job-size.max = { ngpus = 2, ncores = 99 }
    [queues.quick]
    parent = "wide"
    policy.limits = { duration = "1h", job-size.max.ncores = -1 }
    [queues.wide]
    requires = ["ib"]
    policy.access.allow-user = ["alice"]
    policy.limits = { duration = "8h", job-size = { max.nnodes = 16, min.nnodes = 2 } })");
  const auto& quick = policy.queues.at("quick");
  EXPECT_EQ(policy.default_queue, "wide");
  EXPECT_EQ(quick.default_duration, 10min);
  EXPECT_EQ(quick.max_duration, 1h);
  EXPECT_EQ(quick.max_size, (Limits{.nodes = 16, .gpus = 2}));
  EXPECT_EQ(quick.min_size, Limits{.nodes = 2});
  EXPECT_THAT(quick.properties, ElementsAre("ib"));
  EXPECT_THAT(*quick.allowed_users, ElementsAre("alice"));
}

TEST(PolicyFile, KeepsBanksInOrder) {
  const auto banks = policy_of(R"(
    banks.zoology = { users = ["alice"], shares = 4, guarantee.nodes = 2, user-limits.running-jobs = 1 }
    banks.art = { users = ["alice"], limits = { cores = 8 } })")
                         .banks;
  EXPECT_EQ(banks.at(0).name, "zoology");
  EXPECT_EQ(banks.at(0).shares, 4);
  EXPECT_EQ(banks.at(0).guarantee, Limits{.nodes = 2});
  EXPECT_EQ(banks.at(0).user_limits, Limits{.running_jobs = 1});
  EXPECT_EQ(banks.at(1).limits, Limits{.cores = 8});
}

TEST(PolicyFile, PreemptsOnlyWithItsTable) {
  EXPECT_FALSE(policy_of("").preemption);
  const auto policy = policy_of("[policy.preemption]\ndelay = '0s'\ngrace = '2s'");
  EXPECT_EQ(policy.preemption->delay, 0s);
  EXPECT_EQ(policy.grace, 2s);
}

TEST(PolicyFile, RationsFixedStartsForEachQueue) {
  const auto policy = policy_of(R"(
    policy.fixed-starts = { allow-user = ["alice"], lead-time = "14d", node-hours-per-user = 500 }
    queues.beam.policy.fixed-starts = { lead-time = "inf", node-hours-per-user = -1 })");
  EXPECT_EQ(policy.federation_rules.fixed_starts.lead_time, std::chrono::days{14});
  EXPECT_EQ(policy.federation_rules.fixed_starts.node_hours_per_user, 500);
  const FixedStartRules& beam = policy.queues.at("beam").fixed_starts;
  EXPECT_THAT(*beam.allowed_users, ElementsAre("alice"));
  EXPECT_FALSE(beam.lead_time || beam.node_hours_per_user);
}

TEST(PolicyFile, WarnsThatSharesDoNotCountUnderConservative) {
  const auto warnings_under = [](const std::string& queue_policy) {
    const auto file = load_toml(
        "banks = { a.users = ['x'], b.users = ['y'] }\npolicy.scheduler.queue-policy = " + queue_policy,
        "broker.toml");
    return find_policy_warnings(file, read_policy(file));
  };
  EXPECT_THAT(warnings_under("'conservative'"),
              ElementsAre(HasSubstr("broker.toml:2: fair share has no effect")));
  EXPECT_THAT(warnings_under("'hybrid'"), testing::IsEmpty());
}

TEST(PolicyFile, RefusesByName) {
  EXPECT_THAT(policy_error("[queues.a]\npolicy.access.allow-group = ['x']"),
              HasSubstr("broker.toml:2: 'allow-group'"));
  EXPECT_THAT(policy_error("[queues.a.policy.scheduler]"), HasSubstr("'scheduler' cannot be honoured"));
  EXPECT_THAT(policy_error("queues = { a.parent = 'b', b.parent = 'a' }"), HasSubstr("its own ancestor"));
  EXPECT_THAT(policy_error("queues.batch = {}\npolicy.jobspec.defaults.system.queue = 'btach'"),
              HasSubstr("did you mean 'batch'"));
  EXPECT_THAT(policy_error("policy.limits.job-size.max.nodes = 1"), HasSubstr("did you mean 'nnodes'"));
  EXPECT_THAT(policy_error("policy.limits.job-size = { min.nnodes = 3, max.nnodes = 2 }"),
              HasSubstr("above"));
  EXPECT_THAT(policy_error("policy.scheduler.queue-policy = 'fifo'"), HasSubstr("fcfs"));
  EXPECT_THAT(policy_error("[[links]]\nbetween = ['a', 'a']"), HasSubstr("two clusters"));
}

}  // namespace
}  // namespace tutti::broker
