#include "tests/simulation/faults.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <variant>

#include "tests/simulation/workload.hpp"

namespace tutti::testbed {
namespace {

Millis random_fault_duration(SeededRandom& random) {
  return Millis{random.percent(70) ? random.between(10, 2500)
                                   : random.between(2500, Millis{longest_fault}.count())};
}

void crash_within_a_step(Testbed& testbed, SimulatedHost& host) {
  host.actions_until_crash = testbed.random.between(0, 8);
  host.downtime = random_fault_duration(testbed.random);
}

void cut_or_stall_channel(Testbed& testbed, AgentHost& agent) {
  Channel& channel = testbed.random.percent(50) ? agent.to_broker : agent.to_agent;
  const bool stalls = testbed.random.percent(40);
  testbed.note(agent.name, fmt::format("its wire {} is {}", &channel == &agent.to_broker ? "up" : "down",
                                       stalls ? "STALLED" : "CUT"));
  (stalls ? channel.stalled : channel.cut) = true;
  testbed.clock.after(random_fault_duration(testbed.random), [&testbed, &channel] {
    channel.cut = false;
    testbed.unstall(channel);
  });
}

// Skews the clock only of a cluster that has no bookings, because the promise does not cover a clock that
// jumps under a booking.
void skew_clock(Testbed& testbed, AgentHost& agent) {
  if (!agent.site->bookings().empty()) return;
  testbed.crash_agent(agent);
  agent.site->skew = Millis{testbed.random.percent(50) ? testbed.random.between(-400, 400)
                                                       : testbed.random.between(5'000, 60'000)};
  testbed.note(agent.name, fmt::format("its clock is {} ms ahead", agent.site->skew.count()));
  testbed.start_agent(agent);
}

void withdraw_and_grant_again(Testbed& testbed, AgentHost& agent) {
  testbed.note(agent.name, "its reservation is WITHDRAWN for a while");
  agent.view.granted.clear();
  testbed.report_site_view(agent);
  testbed.clock.after(random_fault_duration(testbed.random), [&testbed, &agent] {
    agent.view.granted = random_grants(testbed.random, agent.view.graph->node_count());
    testbed.report_site_view(agent);
  });
}

void inject_site_fault(Testbed& testbed, AgentHost& agent) {
  if (agent.settings.granted && testbed.random.percent(60)) return withdraw_and_grant_again(testbed, agent);
  if (agent.site->kind() == SimulatedSite::Kind::placeholder && testbed.random.percent(50)) {
    testbed.note(agent.name, "its queue STANDS STILL for a while");
    agent.site->queue_stands_until = agent.site->now() + 4 * random_fault_duration(testbed.random);
    return;
  }
  const auto& bookings = agent.site->bookings();
  if (!bookings.empty() && testbed.random.percent(60)) {
    const BookingKey key = testbed.random.pick(bookings).first;
    testbed.note(agent.name, fmt::format("its site loses job {}", key.job));
    return testbed.random.percent(50) ? agent.site->lose(key) : agent.site->end_job(key.job, {Ending::lost});
  }
  if (agent.site->kind() == SimulatedSite::Kind::batch && testbed.random.percent(50)) {
    testbed.note(agent.name, "its site REFUSES jobs for a while");
    agent.site->refuses_until = agent.site->now() + random_fault_duration(testbed.random);
    return;
  }
  testbed.note(agent.name, "a node FAILS");
  agent.view.load = {{fmt::to_string(testbed.random.between(0, 2)), {this_second(agent.site->now())}, true}};
  testbed.report_site_view(agent);
  testbed.clock.after(random_fault_duration(testbed.random), [&testbed, &agent] {
    agent.view.load.clear();
    testbed.report_site_view(agent);
  });
}

// Makes a frame hook pass each message to `tamper`, after the auditor has seen the frame unchanged.
template <class Hook, class Tamper>
void tamper_with(Hook& hook, Tamper tamper) {
  hook = [previous_hook = hook, tamper](AgentHost& agent, auto& frame) mutable {
    previous_hook(agent, frame);
    for (std::size_t index = frame.messages.size(); index-- > 0;)
      tamper(agent, frame.messages, frame.messages[index]);
  };
}

// Follows each release with a new hold and the old commit, as if the agent accepted a stale copy of both.
void replay_commits_after_release(Testbed& testbed) {
  std::map<std::pair<std::string, BookingKey>, peer::Commit> commits;
  tamper_with(
      testbed.on_frame_to_agent, [commits](AgentHost& agent, auto& messages, peer::ToAgent& message) mutable {
        if (const auto* commit = std::get_if<peer::Commit>(&message))
          commits[{agent.name, commit->request.key}] = *commit;
        const auto* release = std::get_if<peer::Release>(&message);
        auto stale =
            release != nullptr ? commits.extract({agent.name, release->key}) : decltype(commits)::node_type{};
        if (!stale) return;
        messages.emplace_back(peer::Hold{.request = stale.mapped().request, .lease = Seconds{10}});
        messages.emplace_back(std::move(stale.mapped()));
      });
}

// Makes the cluster alpha report every part as ready, so that the broker sends the go too early.
void forge_readiness(Testbed& testbed) {
  tamper_with(testbed.on_frame_to_broker, [](AgentHost& agent, auto&, peer::ToBroker& message) {
    auto* status = std::get_if<peer::BookingStatus>(&message);
    for (std::size_t part = 0; status != nullptr && agent.name == "alpha" && part < status->parts.size();
         ++part) {
      status->parts[part].phase = std::max(status->parts[part].phase, peer::PartPhase::ready);
    }
  });
}

// A hold may overlap the bookings that it replaces, so this makes agents grant resources that are taken.
void make_holds_replace_every_booking(Testbed& testbed) {
  tamper_with(testbed.on_frame_to_agent, [](AgentHost& agent, auto&, peer::ToAgent& message) {
    auto* hold = std::get_if<peer::Hold>(&message);
    if (hold == nullptr) return;
    for (const auto& [key, booking] : agent.site->bookings()) hold->request.replaces.push_back(key);
  });
}

}  // namespace

void hang_next_shepherd(Testbed& testbed, AgentHost& agent, Millis duration) {
  testbed.note(agent.name,
               fmt::format("its next shepherd to get a go will HANG for {} ms", duration.count()));
  agent.site->next_go_hangs_for = duration;
}

void inject_random_fault(Testbed& testbed) {
  AgentHost& agent = testbed.random.pick(testbed.agents).second;
  switch (testbed.random.between(0, 9)) {
    case 0:
      testbed.crash_broker();
      return testbed.clock.after(random_fault_duration(testbed.random),
                                 [&testbed] { testbed.start_broker(); });
    case 1:
      testbed.crash_agent(agent);
      return testbed.clock.after(random_fault_duration(testbed.random),
                                 [&testbed, &agent] { testbed.start_agent(agent); });
    case 2:
      return crash_within_a_step(testbed, testbed.broker);
    case 3:
    case 4:
      return crash_within_a_step(testbed, agent);
    case 5:
    case 6:
      return cut_or_stall_channel(testbed, agent);
    case 7:
      return inject_site_fault(testbed, agent);
    case 8:
      return hang_next_shepherd(testbed, agent, random_fault_duration(testbed.random));
    default:
      return skew_clock(testbed, agent);
  }
}

void inject_standby_fault(Testbed& testbed) {
  const Millis duration = random_fault_duration(testbed.random);
  if (testbed.random.percent(50)) return testbed.take_over(duration);
  testbed.note("store", fmt::format("is AWAY for {} ms", duration.count()));
  testbed.store_is_away_until = testbed.clock.now() + duration;
  if (testbed.random.percent(50)) return;
  testbed.clock.after(duration - Millis{1}, [&testbed, duration] { testbed.take_over(duration); });
}

void randomize_network_and_sites(Testbed& testbed, bool fault_free) {
  SeededRandom& random = testbed.random;
  for (auto& [name, agent] : testbed.agents) {
    agent.to_broker = {.delay = Millis{random.percent(70) ? random.between(0, 5) : random.between(5, 90)}};
    if (!fault_free && random.percent(40)) {
      agent.to_broker.jitter = Millis{random.between(0, 30)};
      agent.to_broker.percent_lost = random.between(0, 4);
      agent.to_broker.percent_duplicated = random.between(0, 8);
    }
    agent.to_agent = agent.to_broker;
    agent.site->longest_delay = Millis{agent.site->kind() == SimulatedSite::Kind::batch
                                           ? 2000
                                           : random.between(0, fault_free ? 6000 : 16000)};
    agent.site->percent_refused = !fault_free && agent.site->kind() == SimulatedSite::Kind::batch ? 10 : 0;
  }
}

void repair_all_faults(Testbed& testbed) {
  testbed.broker.actions_until_crash.reset();
  testbed.start_broker();
  for (auto& [name, agent] : testbed.agents) {
    for (Channel* channel : {&agent.to_broker, &agent.to_agent}) {
      testbed.unstall(*channel);
      *channel = {.delay = channel->delay};
    }
    agent.actions_until_crash.reset();
    agent.site->percent_refused = 0;
    agent.site->refuses_until = {};
    agent.site->longest_delay = std::min(agent.site->longest_delay, Millis{2000});
    if (agent.site->skew > Seconds{1}) {
      testbed.crash_agent(agent);
      agent.site->skew = {};
    }
    testbed.start_agent(agent);
  }
}

void apply_sabotage(Testbed& testbed, Sabotage sabotage) {
  testbed.broker.sends_before_storing = sabotage == Sabotage::broker_answers_before_storing;
  testbed.store_is_fenced = sabotage != Sabotage::store_has_no_fence;
  for (auto& [name, agent] : testbed.agents) {
    agent.sends_before_storing = sabotage == Sabotage::agent_acts_before_storing;
    agent.site->claims_attempts = sabotage != Sabotage::shepherd_claims_nothing;
  }
  if (sabotage == Sabotage::stale_commit_is_accepted) replay_commits_after_release(testbed);
  if (sabotage == Sabotage::barrier_is_skipped) forge_readiness(testbed);
  if (sabotage == Sabotage::hold_ignores_the_calendar) make_holds_replace_every_booking(testbed);
}

}  // namespace tutti::testbed
