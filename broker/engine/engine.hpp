// The broker as a state machine: events and the time go in, and effects come out. It reaches no clock, socket
// or disk, so the daemon, the fault simulation and `tutti replay` all run this same code.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "broker/clusters/settings.hpp"
#include "broker/engine/notification.hpp"
#include "broker/engine/stream_access.hpp"
#include "broker/jobs/journal.hpp"
#include "broker/jobs/stored_description.hpp"
#include "core/model/record.hpp"
#include "core/protocol/client.hpp"
#include "core/protocol/peer.hpp"

namespace tutti::broker {

// Who a client is, according to its key.
struct Caller {
  std::string user;
  bool administrator = false;
  std::string route;  // means something only to the daemon, which gets it back with the reply
};

// What one step has decided. Nothing may be sent before the writes are on disk.
struct Effects {
  std::vector<Record> writes;                                     // one transaction
  std::vector<std::pair<std::string, peer::BrokerFrame>> frames;  // by cluster; the network may drop them
  std::vector<std::pair<std::string, client::Reply>> replies;     // by route
  std::vector<Notification> notifications;  // each must be answered with finish_notification()
  std::vector<Event> events;
  std::vector<LogLine> log;
  std::vector<Measurement> measurements;
  Instant wake = never;    // call step() again by then
  std::int64_t steps = 0;  // of work, as WorkBudget counts them
};

// A backup includes this record, so that a broker started from it holds its jobs until `tutti recover`.
Record backup_marker();

class Engine {
 public:
  // `seed` must differ from one start to the next. Throws if a record is damaged. `stored` need not have the
  // records of `description_kind`, which the engine reads through `read_record` when it needs them.
  Engine(Settings settings, const std::vector<std::string>& clusters, std::span<const Record> stored,
         std::uint64_t seed, Instant now, RecordReader read_record = {});
  ~Engine();

  // A frame from the agent whose key belongs to `cluster`.
  void receive(const std::string& cluster, peer::AgentFrame frame, Instant now);
  // The reply comes with the effects of the next step, or of a later one.
  void request(Caller caller, client::Request request, Instant now);
  // `failure` says why it was not delivered, if it was not.
  void finish_notification(std::int64_t id, const std::optional<std::string>& failure, Instant now);

  // Call after a cluster has been enrolled or revoked.
  void set_clusters(const std::vector<std::string>& clusters, Instant now);
  void reload(Settings settings, Instant now);

  // The daemon adds records of its own to the next step. That must count as a write, or no agent would notice
  // its loss.
  void count_write();

  // Call after any batch of the above, and at `Effects::wake`.
  Effects step(Instant now);

  // Call step() after using this, since it may have a message to send.
  StreamAccess& stream_access(Instant now);

  // For tests and metrics. They include what has yet to be stored.
  [[nodiscard]] client::Jobs jobs(const client::ListJobs& filter) const;
  [[nodiscard]] std::optional<JobView> job(JobId id) const;
  [[nodiscard]] std::vector<ClusterView> clusters() const;
  [[nodiscard]] std::map<JobState, std::int64_t> jobs_by_state() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tutti::broker
