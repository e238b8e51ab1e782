#include "tests/testbed/testbed.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>
#include <variant>

#include "tests/testbed/transcript.hpp"

namespace tutti::testbed {

std::vector<Record> SimulatedHost::records() const {
  std::vector<Record> records;
  records.reserve(disk.size());
  for (const auto& [key, body] : disk) records.push_back({key.first, key.second, body});
  return records;
}

std::string SimulatedHost::read(const std::string& kind, const std::string& key) const {
  const auto found = disk.find({kind, key});
  if (found == disk.end())
    throw Violation(fmt::format("{} needs the {} {}, and has not stored it", name, kind, key));
  return found->second;
}

Testbed::Testbed(const std::vector<ClusterSetup>& clusters, broker::Settings initial, std::uint64_t seed)
    : random(seed), settings(std::move(initial)) {
  for (const ClusterSetup& setup : clusters) add_agent(setup);
  start_broker();
  for (auto& [name, agent] : agents) start_agent(agent);
  run_for(Millis{0});
}

void Testbed::add_agent(const ClusterSetup& setup) {
  AgentHost& agent = agents[setup.name];
  agent.name = setup.name;
  agent.settings = {.cluster = setup.name,
                    .guarantee = setup.kind == SimulatedSite::Kind::placeholder ? Guarantee::estimated
                                                                                : Guarantee::reserved,
                    .store_location = setup.name + ":/state",
                    .accounts = {{"alice", "alice"}, {"bob", "bob"}, {"admin", "admin"}},
                    .limits = setup.limits,
                    .lead = Seconds{setup.kind == SimulatedSite::Kind::batch ? 3 : 0},
                    .idle_limit = Seconds{12},
                    .heartbeat = settings.timing.heartbeat,
                    .durable = settings.durable};
  agent.settings.streams = {.scratch = true, .relay = true, .interactive = true};
  agent.stager = std::make_unique<SimulatedStager>(clock);
  agent.stager->report = [this, &agent](peer::TransferStatus status) {
    agent.ledger->report_transfer(std::move(status));
    wake_at(agent, clock.now(), [this, &agent] { step_agent(agent); });
  };
  if (setup.traits.whole_nodes) {
    agent.settings.whole_nodes = agent.settings.polled = true;
    agent.settings.margin = agent.settings.prepare_ahead = Seconds{1};
    agent.settings.overhang = agent.settings.included_grace = Seconds{2};
  }
  agent.view.extra_spacing = agent.view.epilog = setup.traits.epilog;
  agent.settings.granted = setup.granted.has_value();
  if (setup.granted) agent.view.granted = *setup.granted;
  agent.view.boot = setup.traits.boot;
  agent.view.graph = std::make_shared<ResourceGraph>(
      setup.spec ? *setup.spec : uniform_cluster(setup.name, setup.nodes, setup.cores, setup.gpus));
  agent.site = std::make_unique<SimulatedSite>(setup.kind, setup.traits, setup.nodes, clock, random);
  if (setup.traits.boot > Seconds{0}) poll_site(agent);
  agent.site->on_event = [this, &agent](agent::BackendEvent event) {
    clock.after(Millis{0}, [this, &agent, event = std::move(event)] {
      if (!agent.ledger) return;
      agent.ledger->on_event(event, agent.site->now());
      wake_at(agent, clock.now(), [this, &agent] { step_agent(agent); });
    });
  };
  agent.site->on_start = [this, &agent](const SimulatedSite::SiteBooking& booking, std::size_t part) {
    const agent::BookingSpec& spec = *booking.spec;
    if (transcript != nullptr)
      note(agent.name, fmt::format("runs {}.{} {}", spec.key.job, spec.key.attempt, spec.parts[part].name));
    if (on_start) on_start(agent, booking, part);
  };
}

void Testbed::note(const std::string& who, const std::string& text) {
  if (transcript == nullptr) return;
  *transcript << fmt::format("{:9.3f} {:<8} {}\n", static_cast<double>((clock.now() - epoch).count()) / 1000,
                             who, text);
}

void Testbed::request(const std::string& user, client::RequestBody body,
                      std::function<void(client::ReplyBody)> reply) {
  const bool reaches_old_leader = old_leader_ && random.percent(30);
  if (!engine && !waiting_leader_ && !reaches_old_leader) return;
  if (const auto* submit = std::get_if<client::Submit>(&body); submit != nullptr && transcript != nullptr) {
    note(user, "submits " + describe(submit->job));
  }
  reply_callbacks_[last_ticket_ = successor(last_ticket_)] = std::move(reply);
  BrokerEvent event = [this, user,
                       request = client::Request{last_ticket_, std::move(body)}](broker::Engine& to) mutable {
    to.request({user, user == "admin"}, std::move(request), clock.now());
  };
  reaches_old_leader ? tell_old_leader(event) : tell_leader(std::move(event));
}

void Testbed::tell_leader(BrokerEvent event) {
  if (waiting_leader_) return waiting_leader_->postponed.push_back(std::move(event));
  if (!engine) return;
  event(*engine);
  wake_at(broker, clock.now(), [this] { step_broker(); });
}

client::ReplyBody Testbed::call(const std::string& user, client::RequestBody body) {
  const auto answer = std::make_shared<std::optional<client::ReplyBody>>();
  request(user, std::move(body), [answer](client::ReplyBody reply) { *answer = std::move(reply); });
  if (!run_until([&] { return answer->has_value(); }, Seconds{10}))
    throw Violation("a request was never answered");
  return std::move(**answer);
}

void Testbed::start_broker() {
  if (engine || waiting_leader_) return;
  note("broker", "starts");
  std::vector<std::string> names;
  names.reserve(agents.size());
  for (const auto& [name, agent] : agents) names.push_back(name);
  const auto read = [this, own_epoch = epoch_](const std::string& kind, const std::string& key) {
    if (own_epoch != epoch_) throw Fenced{};
    return broker.read(kind, key);
  };
  engine =
      std::make_unique<broker::Engine>(settings, names, broker.records(), random.bits(), clock.now(), read);
  step_broker();
}

void Testbed::crash_broker() {
  note("broker", "CRASHES");
  engine.reset();
  waiting_leader_.reset();
  ++epoch_;
  if (!old_leader_) reply_callbacks_.clear();
  broker.wake = never;
}

void Testbed::reload(broker::Policy policy) {
  // The auditor judges a write by the present policy, so what was decided under the old one is stored first.
  if (waiting_leader_) return clock.after(Millis{100}, [this, policy] { reload(policy); });
  settings.policy = std::move(policy);
  if (!engine) return;
  engine->reload(settings, clock.now());
  step_broker();
}

void Testbed::start_agent(AgentHost& agent) {
  if (agent.ledger) return;
  note(agent.name, "starts");
  agent.ledger = std::make_unique<agent::Ledger>(
      agent.settings, agent.records(), random.bits(),
      [&agent](const std::string& kind, const std::string& key) { return agent.read(kind, key); });
  agent.site->dispose_unwanted([&](BookingKey key) { return agent.ledger->has_booking(key); });
  report_site_view(agent);
}

void Testbed::crash_agent(AgentHost& agent) {
  note(agent.name, "CRASHES");
  agent.ledger.reset();
  agent.stager->crash();
  agent.wake = never;
}

void Testbed::report_site_view(AgentHost& agent) {
  if (!agent.ledger) return;
  agent::SiteView view = agent.view;
  std::ranges::move(agent.site->load(), std::back_inserter(view.load));
  agent.ledger->on_site_view(std::move(view), agent.site->now());
  agent.ledger->on_site_confirmed(agent.site->now());
  step_agent(agent);
}

void Testbed::poll_site(AgentHost& agent) {
  clock.after(Seconds{5}, [this, &agent] {
    report_site_view(agent);
    poll_site(agent);
  });
}

void Testbed::wake_at(SimulatedHost& host, Instant when, std::function<void()> step) {
  when = std::max(when, clock.now());
  if (when >= host.wake) return;
  host.wake = when;
  clock.at(when, [&host, when, step = std::move(step)] {
    if (host.wake != when) return;
    host.wake = never;
    step();
  });
}

bool Testbed::store_and_act(SimulatedHost& host, const std::vector<Record>& writes, Actions actions) {
  actions.emplace(host.sends_before_storing ? actions.end() : actions.begin(), [&] {
    for (const auto& [kind, key, body] : writes) {
      if (body.empty()) {
        host.disk.erase({kind, key});
      } else {
        host.disk[{kind, key}] = body;
      }
    }
    if (&host == &broker && on_broker_writes && !writes.empty()) on_broker_writes(writes);
  });
  for (const auto& action : actions) {
    if (!writes.empty() && host.actions_until_crash && (*host.actions_until_crash)-- == 0) {
      host.actions_until_crash.reset();
      return false;
    }
    action();
  }
  return true;
}

void Testbed::step_broker() {
  broker::Effects step = engine->step(clock.now());
  most_broker_steps = std::max(most_broker_steps, step.steps);
  for (const LogLine& line : step.log) {
    if (transcript != nullptr) note("broker", describe(line));
  }
  !step.writes.empty() && clock.now() < store_is_away_until ? await_store(std::move(step))
                                                            : finish_step(std::move(step));
}

void Testbed::finish_step(broker::Effects step) {
  if (store_and_act(broker, step.writes, actions_of(step, epoch_)))
    return wake_at(broker, step.wake, [this] { step_broker(); });
  crash_broker();
  clock.after(broker.downtime, [this] { start_broker(); });
}

Testbed::Actions Testbed::actions_of(broker::Effects& step, int broker_epoch) {
  Actions actions;
  for (auto& frame : step.frames)
    actions.emplace_back([&] { send(agents.at(frame.first), std::move(frame.second)); });
  for (auto& reply : step.replies) {
    actions.emplace_back([&] {
      auto callback = reply_callbacks_.extract(reply.second.ticket);
      if (!callback) throw Violation("a request was answered twice");
      if (callback.mapped())
        clock.after(Millis{0},
                    [on_reply = std::move(callback.mapped()), body = std::move(reply.second.body)]() mutable {
                      on_reply(std::move(body));
                    });
    });
  }
  for (const broker::Notification& notification : step.notifications)
    actions.emplace_back([&, broker_epoch] { deliver(notification, broker_epoch); });
  return actions;
}

void Testbed::deliver(const broker::Notification& notification, int broker_epoch) {
  if (!notifying_fails) notifications.push_back(notification);
  clock.after(Millis{10}, [this, id = notification.id, fails = notifying_fails, broker_epoch] {
    if (broker_epoch != epoch_) return;
    tell_leader([this, id, fails](broker::Engine& to) {
      to.finish_notification(id, fails ? std::optional{"it fails"} : std::nullopt, clock.now());
    });
  });
}

void Testbed::step_agent(AgentHost& agent) {
  agent::LedgerEffects step = agent.ledger->step(agent.site->now());
  Actions actions;
  for (auto& frame : step.frames) actions.emplace_back([&] { send(agent, std::move(frame)); });
  for (const agent::BackendCommand& command : step.commands)
    actions.emplace_back([&] { agent.site->carry_out(command); });
  if (step.has_joined) actions.emplace_back([&] { agent.stager->report_folders(); });
  for (const agent::TransferCommand& command : step.transfers)
    actions.emplace_back([&] { agent.stager->apply(command.transfer); });
  for (const agent::LogRead& read : step.log_reads) {
    agent.ledger->finish_log_read(read.ticket, client::Log{"the output of " + read.part});
    step.wake = {};
  }
  if (!store_and_act(agent, step.writes, std::move(actions))) {
    crash_agent(agent);
    return clock.after(agent.downtime, [this, &agent] { start_agent(agent); });
  }
  if (step.refresh.load) clock.after(Millis{20}, [this, &agent] { report_site_view(agent); });
  if (on_backend_commands && !step.commands.empty()) on_backend_commands(agent);
  if (step.wake < never) wake_at(agent, step.wake - agent.site->skew, [this, &agent] { step_agent(agent); });
}

void Testbed::transmit(Channel& channel, std::function<void()> deliver) {
  if (channel.cut || random.percent(channel.percent_lost)) return;
  if (channel.stalled) return channel.backlog.push_back(std::move(deliver));
  const auto delay = [&] {
    return channel.delay +
           (channel.jitter > Millis{0} ? Millis{random.between(0, channel.jitter.count())} : Millis{0});
  };
  if (random.percent(channel.percent_duplicated))
    clock.after(delay() + Millis{random.between(0, 8000)}, deliver);
  clock.after(delay(), std::move(deliver));
}

void Testbed::unstall(Channel& channel) {
  channel.stalled = false;
  for (auto& deliver : std::exchange(channel.backlog, {})) clock.after(channel.delay, std::move(deliver));
}

void Testbed::send(AgentHost& agent, peer::BrokerFrame frame) {
  transmit(agent.to_agent, [this, &agent, frame = std::move(frame)]() mutable {
    if (!agent.ledger) return;
    if (on_frame_to_agent) on_frame_to_agent(agent, frame);
    if (transcript != nullptr && !frame.messages.empty()) note(agent.name, "hears " + describe(frame));
    agent.ledger->receive(std::move(frame), agent.site->now());
    wake_at(agent, clock.now(), [this, &agent] { step_agent(agent); });
  });
}

void Testbed::send(AgentHost& agent, peer::AgentFrame frame) {
  if (on_frame_to_broker) on_frame_to_broker(agent, frame);
  if (transcript != nullptr && !frame.messages.empty()) note(agent.name, "says " + describe(frame));
  // An agent without a session greets every broker, and takes the first that answers.
  if (frame.session == 0) agent.dials_old_leader = old_leader_ && random.percent(50);
  transmit(agent.to_broker,
           [this, &agent, is_for_old_leader = agent.dials_old_leader, frame = std::move(frame)]() mutable {
             BrokerEvent event = [this, &agent, frame = std::move(frame)](broker::Engine& to) mutable {
               to.receive(agent.name, std::move(frame), clock.now());
             };
             is_for_old_leader&& old_leader_ ? tell_old_leader(event) : tell_leader(std::move(event));
           });
}

}  // namespace tutti::testbed
