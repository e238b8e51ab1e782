// Encodes and decodes whole messages as they travel over a socket: the msgpack list [version, message].
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/protocol/client.hpp"
#include "core/protocol/decode_error.hpp"
#include "core/protocol/peer.hpp"

namespace tutti::wire {

inline constexpr std::uint64_t version = 1;
inline constexpr std::size_t largest_request = std::size_t{4} << 20;   // bytes, from a user
inline constexpr std::size_t largest_message = std::size_t{64} << 20;  // bytes, for any other message

// The peer speaks a later version of the protocol. The text says which side to upgrade.
class VersionError : public DecodeError {
 public:
  using DecodeError::DecodeError;
};

// Throws InputError if the encoding is larger than `largest_request`.
std::string encode(const client::Request& request);

// These do not check the size. The sockets refuse to send anything larger than `largest_message`.
std::string encode(const client::Reply& reply);
std::string encode(const peer::AgentFrame& frame);
std::string encode(const peer::BrokerFrame& frame);

// These throw DecodeError for bytes that are malformed, too large or of a later version.
client::Request decode_request(std::string_view bytes);
client::Reply decode_reply(std::string_view bytes);
peer::AgentFrame decode_agent_frame(std::string_view bytes);
peer::BrokerFrame decode_broker_frame(std::string_view bytes);

}  // namespace tutti::wire
