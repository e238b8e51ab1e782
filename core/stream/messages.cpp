#include "core/stream/messages.hpp"

#include <fmt/core.h>

#include <array>
#include <boost/endian/buffers.hpp>

#include "core/protocol/codec.hpp"

namespace tutti::stream {
namespace {

using Length = boost::endian::big_uint32_buf_t;

}  // namespace

void send(Stream& stream, const Message& message) {
  const std::string body = encode(message);
  const Length length(static_cast<std::uint32_t>(body.size()));
  stream.write(std::string(reinterpret_cast<const char*>(length.data()), sizeof length) + body);
}

Message receive(Stream& stream) try {
  Length length(0);
  stream.read_all({reinterpret_cast<char*>(length.data()), sizeof length});
  if (length.value() > largest_message) throw DecodeError("it is too large");
  // Memory is taken as the bytes come, and not on the peer's word.
  std::string body;
  while (body.size() < length.value()) {
    const std::size_t have = body.size();
    body.resize(std::min<std::size_t>(have + block_size, length.value()));
    stream.read_all(std::span(body).subspan(have));
  }
  Message message = decode<Message>(body);
  if (const auto* refusal = std::get_if<client::Refusal>(&message)) throw Refused(*refusal);
  if (const auto* opening = std::get_if<Opening>(&message); opening != nullptr && opening->version > version)
    throw DecodeError("it is of a later version; upgrade Tutti on the receiver");
  return message;
} catch (const DecodeError& error) {
  throw Refused(fmt::format("cannot read a message of the stream: {}", error.what()));
}

void refuse_on_failure(Stream& stream, const std::function<void()>& serve) {
  try {
    return serve();
  } catch (const LinkError&) {
    throw;
  } catch (const Refused& refused) {
    send(stream, refused.message());
  } catch (const std::runtime_error& error) {
    send(stream, client::Refusal{.text = error.what()});
  }
  close_after_peer(stream);
}

void close_after_peer(Stream& stream) {
  constexpr Seconds time_to_notice{5};
  stream.finish_writing();
  stream.set_timeout(time_to_notice);
  std::array<char, block_size> dropped;
  const auto until = std::chrono::steady_clock::now() + time_to_notice;
  while (std::chrono::steady_clock::now() < until && stream.read_some(dropped) > 0) continue;
}

}  // namespace tutti::stream
