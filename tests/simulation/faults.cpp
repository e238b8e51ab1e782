#include "tests/simulation/faults.hpp"

#include <fmt/format.h>

#include <memory>

namespace tutti::stage {
namespace {

Millis a_while(Dice& dice) {
  return Millis{dice.percent(70) ? dice.between(10, 2500)
                                 : dice.between(2500, Millis{longest_fault}.count())};
}

void crash_midway(Stage& stage, Host& host) {
  host.effects_until_crash = stage.dice.between(0, 8);
  host.downtime = a_while(stage.dice);
}

void disturb_a_wire(Stage& stage, AgentHost& agent) {
  Wire& wire = stage.dice.percent(50) ? agent.up : agent.down;
  const bool stalls = stage.dice.percent(40);
  stage.note(agent.name, fmt::format("its wire {} is {}", &wire == &agent.up ? "up" : "down",
                                     stalls ? "STALLED" : "CUT"));
  (stalls ? wire.stalled : wire.cut) = true;
  stage.clock.after(a_while(stage.dice), [&stage, &wire] {
    wire.cut = false;
    stage.release(wire);
  });
}

// Only with nothing booked: the promise does not cover a clock that jumps under a booking.
void skew_a_clock(Stage& stage, AgentHost& agent) {
  if (!agent.site->bookings().empty()) return;
  stage.crash_agent(agent);
  agent.site->skew =
      Millis{stage.dice.percent(50) ? stage.dice.between(-400, 400) : stage.dice.between(5'000, 60'000)};
  stage.note(agent.name, fmt::format("its clock is {} ms ahead", agent.site->skew.count()));
  stage.start_agent(agent);
}

void disturb_a_site(Stage& stage, AgentHost& agent) {
  const auto& holdings = agent.site->bookings();
  if (!holdings.empty() && stage.dice.percent(60)) {
    const BookingKey key = stage.dice.pick(holdings).first;
    stage.note(agent.name, fmt::format("its site loses job {}", key.job));
    return stage.dice.percent(50) ? agent.site->lose(key) : agent.site->end_job(key.job, {Ending::lost});
  }
  if (agent.site->kind() == Site::Kind::batch && stage.dice.percent(50)) {
    stage.note(agent.name, "its site REFUSES jobs for a while");
    agent.site->refuses_until = agent.site->now() + a_while(stage.dice);
    return;
  }
  stage.note(agent.name, "a node FAILS");
  agent.view.load = {{fmt::to_string(stage.dice.between(0, 2)), {this_second(agent.site->now())}, true}};
  stage.show_site(agent);
  stage.clock.after(a_while(stage.dice), [&stage, &agent] {
    agent.view.load.clear();
    stage.show_site(agent);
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

void replay_commits_after_release(Stage& stage) {
  std::map<std::pair<std::string, BookingKey>, peer::Commit> commits;
  tamper_with(
      stage.on_frame_to_agent, [commits](AgentHost& agent, auto& messages, peer::ToAgent& message) mutable {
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

void forge_readiness(Stage& stage) {
  tamper_with(stage.on_frame_to_broker, [](AgentHost& agent, auto&, peer::ToBroker& message) {
    auto* status = std::get_if<peer::Status>(&message);
    for (std::size_t part = 0; status != nullptr && agent.name == "alpha" && part < status->parts.size();
         ++part) {
      status->parts[part].phase = std::max(status->parts[part].phase, peer::PartPhase::ready);
    }
  });
}

void hide_the_calendar(Stage& stage) {
  tamper_with(stage.on_frame_to_agent, [](AgentHost& agent, auto&, peer::ToAgent& message) {
    auto* hold = std::get_if<peer::Hold>(&message);
    if (hold == nullptr) return;
    for (const auto& [key, holding] : agent.site->bookings()) hold->request.replaces.push_back(key);
  });
}

}  // namespace

void inflict_a_fault(Stage& stage) {
  AgentHost& agent = stage.dice.pick(stage.agents).second;
  switch (stage.dice.between(0, 8)) {
    case 0:
      stage.crash_broker();
      return stage.clock.after(a_while(stage.dice), [&stage] { stage.start_broker(); });
    case 1:
      stage.crash_agent(agent);
      return stage.clock.after(a_while(stage.dice), [&stage, &agent] { stage.start_agent(agent); });
    case 2:
      return crash_midway(stage, stage.broker);
    case 3:
    case 4:
      return crash_midway(stage, agent);
    case 5:
    case 6:
      return disturb_a_wire(stage, agent);
    case 7:
      return disturb_a_site(stage, agent);
    default:
      return skew_a_clock(stage, agent);
  }
}

void roughen_wires(Stage& stage, bool calm) {
  Dice& dice = stage.dice;
  for (auto& [name, agent] : stage.agents) {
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

void heal(Stage& stage) {
  stage.broker.effects_until_crash.reset();
  stage.start_broker();
  for (auto& [name, agent] : stage.agents) {
    for (Wire* wire : {&agent.up, &agent.down}) {
      stage.release(*wire);
      *wire = {.delay = wire->delay};
    }
    agent.effects_until_crash.reset();
    agent.site->percent_refused = 0;
    agent.site->refuses_until = {};
    agent.site->longest_delay = std::min(agent.site->longest_delay, Millis{2000});
    if (agent.site->skew > Seconds{1}) {
      stage.crash_agent(agent);
      agent.site->skew = {};
    }
    stage.start_agent(agent);
  }
}

void commit_sabotage(Stage& stage, Sabotage sabotage) {
  stage.broker.sends_before_storing = sabotage == Sabotage::broker_answers_before_storing;
  for (auto& [name, agent] : stage.agents) {
    agent.sends_before_storing = sabotage == Sabotage::agent_acts_before_storing;
    agent.site->claims_attempts = sabotage != Sabotage::shepherd_claims_nothing;
  }
  if (sabotage == Sabotage::stale_commit_is_accepted) replay_commits_after_release(stage);
  if (sabotage == Sabotage::barrier_is_skipped) forge_readiness(stage);
  if (sabotage == Sabotage::hold_ignores_the_calendar) hide_the_calendar(stage);
}

}  // namespace tutti::stage
