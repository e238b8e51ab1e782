#include "tests/simulation/faults.hpp"

#include <fmt/format.h>

#include <memory>

namespace tutti::testbed {
namespace {

Millis a_while(Dice& dice) {
  return Millis{dice.percent(70) ? dice.between(10, 2500)
                                 : dice.between(2500, Millis{longest_fault}.count())};
}

void crash_midway(Testbed& testbed, Host& host) {
  host.effects_until_crash = testbed.dice.between(0, 8);
  host.downtime = a_while(testbed.dice);
}

void disturb_a_wire(Testbed& testbed, AgentHost& agent) {
  Wire& wire = testbed.dice.percent(50) ? agent.up : agent.down;
  const bool stalls = testbed.dice.percent(40);
  testbed.note(agent.name, fmt::format("its wire {} is {}", &wire == &agent.up ? "up" : "down",
                                       stalls ? "STALLED" : "CUT"));
  (stalls ? wire.stalled : wire.cut) = true;
  testbed.clock.after(a_while(testbed.dice), [&testbed, &wire] {
    wire.cut = false;
    testbed.release(wire);
  });
}

// Only with nothing booked: the promise does not cover a clock that jumps under a booking.
void skew_a_clock(Testbed& testbed, AgentHost& agent) {
  if (!agent.site->bookings().empty()) return;
  testbed.crash_agent(agent);
  agent.site->skew = Millis{testbed.dice.percent(50) ? testbed.dice.between(-400, 400)
                                                     : testbed.dice.between(5'000, 60'000)};
  testbed.note(agent.name, fmt::format("its clock is {} ms ahead", agent.site->skew.count()));
  testbed.start_agent(agent);
}

void disturb_a_site(Testbed& testbed, AgentHost& agent) {
  const auto& holdings = agent.site->bookings();
  if (!holdings.empty() && testbed.dice.percent(60)) {
    const BookingKey key = testbed.dice.pick(holdings).first;
    testbed.note(agent.name, fmt::format("its site loses job {}", key.job));
    return testbed.dice.percent(50) ? agent.site->lose(key) : agent.site->end_job(key.job, {Ending::lost});
  }
  if (agent.site->kind() == Site::Kind::batch && testbed.dice.percent(50)) {
    testbed.note(agent.name, "its site REFUSES jobs for a while");
    agent.site->refuses_until = agent.site->now() + a_while(testbed.dice);
    return;
  }
  testbed.note(agent.name, "a node FAILS");
  agent.view.load = {{fmt::to_string(testbed.dice.between(0, 2)), {this_second(agent.site->now())}, true}};
  testbed.show_site(agent);
  testbed.clock.after(a_while(testbed.dice), [&testbed, &agent] {
    agent.view.load.clear();
    testbed.show_site(agent);
  });
}

// Each keeps whatever was watching those frames before.
template <class Hook, class Tamper>
void tamper_with(Hook& hook, Tamper tamper) {
  hook = [watch = hook, tamper](AgentHost& agent, auto& frame) mutable {
    watch(agent, frame);
    for (std::size_t index = frame.messages.size(); index-- > 0;)
      tamper(agent, frame.messages, frame.messages[index]);
  };
}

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

void forge_readiness(Testbed& testbed) {
  tamper_with(testbed.on_frame_to_broker, [](AgentHost& agent, auto&, peer::ToBroker& message) {
    auto* status = std::get_if<peer::Status>(&message);
    for (std::size_t part = 0; status != nullptr && agent.name == "alpha" && part < status->parts.size();
         ++part) {
      status->parts[part].phase = std::max(status->parts[part].phase, peer::PartPhase::ready);
    }
  });
}

void hide_the_calendar(Testbed& testbed) {
  tamper_with(testbed.on_frame_to_agent, [](AgentHost& agent, auto&, peer::ToAgent& message) {
    auto* hold = std::get_if<peer::Hold>(&message);
    if (hold == nullptr) return;
    for (const auto& [key, holding] : agent.site->bookings()) hold->request.replaces.push_back(key);
  });
}

}  // namespace

void inflict_a_fault(Testbed& testbed) {
  AgentHost& agent = testbed.dice.pick(testbed.agents).second;
  switch (testbed.dice.between(0, 8)) {
    case 0:
      testbed.crash_broker();
      return testbed.clock.after(a_while(testbed.dice), [&testbed] { testbed.start_broker(); });
    case 1:
      testbed.crash_agent(agent);
      return testbed.clock.after(a_while(testbed.dice), [&testbed, &agent] { testbed.start_agent(agent); });
    case 2:
      return crash_midway(testbed, testbed.broker);
    case 3:
    case 4:
      return crash_midway(testbed, agent);
    case 5:
    case 6:
      return disturb_a_wire(testbed, agent);
    case 7:
      return disturb_a_site(testbed, agent);
    default:
      return skew_a_clock(testbed, agent);
  }
}

void roughen_wires(Testbed& testbed, bool calm) {
  Dice& dice = testbed.dice;
  for (auto& [name, agent] : testbed.agents) {
    agent.up = {.delay = Millis{dice.percent(70) ? dice.between(0, 5) : dice.between(5, 90)}};
    if (!calm && dice.percent(40)) {
      agent.up.jitter = Millis{dice.between(0, 30)};
      agent.up.percent_lost = dice.between(0, 4);
      agent.up.percent_doubled = dice.between(0, 8);
    }
    agent.down = agent.up;
    agent.site->longest_delay =
        Millis{agent.site->kind() == Site::Kind::batch ? 2000 : dice.between(0, calm ? 6000 : 16000)};
    agent.site->percent_refused = !calm && agent.site->kind() == Site::Kind::batch ? 10 : 0;
  }
}

void heal(Testbed& testbed) {
  testbed.broker.effects_until_crash.reset();
  testbed.start_broker();
  for (auto& [name, agent] : testbed.agents) {
    for (Wire* wire : {&agent.up, &agent.down}) {
      testbed.release(*wire);
      *wire = {.delay = wire->delay};
    }
    agent.effects_until_crash.reset();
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

void commit_sabotage(Testbed& testbed, Sabotage sabotage) {
  testbed.broker.sends_before_storing = sabotage == Sabotage::broker_answers_before_storing;
  for (auto& [name, agent] : testbed.agents) {
    agent.sends_before_storing = sabotage == Sabotage::agent_acts_before_storing;
    agent.site->claims_attempts = sabotage != Sabotage::shepherd_claims_nothing;
  }
  if (sabotage == Sabotage::stale_commit_is_accepted) replay_commits_after_release(testbed);
  if (sabotage == Sabotage::barrier_is_skipped) forge_readiness(testbed);
  if (sabotage == Sabotage::hold_ignores_the_calendar) hide_the_calendar(testbed);
}

}  // namespace tutti::testbed
