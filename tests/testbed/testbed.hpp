// A whole federation in one process, for tests and benchmarks. The broker's engine and the agents' ledgers
// are the real ones. The clock, the network, the disks and the sites are simulated, and any daemon can be
// crashed.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "agent/ledger/ledger.hpp"
#include "broker/engine/engine.hpp"
#include "tests/testbed/clock.hpp"
#include "tests/testbed/random.hpp"
#include "tests/testbed/site.hpp"
#include "tests/testbed/stager.hpp"
#include "tests/testbed/violation.hpp"

namespace tutti::testbed {

// Describes one cluster of a testbed. `cores` and `gpus` are for each node.
struct ClusterSetup {
  std::string name;
  std::int64_t nodes = 4;
  std::int64_t cores = 4;
  std::int64_t gpus = 0;
  SimulatedSite::Kind kind = SimulatedSite::Kind::local;
  agent::SiteLimits limits;
  std::optional<ClusterSpec> spec;  // if set, these nodes are used instead of identical ones
  SimulatedSite::Traits traits;
  std::optional<std::vector<agent::GrantedReservation>> granted;  // if set, it books only inside these
};

// One direction of the connection between the broker and an agent.
struct Channel {
  Millis delay{0};
  Millis jitter{0};  // the most that is added to the delay at random, which reorders frames
  std::int64_t percent_lost = 0;
  std::int64_t percent_duplicated = 0;
  bool cut = false;      // every frame is lost
  bool stalled = false;  // frames wait in the backlog until Testbed::unstall()
  std::vector<std::function<void()>> backlog;
};

// The machine on which the broker or an agent runs. Its disk outlives a crash of the daemon.
struct SimulatedHost {
  std::string name;
  std::map<std::pair<std::string, std::string>, std::string> disk;  // bodies of records, by kind and key
  bool sends_before_storing = false;  // a deliberate bug, for `simulate --sabotage`
  // If set, the daemon crashes after this many more actions. An action is the writes of a step, or one frame,
  // reply or backend command. Only the actions of steps that write are counted.
  std::optional<std::int64_t> actions_until_crash;
  Millis downtime{100};  // how long the daemon stays down after such a crash
  Instant wake = never;  // when the daemon takes its next step

  [[nodiscard]] std::vector<Record> records() const;
  [[nodiscard]] std::string read(const std::string& kind, const std::string& key) const;
};

// An agent, with its site and its connection to the broker.
struct AgentHost : SimulatedHost {
  agent::LedgerSettings settings;
  agent::SiteView view;  // what report_site_view() gives the ledger; tests may change it
  std::unique_ptr<SimulatedSite> site;
  std::unique_ptr<SimulatedStager> stager;
  std::unique_ptr<agent::Ledger> ledger;  // null while the agent is down
  Channel to_broker;
  Channel to_agent;
  bool dials_old_leader = false;
};

class Testbed {
 public:
  // Starts the broker and an agent for each cluster. Every cluster has accounts for the users alice, bob and
  // admin, and admin is an administrator.
  Testbed(const std::vector<ClusterSetup>& clusters, broker::Settings initial, std::uint64_t seed = 1);

  // Sends a request and returns at once. `reply` is never called if the broker is down, or crashes first.
  void request(const std::string& user, client::RequestBody body,
               std::function<void(client::ReplyBody)> reply = {});

  // Sends a request, and runs the testbed until the reply comes. Throws Violation if none does.
  client::ReplyBody call(const std::string& user, client::RequestBody body);

  void run_for(Millis span) { clock.run_until(clock.now() + span); }
  // Returns whether the condition came to hold in time.
  bool run_until(const std::function<bool()>& condition, Millis at_most) {
    return clock.run_until(clock.now() + at_most, condition);
  }

  void start_broker();
  void crash_broker();
  // A standby becomes the leader. The old one is not told, and has no lease: for that long it goes on serving
  // the users and agents that reach it, unless the store's fence stops it first.
  void take_over(Millis old_leader_lasts);
  void reload(broker::Policy policy);

  void start_agent(AgentHost& agent);
  void crash_agent(AgentHost& agent);
  // Gives the ledger a fresh view of its site, as a back end does when it has polled.
  void report_site_view(AgentHost& agent);
  // Ends a stall, and delivers the frames that were held back.
  void unstall(Channel& channel);

  // Adds a line to the transcript, if there is one.
  void note(const std::string& who, const std::string& text);

  SimulatedClock clock;
  SeededRandom random;
  broker::Settings settings;
  SimulatedHost broker{"broker"};
  std::unique_ptr<broker::Engine> engine;  // the leader's; null while it is down or waits for its store
  // Until then a write is not answered, and may or may not have been made. The leader waits for it.
  Instant store_is_away_until{};
  bool store_is_fenced = true;  // false is a deliberate bug, for `simulate --sabotage`
  std::int64_t writes_fenced = 0;
  std::map<std::string, AgentHost> agents;
  std::ostream* transcript = nullptr;
  std::vector<broker::Notification> notifications;  // as they were delivered
  bool notifying_fails = false;
  std::int64_t most_broker_steps = 0;  // of work, in any one step of the engine

  // Hooks through which the auditor observes a run. A test or a sabotage may wrap a hook, and change the
  // frames that pass through. A frame to an agent is seen as it arrives, and a frame to the broker as it is
  // sent.
  std::function<void(const std::vector<Record>&)> on_broker_writes;
  std::function<void(AgentHost&, peer::BrokerFrame&)> on_frame_to_agent;
  std::function<void(AgentHost&, peer::AgentFrame&)> on_frame_to_broker;
  std::function<void(AgentHost&)> on_backend_commands;  // after the site has carried out those of a step
  // Called when a part's command starts.
  std::function<void(AgentHost&, const SimulatedSite::SiteBooking&, std::size_t part)> on_start;

 private:
  using Actions = std::vector<std::function<void()>>;

  using BrokerEvent = std::function<void(broker::Engine&)>;

  // A broker that waits for its store, or that has been deposed.
  struct SidelinedBroker : SimulatedHost {
    std::unique_ptr<broker::Engine> engine;
    int epoch = 0;
    std::vector<BrokerEvent> postponed;
  };
  struct Fenced {};

  void add_agent(const ClusterSetup& setup);
  void poll_site(AgentHost& agent);
  void step_broker();
  void finish_step(broker::Effects step);
  Actions actions_of(broker::Effects& step, int broker_epoch);
  void deliver(const broker::Notification& notification, int broker_epoch);
  void tell_leader(BrokerEvent event);

  // standby.cpp
  void await_store(broker::Effects step);
  void tell_old_leader(const BrokerEvent& event);
  void finish_old_leaders_step(broker::Effects step);

  void step_agent(AgentHost& agent);
  // Schedules the daemon's next step, unless one is already due as early.
  void wake_at(SimulatedHost& host, Instant when, std::function<void()> step);

  // Stores a step's writes, and then performs its actions. Returns false if the daemon crashed part of the
  // way through.
  bool store_and_act(SimulatedHost& host, const std::vector<Record>& writes, Actions actions);
  void transmit(Channel& channel, std::function<void()> deliver);
  void send(AgentHost& agent, peer::BrokerFrame frame);
  void send(AgentHost& agent, peer::AgentFrame frame);

  int epoch_ = 0;  // rises whenever a leader crashes or is deposed
  std::shared_ptr<SidelinedBroker> waiting_leader_;
  std::shared_ptr<SidelinedBroker> old_leader_;
  Ticket last_ticket_{};
  std::map<Ticket, std::function<void(client::ReplyBody)>> reply_callbacks_;
};

}  // namespace tutti::testbed
