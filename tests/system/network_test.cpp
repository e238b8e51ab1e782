#include "tests/federation/network.hpp"

#include "tests/system/system_test.hpp"

namespace tutti::test {
namespace {

// The agent of beta is on another host, 100 ms away in each direction.
class DistantCluster : public testing::Test {
 protected:
  void SetUp() override {
    if (!TwoHosts::possible()) GTEST_SKIP() << "making network namespaces needs root and iproute2";
    hosts.emplace();
    federation.emplace(FederationOptions{
        .policy = "[timing]\nheartbeat = '250ms'\ndown-after = '2s'\nlost-after = '6s'\nbarrier-slack = '2s'",
        .start = false});
    relay.emplace(std::stoi(federation->address().substr(federation->address().rfind(':') + 1)), Millis{100});
    federation->replace("agents/beta.toml", "tcp://127.0.0.1",
                        fmt::format("tcp://{}", TwoHosts::near_address));
    federation->launch("broker");
    federation->launch("alpha");
    hosts->on_far_host([&] { federation->launch("beta"); });
    federation->await_clusters();
  }

  std::optional<TwoHosts> hosts;
  std::optional<SlowRelay> relay;
  std::optional<TestFederation> federation;
};

TEST_F(DistantCluster, StartsNoPartAloneDuringAPartition) {
  const auto job = federation->submit(pair_job(fmt::format("echo x >> {}/ran", federation->folder().string()),
                                               "duration: 1m\nnot-before: +4s"));
  const auto start = federation->await_state(job, "reserved").at("start").as_integer();
  hosts->set_cable(false);
  federation->ok({"run", "-t", "1", "--on", "alpha", "true"});
  federation->until("the barrier to pass", [&] { return std::time(nullptr) > start + 3; });
  EXPECT_EQ(federation->read("ran"), "");
  EXPECT_THAT(column(federation->query_json({"clusters"}), "state"), ElementsAre("up", "down"));

  hosts->set_cable(true);
  federation->await_state(job, "completed", Seconds{60});
  EXPECT_EQ(federation->read("ran"), "x\nx\n");
}

TEST_F(DistantCluster, FailsAJobThatLosesItAndSettlesOnItsReturn) {
  const auto job = federation->submit(pair_job("sleep 300", "duration: 10m"));
  federation->await_state(job, "running");
  hosts->set_cable(false);
  EXPECT_THAT(federation->await_state(job, "failed").at("reason").text, HasSubstr("beta"));
  hosts->set_cable(true);
  federation->await_clusters();
  federation->until("every booking to go",
                    [&] { return federation->query_json({"bookings"}).items.empty(); });
}

}  // namespace
}  // namespace tutti::test
