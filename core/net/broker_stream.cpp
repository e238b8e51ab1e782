#include "core/net/broker_stream.hpp"

#include "core/net/proxy_dial.hpp"
#include "core/stream/sockets.hpp"
#include "core/stream/tls.hpp"

namespace tutti::net {
namespace {

stream::Stream dial_broker(const BrokerEndpoint& broker, const std::stop_token& stop, Seconds timeout) {
  if (!broker.proxy) return stream::dial(broker.url, stop, timeout);
  auto dialled = dial_through_proxy(broker, [&](Millis elapsed, const ProxyFailure&) {
    return elapsed < timeout && !stop.stop_requested();
  });
  if (const auto* failure = std::get_if<ProxyFailure>(&dialled)) throw stream::LinkError(failure->text());
  stream::tune_connection(std::get<Descriptor>(dialled).get());
  return {std::get<Descriptor>(std::move(dialled)), stop};
}

}  // namespace

stream::Stream open_stream(const BrokerEndpoint& broker, const stream::Opening& opening,
                           const std::stop_token& stop, Seconds timeout) {
  stream::Stream opened = dial_broker(broker, stop, timeout);
  opened.set_timeout(timeout);
  opened.secure(stream::Tls::as_client(
      {broker.keys.public_key, stream_key(broker.keys, broker.broker_key).value_or("")}));
  opened.set_timeout(stream::usual_timeout);
  stream::send(opened, opening);
  return opened;
}

std::optional<std::string> stream_key(const KeyPair& own, std::string_view public_key) {
  return stream::shared_key(key_bytes(own.secret_key), key_bytes(public_key));
}

}  // namespace tutti::net
