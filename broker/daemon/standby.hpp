// A broker on PostgreSQL while it does not lead. It watches the leader's lease, keeps its files of members
// and tokens up to date, and sends on whoever comes. It has no jobs in memory.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "broker/daemon/shared_settings.hpp"
#include "broker/store/postgres_store.hpp"
#include "broker/web/standby_server.hpp"
#include "core/net/server.hpp"
#include "core/net/worker.hpp"

namespace tutti::broker {

class Standby {
 public:
  Standby(BrokerConfig& config, SharedSettings& settings);

  // Returns the store once this broker has become its writer, or null after SIGTERM or SIGINT.
  std::unique_ptr<PostgresStore> run();

  [[nodiscard]] bool has_seen_a_leader() const { return has_seen_a_leader_; }

 private:
  // What one look at the store has found.
  struct Poll {
    std::optional<PostgresStore::Writer> writer;  // nothing if the store is unavailable
    std::string failure;
    LeaderRecord leader;
    std::string settings;  // empty unless they have changed
  };

  [[nodiscard]] Poll poll_store(bool deposes) const;
  void receive(const net::IncomingMessage& message);
  std::optional<std::string> reason_to_depose();
  void start_poll();
  void finish_poll(const Poll& poll);
  void follow_leader(const Poll& poll);
  void reload();

  BrokerConfig& config_;
  SharedSettings& settings_;
  net::EventLoop loop_;
  std::unique_ptr<PostgresStore> store_;
  bool has_acquired_ = false;
  bool has_leader_ = false;  // at the last poll
  bool has_seen_a_leader_ = false;
  LeaderRecord leader_;  // as it was last followed
  client::Refusal refusal_;
  Instant agent_heard_at_{};
  Instant leader_isolated_since_ = never;
  Instant next_store_warning_{};
  Instant ahead_since_ = never;  // of the leader, in what it knows of members and tokens
  net::Timer poll_timer_;
  net::Server server_;
  std::optional<web::StandbyServer> web_;
  net::Worker poller_;
};

}  // namespace tutti::broker
