// A whole federation in one process: the real engine and ledgers, with hosts that store, send and crash.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "agent/ledger/ledger.hpp"
#include "broker/engine/engine.hpp"
#include "tests/testbed/site.hpp"

namespace tutti::testbed {

struct ClusterSetup {
  std::string name;
  std::int64_t nodes = 4;
  std::int64_t cores = 4;
  std::int64_t gpus = 0;
  Site::Kind kind = Site::Kind::local;
  agent::SiteLimits limits;
  std::optional<ClusterSpec> spec;  // instead of identical nodes
  Site::Traits traits;
};

// One direction of one connection.
struct Wire {
  Millis delay{0};
  Millis jitter{0};  // which reorders
  std::int64_t percent_lost = 0;
  std::int64_t percent_doubled = 0;
  bool cut = false;
  bool stalled = false;  // what is sent arrives when it is released
  std::vector<std::function<void()>> backlog;
};

// What the two kinds of daemon have in common.
struct Host {
  std::string name;
  std::map<std::pair<std::string, std::string>, std::string> disk;
  bool sends_before_storing = false;
  std::optional<std::int64_t> effects_until_crash;  // counted only in steps that write
  Millis downtime{100};                             // after such a crash
  Instant wake = never;

  [[nodiscard]] std::vector<Record> records() const;
};

struct AgentHost : Host {
  agent::LedgerSettings settings;
  agent::SiteView view;
  std::unique_ptr<Site> site;
  std::unique_ptr<agent::Ledger> ledger;  // null while it is down
  Wire up;
  Wire down;
};

class Testbed {
 public:
  // The users are alice, bob and admin.
  Testbed(const std::vector<ClusterSetup>& clusters, broker::Settings initial, std::uint64_t seed = 1);

  // The reply is lost if the broker is down, or crashes first.
  void request(const std::string& user, client::RequestBody body,
               std::function<void(client::ReplyBody)> reply = {});

  // Runs until the reply comes.
  client::ReplyBody call(const std::string& user, client::RequestBody body);

  void run_for(Millis span) { clock.run_until(clock.now() + span); }
  bool run_until(const std::function<bool()>& condition, Millis at_most) {
    return clock.run_until(clock.now() + at_most, condition);
  }

  void start_broker();
  void crash_broker();
  void reload(broker::Policy policy);

  void start_agent(AgentHost& agent);
  void crash_agent(AgentHost& agent);
  void show_site(AgentHost& agent);
  void release(Wire& wire);

  void note(const std::string& who, const std::string& text);

  Clock clock;
  Dice dice;
  broker::Settings settings;
  Host broker{"broker"};
  std::unique_ptr<broker::Engine> engine;  // null while it is down
  std::map<std::string, AgentHost> agents;
  std::ostream* transcript = nullptr;

  // For watching, and for sabotage.
  std::function<void(const std::vector<Record>&)> on_broker_writes;
  std::function<void(AgentHost&, peer::BrokerFrame&)> on_frame_to_agent;
  std::function<void(AgentHost&, peer::AgentFrame&)> on_frame_to_broker;
  std::function<void(AgentHost&)> on_orders;
  std::function<void(AgentHost&, const Site::SiteBooking&, std::size_t part)> on_start;

 private:
  using Effects = std::vector<std::function<void()>>;

  void add_agent(const ClusterSetup& setup);
  void poll_site(AgentHost& agent);
  void step_broker();
  void step_agent(AgentHost& agent);
  void wake_at(Host& host, Instant when, std::function<void()> step);

  // Returns false if the host crashed on the way.
  bool carry_out(Host& host, const std::vector<Record>& writes, Effects effects);
  void transmit(Wire& wire, std::function<void()> arrive);
  void send(AgentHost& agent, peer::BrokerFrame frame);
  void send(AgentHost& agent, peer::AgentFrame frame);

  Ticket last_ticket_{};
  std::map<Ticket, std::function<void(client::ReplyBody)>> awaited_;
};

}  // namespace tutti::testbed
