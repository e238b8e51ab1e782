// A second agent with a cluster's key never gets the cluster while the first can be expected back.
#include "broker/engine/engine.hpp"
#include "tests/broker/engine/scenario.hpp"

namespace tutti::testbed {
namespace {

class SecondAgent : public Scenario {
 protected:
  void SetUp() override {
    open({{"alpha"}});
    testbed->on_frame_to_agent = [this, audit = testbed->on_frame_to_agent](AgentHost& host,
                                                                            peer::BrokerFrame& frame) {
      audit(host, frame);
      if (frame.position != peer::HistoryPosition{}) latest_ = frame.position;
    };
    running_job = start(job(600, {part("alpha")}));
  }

  bool is_welcomed(const peer::Hello& hello) {
    const Instant now = testbed->clock.now();
    testbed->engine->receive("alpha", {.messages = {hello}}, now);
    const auto effects = testbed->engine->step(now);
    for (const Record& record : effects.writes) testbed->broker.disk[{record.kind, record.key}] = record.body;
    return std::ranges::any_of(effects.frames, [&](const auto& addressed) {
      const auto& messages = addressed.second.messages;
      return !messages.empty() && std::holds_alternative<peer::Welcome>(messages.front());
    });
  }

  // Tries an empty store and a copy of the first agent's, from this version and from one that gives no
  // location.
  bool is_any_welcomed() {
    bool any = false;
    for (const char* location : {"alpha:/copy", ""}) {
      for (const peer::HistoryPosition& last_seen : {peer::HistoryPosition{}, latest_})
        any |= is_welcomed({std::uint64_t{1} << 40, last_seen, location});
    }
    return any;
  }

  JobId running_job{};

 private:
  peer::HistoryPosition latest_;
};

TEST_F(SecondAgent, IsIgnoredWhileTheFirstIsHeard) {
  EXPECT_FALSE(is_any_welcomed());
  run_for(10s);
  EXPECT_EQ(state(running_job), running);
}

TEST_F(SecondAgent, WithAnEmptyStoreIsIgnoredEvenIfNeitherGivesALocation) {
  AgentHost& first = agent("alpha");
  testbed->crash_agent(first);
  first.settings.store_location.clear();
  testbed->start_agent(first);
  run_for(4s);
  const peer::Hello from_empty_store{.nonce = std::uint64_t{1} << 40};
  EXPECT_FALSE(is_welcomed(from_empty_store));
  testbed->crash_broker();
  testbed->start_broker();
  EXPECT_FALSE(is_welcomed(from_empty_store));
  run_for(10s);
  EXPECT_EQ(state(running_job), running);
}

TEST_F(SecondAgent, DoesNotWinTheRaceAfterARestart) {
  testbed->crash_broker();
  testbed->start_broker();
  EXPECT_FALSE(is_any_welcomed());
  run_for(10s);
  EXPECT_EQ(state(running_job), running);
}

TEST_F(SecondAgent, DoesNotWinTheRaceAfterARestore) {
  const Record marker = broker::backup_marker();
  testbed->crash_broker();
  testbed->broker.disk[{marker.kind, marker.key}] = marker.body;
  testbed->start_broker();
  EXPECT_FALSE(is_any_welcomed());
  run_for(3s);
  agent("alpha").to_broker.delay = 100ms;
  perform(client::Recover{});
  EXPECT_FALSE(is_any_welcomed());
  run_for(10s);
  EXPECT_EQ(state(running_job), running);
}

TEST_F(SecondAgent, IsToldFromTheFirstWhenThatRestartsToo) {
  testbed->crash_broker();
  testbed->crash_agent(agent("alpha"));
  testbed->start_broker();
  testbed->start_agent(agent("alpha"));
  run_for(100ms);
  EXPECT_TRUE(testbed->engine->clusters().at(0).up);
}

TEST_F(SecondAgent, TakesOverIfTheFirstStaysAway) {
  testbed->crash_broker();
  testbed->crash_agent(agent("alpha"));
  testbed->start_broker();
  run_for(6s);
  EXPECT_TRUE(is_any_welcomed());
}

}  // namespace
}  // namespace tutti::testbed
