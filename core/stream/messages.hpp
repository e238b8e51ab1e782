// Sends and receives the messages of core/protocol/streams.hpp. Each is msgpack, after its length in four
// bytes.
#pragma once

#include <functional>
#include <variant>

#include "core/protocol/streams.hpp"
#include "core/stream/stream.hpp"

namespace tutti::stream {

void send(Stream& stream, const Message& message);

// Throws Refused for a refusal, or for a message that cannot be read.
Message receive(Stream& stream);

template <class Expected>
Expected receive_as(Stream& stream) {
  Message message = receive(stream);
  if (auto* expected = std::get_if<Expected>(&message)) return std::move(*expected);
  throw Refused("the other side sent an unexpected message");
}

// Finishes writing, and drops what the peer still sends until it closes or for a few seconds. Closing with
// bytes unread would reset the connection, and the last message could be lost.
void close_after_peer(Stream& stream);

// Calls `serve`, and tells the peer if that throws anything but LinkError.
void refuse_on_failure(Stream& stream, const std::function<void()>& serve);

}  // namespace tutti::stream
