#include "core/protocol/wire.hpp"

#include <fmt/core.h>

#include <limits>

#include "core/model/error.hpp"
#include "core/protocol/codec.hpp"

namespace tutti::wire {
namespace {

template <class Message>
std::string encode_with_version(const Message& message) {
  codec::Packer out;
  out.list(2);
  out.natural(version);
  codec::pack(out, message);
  return out.finish();
}

std::string too_large(std::size_t size, std::size_t limit) {
  return fmt::format("a message of {} bytes is over the limit of {} MiB", size, limit >> 20);
}

template <class Message>
Message decode_with_version(std::string_view bytes, std::size_t limit) {
  if (bytes.size() > limit) throw DecodeError(too_large(bytes.size(), limit));
  codec::Unpacker in(bytes);
  const std::size_t items = in.list(0);
  const std::uint64_t sender_version = items == 0 ? 0 : in.natural(std::numeric_limits<std::uint64_t>::max());
  if (sender_version > version) {
    throw VersionError(fmt::format(
        "the sender speaks protocol version {} and the receiver only {}; upgrade Tutti on the receiver",
        sender_version, version));
  }
  if (items != 2 || sender_version == 0) in.fail("expected a version and a message");
  Message message;
  codec::unpack(in, message);
  return message;
}

}  // namespace

std::string encode(const client::Request& request) {
  std::string bytes = encode_with_version(request);
  if (bytes.size() > largest_request) {
    throw InputError(too_large(bytes.size(), largest_request) + "; keep large data out of the job's file");
  }
  return bytes;
}

std::string encode(const client::Reply& reply) { return encode_with_version(reply); }
std::string encode(const peer::AgentFrame& frame) { return encode_with_version(frame); }
std::string encode(const peer::BrokerFrame& frame) { return encode_with_version(frame); }

client::Request decode_request(std::string_view bytes) {
  return decode_with_version<client::Request>(bytes, largest_request);
}
client::Reply decode_reply(std::string_view bytes) {
  return decode_with_version<client::Reply>(bytes, largest_message);
}

peer::AgentFrame decode_agent_frame(std::string_view bytes) {
  return decode_with_version<peer::AgentFrame>(bytes, largest_message);
}

peer::BrokerFrame decode_broker_frame(std::string_view bytes) {
  return decode_with_version<peer::BrokerFrame>(bytes, largest_message);
}

}  // namespace tutti::wire
