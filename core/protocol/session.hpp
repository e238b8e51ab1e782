// Numbers the frames between the broker and an agent, and gathers messages into them. Both sides use this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/protocol/peer.hpp"

namespace tutti::peer {

// An agent that hears nothing for this many heartbeats gives its connection up and makes a new one.
inline constexpr int heartbeats_until_redial = 5;

// One end of a session. Either its messages arrive once and in order, or the receiver sees a gap and ends it.
// Nothing is ever sent again: a broken session is replaced, and the new one begins by comparing bookings.
template <class Outgoing>
class Session {
 public:
  enum class Arrival { next, repeat, gap };

  Session(std::uint64_t id, Instant now) : id_(id), last_sent_(now), last_heard_(now) {}

  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] Instant last_heard() const { return last_heard_; }

  // Checks the number of a frame that has arrived. Only a frame that is `next` may be acted on.
  Arrival admit(std::uint64_t number, Instant now) {
    if (number <= received_) return Arrival::repeat;
    if (number > received_ + 1) return Arrival::gap;
    received_ = number;
    last_heard_ = now;
    return Arrival::next;
  }

  // Queues a message. `payload` is the size in bytes of any text from users in the message, such as a script.
  // It decides when a new frame is opened, so that a frame stays well within wire::largest_message.
  void send(Outgoing message, std::size_t payload = 0) {
    if (outbox_.empty() || filled_ > frame_bytes) open_frame();
    outbox_.back().messages.push_back(std::move(message));
    filled_ += payload + message_bytes;
  }

  // Has the next flush() return a frame, even with no message to send.
  void send_heartbeat() {
    if (outbox_.empty()) open_frame();
  }

  [[nodiscard]] bool has_unsent() const { return !outbox_.empty(); }

  // Returns the queued frames or, if there are none and a heartbeat is due, an empty frame.
  std::vector<Frame<Outgoing>> flush(Instant now, Millis heartbeat, HistoryPosition position) {
    if (outbox_.empty() && now >= next_heartbeat(heartbeat)) open_frame();
    for (auto& frame : outbox_) {
      frame.sent = last_sent_ = now;
      frame.position = position;
    }
    return std::exchange(outbox_, {});
  }

  [[nodiscard]] Instant next_heartbeat(Millis heartbeat) const {
    return heartbeat > Millis{0} ? last_sent_ + heartbeat : Instant{never};
  }

 private:
  static constexpr std::size_t frame_bytes = std::size_t{4} << 20;
  static constexpr std::size_t message_bytes = std::size_t{16} << 10;

  void open_frame() {
    outbox_.push_back({.session = id_, .number = ++sent_});
    filled_ = 0;
  }

  std::uint64_t id_;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
  Instant last_sent_;
  Instant last_heard_;
  std::vector<Frame<Outgoing>> outbox_;
  std::size_t filled_ = 0;
};

}  // namespace tutti::peer
