// Sends this process's standard input to a command, on a thread of its own, no further ahead than the stream
// allows. It keeps what has not been consumed, so that a new stream can go on where a failed one stopped.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <thread>

#include "core/stream/messages.hpp"

namespace tutti::cli {

class InputSender {
 public:
  InputSender();

  // Sends on this stream from now on, until the object that is returned is gone. With `signals`, a descriptor
  // from signalfd(), those are passed on as well.
  [[nodiscard]] std::jthread send_on(stream::Stream& stream, int signals = -1);

  void note_consumed(std::int64_t bytes);

 private:
  void send(stream::Stream& stream, int signals, const std::stop_token& stop);

  std::mutex mutex_;
  std::string unconsumed_;
  std::int64_t dropped_ = 0;  // the bytes before those in `unconsumed_`
  std::int64_t consumed_ = 0;
  bool has_ended_ = false;
  Descriptor wake_;
};

// The size of the terminal on the standard input, or the usual one if there is none.
stream::TerminalSize terminal_size();

}  // namespace tutti::cli
