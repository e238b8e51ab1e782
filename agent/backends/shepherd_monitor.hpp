// The agent's side of its shepherds, wherever they run. The monitor passes backend commands on to shepherds
// through a channel, and turns what they report into backend events. Starting them is the back end's job.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "agent/backends/shepherd_channel.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {

// What the monitor knows of one part.
struct PartHandle {
  PartId id;
  std::shared_ptr<const BookingSpec> booking;
  std::optional<Account> account;  // set once the part is attached to the channel
  PartControl control;
  bool control_restored = false;  // what an earlier run of the agent sent has been read back
  std::optional<Time> end_sent;   // what the channel has of `control`
  bool stop_sent = false;
  bool prepared = false;  // Prepare has come, so the ledger expects Ready

  // Whether Ready, Started, and Ended or Lost have been reported. A repeated command clears `ready` or
  // `over`, so that the event is reported again.
  bool ready = false;
  bool began = false;
  bool over = false;

  std::string last_error;           // from the channel; kept so that it is logged only once
  Instant failing_since = never;    // the channel has failed at every check since then
  std::optional<event::Lost> loss;  // the part was given up, but its notes could not be read yet

  Instant must_end = never;  // its grace is over then
  // Why the back end must kill the part, whose shepherd has not done its job.
  std::optional<std::string> overdue;
  Instant overdue_since = never;

  [[nodiscard]] const BookedPart& part() const { return booking->parts[id.part]; }
  [[nodiscard]] bool is_active() const { return account && !over; }
};

class ShepherdMonitor {
 public:
  struct Hooks {
    // Lets the back end change a part's launch spec before it is sent.
    std::function<void(LaunchSpec&, const PartHandle&)> customize_launch;
    std::function<void(BackendEvent)> report;
    // Called for a part that is not over, after a command for it and at each poll. The back end may start its
    // shepherd now. If the part is overdue, the back end must kill it, and call give_up() once it is gone.
    std::function<void(const PartHandle&)> supervise = [](const PartHandle&) {};
  };

  // A channel cannot always announce a change, so parts are also checked every `poll`.
  ShepherdMonitor(net::EventLoop& loop, ShepherdChannel& channel, Millis poll, Hooks hooks);
  ~ShepherdMonitor();

  // Takes in a command. Only Dispose acts at once. The others reach the channel at flush(), when the whole
  // batch is known: a part with both a Start and a Stop in one batch must never run.
  void accept(const BackendCommand& command);

  // Makes sure that the part gets its launch spec at the next flush(). Prepare, Start and Stop imply this.
  void track(const std::shared_ptr<const BookingSpec>& booking, std::size_t part) {
    track(booking, part, Urgency::command);
  }

  // Acts on the parts that were named since the last call. If that takes long, the rest is done in later
  // turns of the event loop. The first call also removes from the channel every part that no command has
  // named.
  void flush();

  // Whether some command has yet to reach the channel.
  [[nodiscard]] bool is_behind() const { return !queue_.empty() && queue_.begin()->first != Urgency::poll; }

  // Makes sure that the shepherds can be told of the extension. Returns why not, if they cannot.
  [[nodiscard]] std::optional<std::string> prepare_extension(BookingKey key, const command::Extend& extend);

  // Brings the part's shepherd up to date, and reads its notes now.
  void check(const PartId& id);

  // Tells the monitor that the part's shepherd is gone and that no other will come. Unless the shepherd left
  // an outcome, the part is reported as lost or as never started. While the channel fails, that report waits.
  void give_up(const PartId& id, event::Lost loss);
  void give_up(const PartId& id, const std::string& why) { give_up(id, event::Lost{why}); }

  [[nodiscard]] const std::map<PartId, PartHandle>& parts() const { return parts_; }

 private:
  enum class Urgency { control, command, poll };

  PartHandle& track(const std::shared_ptr<const BookingSpec>& booking, std::size_t part, Urgency urgency);
  void work_through_queue();
  void restore_control(PartHandle& handle) const;
  void synchronize(PartHandle& handle);
  void attach(PartHandle& handle);
  void send_control(PartHandle& handle);
  void enforce_start(PartHandle& handle);
  void enforce_end(PartHandle& handle);
  void read_notes(PartHandle& handle);
  void report_loss(PartHandle& handle);
  void finish(PartHandle& handle, BackendEvent last_event);
  void dispose(const BookingSpec& booking);
  void remove_unknown_parts();
  void on_poll();

  ShepherdChannel& channel_;
  Millis poll_;
  Hooks hooks_;
  std::map<PartId, PartHandle> parts_;
  std::set<std::pair<Urgency, PartId>> queue_;  // the parts to check
  std::int64_t polls_ = 0;
  bool flushed_once_ = false;
  net::Timer poller_;
  net::Timer queue_timer_;
};

}  // namespace tutti::agent
