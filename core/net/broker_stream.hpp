// A member's stream to the broker. It goes to the same address as the member's messages, with the same keys.
#pragma once

#include <stop_token>

#include "core/net/endpoint.hpp"
#include "core/stream/messages.hpp"

namespace tutti::net {

// Dials, makes the handshake and sends the opening. Throws stream::LinkError.
stream::Stream open_stream(const BrokerEndpoint& broker, const stream::Opening& opening,
                           const std::stop_token& stop, Seconds timeout = Seconds{10});

// The key that the owner of `own` shares with the owner of that public key.
std::optional<std::string> stream_key(const KeyPair& own, std::string_view public_key);

}  // namespace tutti::net
