#include "core/protocol/wire.hpp"

#include <fmt/core.h>

#include "core/model/error.hpp"
#include "core/protocol/codec.hpp"

namespace tutti::wire {
namespace {

template <class Message>
std::string seal(const Message& message) {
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
Message unseal(std::string_view bytes, std::size_t limit) {
  if (bytes.size() > limit) throw DecodeError(too_large(bytes.size(), limit));
  codec::Unpacker in(bytes);
  const std::size_t items = in.list(0);
  const std::uint64_t spoken = items == 0 ? 0 : in.natural(std::numeric_limits<std::uint64_t>::max());
  if (spoken > version) {
    throw VersionError(fmt::format(
        "the sender speaks protocol version {} and the receiver only {}; upgrade Tutti on the receiver",
        spoken, version));
  }
  if (items != 2 || spoken == 0) in.fail("expected a version and a message");
  Message message;
  codec::unpack(in, message);
  return message;
}

}  // namespace

std::string encode(const client::Request& request) {
  std::string bytes = seal(request);
  if (bytes.size() > largest_request) {
    throw InputError(too_large(bytes.size(), largest_request) + "; keep large data out of the job's file");
  }
  return bytes;
}

std::string encode(const client::Reply& reply) { return seal(reply); }
std::string encode(const peer::AgentFrame& frame) { return seal(frame); }
std::string encode(const peer::BrokerFrame& frame) { return seal(frame); }

client::Request decode_request(std::string_view bytes) {
  return unseal<client::Request>(bytes, largest_request);
}
client::Reply decode_reply(std::string_view bytes) { return unseal<client::Reply>(bytes, largest_message); }

peer::AgentFrame decode_agent_frame(std::string_view bytes) {
  return unseal<peer::AgentFrame>(bytes, largest_message);
}

peer::BrokerFrame decode_broker_frame(std::string_view bytes) {
  return unseal<peer::BrokerFrame>(bytes, largest_message);
}

}  // namespace tutti::wire
