// The broker as a state machine: events and the time go in, and effects come out. It reaches no clock,
// socket or disk, so the daemon, the fault simulation and replay all run this code.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "broker/clusters/settings.hpp"
#include "broker/jobs/journal.hpp"
#include "core/model/record.hpp"
#include "core/protocol/client.hpp"
#include "core/protocol/peer.hpp"

namespace tutti::broker {

// Who the key says that a client is.
struct Caller {
  std::string user;
  bool administrator = false;
  std::string route;  // the daemon's own: comes back with the reply
};

// Carry these out in order: nothing may be sent before the writes are on disk.
struct Effects {
  std::vector<Record> writes;                                     // one transaction
  std::vector<std::pair<std::string, peer::BrokerFrame>> frames;  // by cluster; they may be dropped
  std::vector<std::pair<std::string, client::Reply>> replies;     // by route
  std::vector<Event> events;
  std::vector<LogLine> log;
  std::vector<Measurement> measurements;
  Instant wake = never;  // call step() again by then
};

// A backup includes this record, so that a broker started from it holds its jobs until `tutti recover`.
Record backup_marker();

class Engine {
 public:
  // `seed` must differ from one start to the next. Throws if a record is damaged.
  Engine(Settings settings, const std::vector<std::string>& clusters, std::span<const Record> stored,
         std::uint64_t seed, Instant now);
  ~Engine();

  // From the agent whose key belongs to `cluster`.
  void receive(const std::string& cluster, peer::AgentFrame frame, Instant now);

  // The reply comes with this step's effects, or a later one's.
  void request(Caller caller, client::Request request, Instant now);

  // After enrolling or revoking one.
  void set_clusters(const std::vector<std::string>& clusters, Instant now);

  void reload(Settings settings, Instant now);

  // Call after any batch of the above, and at `wake`.
  Effects step(Instant now);

  // For the status page and metrics. They show what step() has yet to store, so read them after it.
  [[nodiscard]] client::Jobs jobs(const client::ListJobs& filter) const;
  [[nodiscard]] std::optional<JobView> job(JobId id) const;
  [[nodiscard]] std::vector<ClusterView> clusters() const;
  [[nodiscard]] std::map<JobState, std::int64_t> census() const;

 private:
  struct Machine;
  std::unique_ptr<Machine> machine_;
};

}  // namespace tutti::broker
