// Parts that share a batch system's nodes with each other, and with the site's own jobs.
#include <gmock/gmock.h>

#include "core/model/task_layout.hpp"
#include "tests/agent/ledger/ledger_fixture.hpp"

namespace tutti::agent {
namespace {

struct SharingRules : SiteRules {
  [[nodiscard]] RuleVerdict check_part(const std::string&, const Demand&, Size) const override { return {}; }
  [[nodiscard]] AllocationRules allocation_rules(const std::string&) const override {
    return {.spreads_tasks = true};
  }
};

class SharedNodes : public LedgerTest {
 protected:
  void SetUp() override {
    ClusterSpec cluster = uniform_cluster("n", 1, 4, 2);
    cluster.licenses = {{"qpu", 1}};
    settings.whole_nodes = true;
    view = {.graph = std::make_shared<ResourceGraph>(cluster), .rules = std::make_shared<SharingRules>()};
    restart();
  }

  static peer::BookingRequest tasks(std::int64_t job, std::int64_t count, Seconds start = 10s) {
    peer::BookingRequest request = booking_request(key(job), 1, start);
    ask_for_tasks(request.demands[0].request, {.ntasks = count});
    return request;
  }

  void add_site_job(PartialUse use, const std::string& ranks = "0") {
    view.load.push_back({.ranks = ranks,
                         .interval = {origin, origin + 1000s},
                         .why = "its job 7",
                         .displaces = true,
                         .use = std::move(use)});
    ledger->on_site_view(view, now);
    step();
  }

  bool has_reported_a_problem() {
    return has_sent<peer::BookingStatus>() && sent_message<peer::BookingStatus>().problem;
  }
};

TEST_F(SharedNodes, PartsShareANodeUntilItIsFullAndAcrossARestart) {
  commit(tasks(1, 1));
  commit(tasks(2, 2));
  restart();
  EXPECT_FALSE(can_hold(tasks(3, 2)));
  EXPECT_TRUE(can_hold(tasks(3, 1)));
}

TEST_F(SharedNodes, CoresShareANodeOnlyIfTheBrokerVouchesForTheirLaunch) {
  peer::BookingRequest cores = booking_request(key(1), 1, 10s);
  cores.demands[0].request = shared_cores(1);
  EXPECT_TRUE(can_hold(cores));
  EXPECT_FALSE(can_hold(tasks(2, 1)));
  cores.demands[0].cores_per_task = 0;
  EXPECT_TRUE(can_hold(cores));
  EXPECT_TRUE(can_hold(tasks(2, 3)));
}

TEST_F(SharedNodes, TheSitesJobsLeaveTheRestOfTheNode) {
  add_site_job({.cpus = 2});
  EXPECT_FALSE(can_hold(booking_request(key(1), 1, 10s)));
  EXPECT_FALSE(can_hold(tasks(1, 3)));
  EXPECT_TRUE(can_hold(tasks(1, 2)));
}

// The two bookings may have different cores, which one job of the site's could not both avoid.
TEST_F(SharedNodes, ABookingMovesOnlyIfTheCountsDoNotAddUp) {
  commit(tasks(1, 1));
  commit(tasks(2, 1, 100s));
  deliver(peer::Release{key(1)});
  commit(tasks(3, 1, 300s));
  add_site_job({.cpus = 3});
  EXPECT_FALSE(has_reported_a_problem());
  EXPECT_FALSE(can_hold(tasks(4, 1, 300s)));
  add_site_job({.cpus = 2, .exact = false});
  EXPECT_FALSE(has_reported_a_problem());
  add_site_job({.cpus = 1});
  EXPECT_EQ(sent_message<peer::BookingStatus>().problem, "the site has taken n0 for its job 7");
}

TEST_F(SharedNodes, ALicenceThatTheSiteUsesIsNotBooked) {
  peer::BookingRequest licensed = tasks(1, 1);
  licensed.demands[0].request.licenses = {{"qpu", 1}};
  add_site_job({.amounts = {{"license/qpu", 1}}}, "");
  EXPECT_FALSE(can_hold(licensed));
  EXPECT_EQ(sent_message<peer::Held>().refusal, "needs 1 qpu licence, and 0 are free");
  licensed.start = origin + 1000s;
  EXPECT_TRUE(can_hold(licensed));
}

}  // namespace
}  // namespace tutti::agent
