// What every back end must do at a real site. To add a back end, derive a class from its kind of SiteTest,
// give it the members that these tests call, and instantiate the suite with it as slurm_test.cpp does:
//
//   start(holds, policy)    starts a site of two nodes, called east, and a federation with it
//   last_node               the name of the second
//   launchers               the keys of a part that run the script $TASK once on each node, in each way
//   hold_jobs_back()        keeps new jobs waiting, and returns the site's words for why
//   let_jobs_go()           ends that
//   refuse_every_job()      in a way that the agent cannot foresee; returns the site's words
//   impose_a_limit()        returns a Limit
//   renumber_nodes()        so that the last node has another position in the site's listing
//   fill_the_queue()        with work that never starts
//   requests()              how many the site's controller has had from the agent so far
//   leftovers()             the agent's jobs and reservations; empty if there are none
//
// A site that has no queue sets `has_queue` to false, and needs none of the members about one.
#pragma once

#include <fmt/core.h>

#include <random>
#include <thread>

#include "core/model/text.hpp"
#include "tests/site_fixture/site_test.hpp"

namespace tutti::test {

// A part of one node for 5 minutes is within it, and one of two nodes for an hour is not.
struct Limit {
  std::string words;  // in the refusal
  bool is_on_time = true;
};

template <class Site>
class Conformance : public Site {};

TYPED_TEST_SUITE_P(Conformance);

TYPED_TEST_P(Conformance, EveryTaskGetsItsWarningAndItsGrace) {
  constexpr const char* task =
      "trap 'echo warned' USR1; trap 'left=20' TERM; echo up; "
      "until test \"$left\" = 0; do sleep 0.1 & wait; test \"$left\" && left=$((left - 1)); done; echo saved";
  this->start("reservation", "");
  for (const std::string& launcher : this->launchers) {
    SCOPED_TRACE(launcher);
    const std::string job = this->submit(
        this->job_of("3m", fmt::format("nodes: 2, env: {{TASK: {}}}, {}", json_string(task), launcher),
                     "signal: USR1@172s"));
    this->await_log(job, "warned", 2);
    this->federation->ok({"cancel", job});
    this->await_log(job, "saved", 2);
    this->reach(job, "cancelled");
    const std::string log = this->log_of(job);
    EXPECT_EQ(std::ranges::count(split(log, '\n'), "warned"), 2) << log;
  }
}

TYPED_TEST_P(Conformance, AWaitIsExplainedInTheSitesOwnWords) {
  if constexpr (TypeParam::has_queue) {
    this->start("placeholder", "");
    const std::string words = this->hold_jobs_back();
    const std::string job = this->submit(this->job_of("1m", "nodes: 2, command: 'echo ran'"));
    this->await_reason(job, words);
    this->let_jobs_go();
    EXPECT_EQ(this->output_of(job), "ran");
  } else {
    GTEST_SKIP() << "this kind of site has no queue";
  }
}

TYPED_TEST_P(Conformance, ARefusalIsNotRetriedForEver) {
  if constexpr (TypeParam::has_queue) {
    this->start("reservation", "[policy.scheduler]\nmax-misses = 2\n");
    const std::string words = this->refuse_every_job();
    const Value failed =
        this->reach(this->submit(this->coupled_job_of("1m", "nodes: 1, command: 'true'")), "failed");
    EXPECT_EQ(failed.at("reason_code").text, "site-refused");
    EXPECT_THAT(failed.at("reason").text, HasSubstr(words));
    this->until("an empty site", [this] { return this->leftovers().empty(); });
  } else {
    GTEST_SKIP() << "this kind of site has no queue";
  }
}

TYPED_TEST_P(Conformance, NoLimitIsBypassed) {
  this->start("reservation", "");
  const Limit limit = this->impose_a_limit();
  const std::string too_much = this->job_of("1h", "nodes: 2, command: 'true'");
  this->until("the agent to know the limit", [&] {
    return this->federation->tutti({"windows", this->federation->job_file(too_much)}).exit_code != 0;
  });
  EXPECT_THAT(this->refusal_of(too_much), HasSubstr(limit.words));

  const std::string job = this->submit(this->job_of("3m", "nodes: 1, command: 'sleep 600'"));
  this->reach(job, "running");
  this->federation->ok({"update", job, "--duration", "5m"});
  EXPECT_EQ(this->federation->tutti({"update", job, "--duration", "1h"}).exit_code, limit.is_on_time ? 1 : 0);
}

TYPED_TEST_P(Conformance, ANodeIsKnownByItsName) {
  this->start("reservation", "");
  const std::string job = this->submit(
      this->job_of("1m", fmt::format("nodes: 1, hosts: {}, command: 'echo $TUTTI_HOSTS'", this->last_node),
                   "start: +40s"));
  this->reach(job, "reserved");
  this->renumber_nodes();
  this->expect_first_try(job);
  EXPECT_EQ(this->output_of(job), this->last_node);
}

TYPED_TEST_P(Conformance, ALongQueueCostsTheSiteNoMoreRequests) {
  if constexpr (TypeParam::has_queue) {
    this->start("reservation", "");
    const auto requests_while_idle = [this] {
      const std::int64_t before = this->requests();
      std::this_thread::sleep_for(Seconds{12});
      return this->requests() - before;
    };
    this->reach(this->submit(this->job_of("1m", "nodes: 1, command: 'true'", "start: +1d")), "reserved");
    const std::int64_t on_an_empty_site = requests_while_idle();
    this->fill_the_queue();
    EXPECT_GT(on_an_empty_site, 0);
    EXPECT_LE(requests_while_idle(), 2 * on_an_empty_site + 5);
  } else {
    GTEST_SKIP() << "this kind of site has no queue";
  }
}

TYPED_TEST_P(Conformance, APartOutlivesItsAgentWithItsWholeLog) {
  this->start("reservation", "");
  const std::string job = this->submit(this->job_of(
      "2m",
      "nodes: 2, launch: per-node, command: 'for line in 1 2 3 4; do echo $line; sleep 1; done; exit 3'"));
  this->await_log(job, "1", 2);
  this->federation->kill("east");
  std::this_thread::sleep_for(Seconds{6});
  this->federation->launch("east");
  EXPECT_EQ(this->reach(job, "failed").at("parts").items.at(0).at("exit_code").text, "3");
  const std::string log = this->log_of(job);
  for (const char* line : {"1", "2", "3", "4"})
    EXPECT_EQ(std::ranges::count(split(log, '\n'), line), 2) << log;
}

TYPED_TEST_P(Conformance, NothingIsLeftAfterTheAgentIsKilledAtAnyMoment) {
  this->start("reservation", "");
  std::mt19937 random(24);
  for (int round = 1; round <= 8; ++round) {
    const std::string job = this->submit(this->job_of(
        "2m", "nodes: 1, command: 'sleep 600'", round % 2 == 0 ? "" : fmt::format("start: +{}h", round)));
    if (round == 8) this->reach(job, "running");
    std::this_thread::sleep_for(Millis{random() % 600});
    this->federation->kill("east");
    if (round % 3 == 0) this->federation->ok({"cancel", job});
    this->federation->launch("east");
    this->federation->await_clusters();
    if (round % 3 != 0) this->federation->ok({"cancel", job});
  }
  this->federation->kill("east");
  this->federation->launch("east");
  this->until("every job to end", [this] { return this->federation->query_json({"jobs"}).items.empty(); });
  this->until("an empty site", [this] { return this->leftovers().empty(); });
  EXPECT_EQ(this->output_of(this->submit(this->job_of("1m", "nodes: 2, command: 'echo free'"))), "free");
}

REGISTER_TYPED_TEST_SUITE_P(Conformance, EveryTaskGetsItsWarningAndItsGrace,
                            AWaitIsExplainedInTheSitesOwnWords, ARefusalIsNotRetriedForEver,
                            NoLimitIsBypassed, ANodeIsKnownByItsName, ALongQueueCostsTheSiteNoMoreRequests,
                            APartOutlivesItsAgentWithItsWholeLog,
                            NothingIsLeftAfterTheAgentIsKilledAtAnyMoment);

inline constexpr const char* per_node_task = R"(launch: per-node, command: 'exec sh -c "$TASK"')";
inline constexpr int queue_length = 200;

}  // namespace tutti::test
