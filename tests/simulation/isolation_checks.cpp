#include "tests/simulation/isolation_checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <variant>

#include "tests/simulation/faults.hpp"

namespace tutti::testbed {
namespace {

void check_blocker(const broker::Engine& engine, Instant now, const JobView& job, const Blocker& blocker) {
  const auto fail = [&](const char* what) {
    throw Violation(fmt::format("job {} gives a reason that {}: {}", job.id, what, blocker.detail));
  };
  if (blocker.until && *blocker.until <= now - Seconds{1}) fail("has lapsed");
  for (const ClusterView& cluster : engine.clusters()) {
    if (cluster.up && blocker.detail == fmt::format("cluster {} is down", cluster.name))
      fail("blames a cluster that is up");
  }
  // A blocker has the job that is in the way only in its text.
  constexpr std::string_view naming = "; job ";
  if (const auto named = blocker.detail.find(naming); named != std::string::npos) {
    const auto other = engine.job(JobId{std::stoll(blocker.detail.substr(named + naming.size()))});
    if (!other || is_final(other->state)) fail("names a job that has ended");
  }
}

void check_reasons(const broker::Engine& engine, Instant now) {
  for (const JobView& job : engine.jobs({.states = {JobState::pending, JobState::reserved}}).jobs) {
    if (engine.job(job.id)->reason != job.reason)
      throw Violation(fmt::format("job {} has two reasons", job.id));
    for (const Blocker& blocker : job.blockers) {
      if (blocker.code != ReasonCode::missed_barrier) check_blocker(engine, now, job, blocker);
    }
  }
}

void check_no_part_runs(const Testbed& testbed, BookingKey key) {
  for (const auto& [name, agent] : testbed.agents) {
    const auto booking = agent.site->bookings().find(key);
    if (booking == agent.site->bookings().end()) continue;
    for (const auto& shepherd : booking->second.shepherds) {
      if (shepherd.is_running() && !shepherd.terminated_as)
        throw Violation(fmt::format("job {} runs on {} without a part that never started", key.job, name));
    }
  }
}

void update_until_answered(Testbed& testbed, const client::Update& update,
                           const std::function<void()>& on_done) {
  testbed.request("admin", update, [&testbed, update, on_done](const client::ReplyBody& reply) {
    const auto* refusal = std::get_if<client::Refusal>(&reply);
    if (refusal == nullptr) return on_done();
    if (refusal->kind == client::RefusalKind::busy)
      testbed.clock.after(Millis{50},
                          [&testbed, update, on_done] { update_until_answered(testbed, update, on_done); });
  });
}

}  // namespace

void keep_checking_reasons(Testbed& testbed) {
  testbed.clock.after(Seconds{1}, [&testbed] { keep_checking_reasons(testbed); });
  if (testbed.engine) check_reasons(*testbed.engine, testbed.clock.now());
}

void hang_a_shepherd_and_watch_its_peers(Testbed& testbed, const Auditor& auditor) {
  constexpr Seconds promised{20};
  constexpr Seconds to_notice_and_stop{3};
  AgentHost& agent = testbed.random.pick(testbed.agents).second;
  hang_next_shepherd(testbed, agent, std::chrono::hours{1});
  agent.site->on_hang = [&testbed, &auditor, wait = promised + to_notice_and_stop](BookingKey key,
                                                                                   std::size_t) {
    const Seconds late =
        std::min(auditor.jobs().at(key.job).spec->late_start, testbed.settings.timing.lost_after);
    testbed.clock.after(wait + late, [&testbed, key] { check_no_part_runs(testbed, key); });
  };
}

void update_twice_at_once(Testbed& testbed, const Auditor& auditor, JobId id) {
  const Time deadline = epoch + std::chrono::hours{1};
  const auto on_done = [&auditor, id, deadline, done = std::make_shared<int>()] {
    if (++*done == 2 && auditor.jobs().at(id).spec->deadline != deadline)
      throw Violation(fmt::format("an update of job {} succeeded and was lost", id));
  };
  update_until_answered(testbed, {.job = id, .deadline = deadline}, on_done);
  update_until_answered(testbed, {.job = id, .duration = Seconds{testbed.random.between(10, 20)}}, on_done);
}

}  // namespace tutti::testbed
