// Jobs that wait together are planned on predicted answers, and must get what they would get one at a time.
#include <fmt/format.h>

#include <functional>

#include "tests/broker/engine/scenario.hpp"

namespace tutti::testbed {
namespace {

constexpr Millis one_way{50};

PartSpec on_cores(const std::string& cluster, std::int64_t cores) {
  PartSpec shared = part(cluster);
  shared.request = shared_cores(cores);
  return shared;
}

class Batches : public Scenario {
 protected:
  using Tampering = std::function<void(peer::Offer&)>;

  void open_far_away(const std::vector<ClusterSetup>& clusters, Policy policy = {QueuePolicy::conservative},
                     const Tampering& tamper = {}) {
    open(clusters, std::move(policy));
    probes = releases = 0;
    for (auto& [name, host] : testbed->agents) host.to_broker.delay = host.to_agent.delay = one_way;
    testbed->on_frame_to_agent = [this, audit = testbed->on_frame_to_agent](AgentHost& host,
                                                                            peer::BrokerFrame& frame) {
      audit(host, frame);
      for (const peer::ToAgent& message : frame.messages) {
        const auto* probe = std::get_if<peer::Probe>(&message);
        probes += probe != nullptr && !probe->feasibility_only && !probe->explain ? 1 : 0;
        releases += std::holds_alternative<peer::Release>(message) ? 1 : 0;
      }
    };
    testbed->on_frame_to_broker = [tamper, audit = testbed->on_frame_to_broker](AgentHost& host,
                                                                                peer::AgentFrame& frame) {
      audit(host, frame);
      for (peer::ToBroker& message : frame.messages) {
        if (auto* offer = std::get_if<peer::Offer>(&message); offer != nullptr && tamper) tamper(*offer);
      }
    };
  }

  void submit_at_once(const std::vector<JobSpec>& jobs) {
    for (const JobSpec& spec : jobs) testbed->request("alice", client::Submit{spec});
  }

  bool all_get_booked(std::size_t count, Millis within) {
    return testbed->run_until(
        [&] {
          auto counts = testbed->engine->jobs_by_state();
          return std::cmp_equal(counts[reserved] + counts[running], count);
        },
        within);
  }

  // Each job's start, and each part's cluster and hosts.
  std::vector<std::string> places(std::size_t count) {
    run_for(1s);
    std::vector<std::string> all;
    for (JobId id{1}; all.size() < count; id = successor(id)) {
      std::string& place = all.emplace_back(fmt::format("job {} at {}:", id, booking(id).first));
      for (const PartView& placed : view(id).parts)
        place += fmt::format(" {} {}", placed.cluster, placed.hosts);
    }
    return all;
  }

  void expect_the_same_as_one_at_a_time(const std::vector<ClusterSetup>& clusters,
                                        const std::vector<JobSpec>& jobs,
                                        const Policy& policy = {QueuePolicy::conservative},
                                        const Tampering& tamper = {}) {
    open(clusters, policy);
    for (const JobSpec& spec : jobs) {
      ASSERT_TRUE(reaches(submit(spec), reserved, 5s));
      run_for(100ms);
    }
    const auto expected = places(jobs.size());

    open_far_away(clusters, policy, tamper);
    submit_at_once(jobs);
    ASSERT_TRUE(all_get_booked(jobs.size(), 120s));
    EXPECT_THAT(places(jobs.size()), testing::ElementsAreArray(expected));
  }

  static std::vector<JobSpec> jobs_of_whole_nodes(SeededRandom& random, std::size_t count) {
    const auto any_part = [&] {
      const std::vector<std::string> names{"alpha", "beta", "gamma", ""};
      return part(names[random.between(0, 3)], 1 << random.between(0, 3));
    };
    std::vector<JobSpec> jobs;
    while (jobs.size() < count)
      jobs.push_back(job(random.between(60, 4000), {any_part(), any_part()}, {.not_before = at(86'400)}));
    return jobs;
  }

  const std::vector<ClusterSetup> three{{"alpha", 16}, {"beta", 24}, {"gamma", 100}};
  std::int64_t probes = 0;
  std::int64_t releases = 0;
};

TEST_F(Batches, DifferentJobsOfWholeNodesNeedFewProbesAndGetTheSamePlaces) {
  SeededRandom random(1);
  expect_the_same_as_one_at_a_time(three, jobs_of_whole_nodes(random, 150));
  EXPECT_LT(probes, 75);
  EXPECT_EQ(releases, 0);
}

TEST_F(Batches, AnyMixOfJobsAndSitesGetsTheSamePlaces) {
  for (std::uint64_t seed = 1; seed <= 12; ++seed) {
    SCOPED_TRACE(seed);
    SeededRandom random(seed);
    auto clusters = three;
    if (seed % 2 == 0) clusters[1].kind = SimulatedSite::Kind::batch;
    if (seed % 3 == 0) clusters[2].limits.nodes = 40;
    std::vector<JobSpec> jobs;
    for (JobSpec& spec : jobs_of_whole_nodes(random, 40)) {
      PartSpec& first = spec.parts[0];
      const auto oddity = random.between(0, 11);
      if (oddity == 0) first.request = shared_cores(random.between(1, 6));
      if (oddity == 1) first.request = on_hosts(part("", 2), "alpha[0-5],beta[0-5],gamma[0-5]").request;
      if (oddity == 2) first.offset = 30s;
      jobs.insert(jobs.end(), random.between(0, 5) == 0 ? 14 : 1, spec);
    }
    expect_the_same_as_one_at_a_time(clusters, jobs);
  }
}

TEST_F(Batches, ABanksLimitHoldsForJobsOnDifferentClusters) {
  SeededRandom random(2);
  auto jobs = jobs_of_whole_nodes(random, 80);
  for (JobSpec& spec : jobs) spec.bank = "physics";
  Policy policy{QueuePolicy::conservative};
  policy.banks = {{.name = "physics", .users = {"alice"}, .limits = {.nodes = 30}}};
  expect_the_same_as_one_at_a_time(three, jobs, policy);
}

TEST_F(Batches, AWrongOrMalformedCopyChangesNoDecision) {
  const std::vector<std::function<void(NodeCalendar&)>> faults{
      [](NodeCalendar& calendar) { calendar.busy.clear(); },
      [](NodeCalendar& calendar) { calendar.tight = false; },
      [](NodeCalendar& calendar) { calendar.ranks = "0-4000000000"; },
      [](NodeCalendar& calendar) { calendar.ranks = ""; },
      [](NodeCalendar& calendar) { calendar.busy.push_back({"many", {}}); },
      [](NodeCalendar& calendar) { calendar.busy.push_back({"0", {Time::max(), Time::min()}}); }};
  for (const auto& fault : faults) {
    SeededRandom random(3);
    expect_the_same_as_one_at_a_time(three, jobs_of_whole_nodes(random, 60), {QueuePolicy::conservative},
                                     [&](peer::Offer& offer) {
                                       if (offer.calendar) fault(*offer.calendar);
                                     });
  }
}

TEST_F(Batches, JobsThatAreAlikeNeedNoCopy) {
  const std::vector jobs(200, job(600, {on_cores("alpha", 1), on_cores("", 1)}, {.not_before = at(86'400)}));
  expect_the_same_as_one_at_a_time({{"alpha", 32}, {"beta", 8}}, jobs);
  EXPECT_LT(probes, 100);
  EXPECT_GT(releases, 0);  // where a time had filled up
}

TEST_F(Batches, AnArrayStartsOnIdleClustersInAFewRoundTrips) {
  open_far_away({{"alpha", 300}, {"beta", 300}}, {});
  submit(job(600, {part("alpha"), on_cores("beta", 1)}, {.array = ArraySpec{{{1, 300}}}}));
  EXPECT_TRUE(all_get_booked(300, 30 * 2 * one_way));
}

// The broker does not know of the site's limit, so only a probe tells it that these jobs cannot start.
TEST_F(Batches, BackfillGetsPastManyJobsWithoutRoomInAFewRoundTrips) {
  open_far_away({{.name = "alpha", .nodes = 8, .limits = {.nodes = 4}}}, {QueuePolicy::easy});
  start(job(10'000, {part("alpha", 3)}));
  const JobId ending = start(job(10'000, {part("alpha", 1)}));
  for (std::int64_t seconds = 5000; seconds > 4900; --seconds) submit(job(seconds, {part("alpha", 2)}));
  const JobId first = submit(job(60, {part("alpha", 1)}));
  const JobId second = submit(job(30, {part("alpha", 1)}));
  run_for(30s);

  perform(client::Cancel{ending});
  EXPECT_TRUE(reaches(first, reserved, 20 * 2 * one_way));
  run_for(5s);
  EXPECT_EQ(state(first), running);
  EXPECT_EQ(state(second), pending);
}

TEST_F(Batches, AClusterThatFreezesInABatchDelaysOthersOnlyByThePatience) {
  open_far_away(three);
  std::vector jobs(40, job(60, {part("alpha")}, {.not_before = at(86'400)}));
  jobs[30] = job(60, {part("alpha"), part("beta")}, {.not_before = at(86'400)});
  testbed->on_frame_to_agent = [count = testbed->on_frame_to_agent](AgentHost& host,
                                                                    peer::BrokerFrame& frame) {
    count(host, frame);
    if (host.name == "beta" &&
        std::holds_alternative<peer::Hold>(frame.messages.empty() ? peer::Reset{} : frame.messages[0]))
      host.to_broker.cut = true;
  };
  submit_at_once(jobs);
  EXPECT_TRUE(all_get_booked(39, 2 * testbed->settings.timing.patience + 1s));
  EXPECT_EQ(state(JobId{31}), pending);
}

TEST_F(Batches, CancellingAJobInABatchLeavesNoGap) {
  open_far_away({{"alpha", 1}});
  submit_at_once(std::vector(60, job(100, {part("alpha")}, {.not_before = at(86'400)})));
  run_for(2 * one_way);
  ASSERT_TRUE(reaches(JobId{8}, reserved, 10s));
  JobId held{9};
  while (state(held) == reserved) held = successor(held);
  testbed->request("alice", client::Cancel{held});
  ASSERT_TRUE(all_get_booked(59, 60s));
  EXPECT_EQ(booking(JobId{60}).first - 86'400, 58 * (booking(JobId{2}).first - 86'400));
}

}  // namespace
}  // namespace tutti::testbed
