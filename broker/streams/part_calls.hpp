// Gets a stream to a running part. Shepherds can only dial out, so each keeps a stream open on which the
// broker asks it to dial again for a caller. Any thread may call this.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

#include "core/stream/messages.hpp"

namespace tutti::broker {

class PartCalls {
 public:
  // Returns once the shepherd has closed the stream.
  void listen(const PartRun& part, const stream::Listen& request, stream::Stream& stream);

  // These two wait a while for the part to listen, and then throw Refused as busy.
  std::optional<stream::DirectRoute> direct_route(const PartRun& part, const std::stop_token& stop);
  stream::Stream call(const PartRun& part, const stream::ToPart& request, const std::stop_token& stop);

  // Passes the stream to the call that waits for it.
  void answer(const PartRun& part, std::uint64_t call, stream::Stream stream);

 private:
  struct Listener {
    std::optional<stream::DirectRoute> direct;
    std::mutex mutex;  // guards `stream`, which is null once it is closed
    stream::Stream* stream = nullptr;
  };

  std::shared_ptr<Listener> await_listener(const PartRun& part, const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<PartRun, std::shared_ptr<Listener>> listeners_;
  std::map<std::pair<PartRun, std::uint64_t>, std::optional<stream::Stream>> calls_;
  std::uint64_t last_call_ = 0;
};

}  // namespace tutti::broker
