#include "agent/streams/stream_relay.hpp"

#include <fmt/core.h>

#include "core/model/variant.hpp"
#include "core/net/broker_stream.hpp"
#include "core/process/process_table.hpp"
#include "core/stream/sockets.hpp"
#include "core/stream/tls.hpp"

namespace tutti::agent {
namespace {

constexpr std::size_t most_streams = 1024;
constexpr Seconds time_to_open{10};

bool is_allowed(const stream::Request& request, const peer::StreamRules& rules) {
  if (holds_one_of<stream::GetInputs, stream::PutOutputs>(request)) return rules.scratch;
  return rules.allows_services() || (rules.interactive && !std::holds_alternative<stream::ToPart>(request));
}

}  // namespace

std::string url_for_nodes(stream::HostAndPort address) {
  if (address.host == "0.0.0.0" || address.host == "::" || address.host == "*") address.host = host_name();
  return address.url();
}

StreamRelay::StreamRelay(net::BrokerEndpoint broker, peer::StreamRules rules, const std::string& node_listen)
    : broker_(std::move(broker)), rules_(std::move(rules)), threads_(most_streams) {
  node_url_ = local_url_ = listen("ipc://@");
  if (!node_listen.empty()) node_url_ = url_for_nodes(stream::parse_host_and_port(listen(node_listen)));
}

std::string StreamRelay::listen(const std::string& url) {
  Descriptor listener = stream::listen_on(url);
  std::string bound = stream::url_of(listener.get());
  threads_.serve_all(std::move(listener),
                     [this](stream::Stream part, const std::stop_token& stop) { relay(part, stop); });
  return bound;
}

std::string StreamRelay::key_of(const PartRun& part) const {
  return stream::derived_key(net::key_bytes(broker_.keys.secret_key), "part " + part.identity());
}

void StreamRelay::relay(stream::Stream& part, const std::stop_token& stop) const {
  std::optional<PartRun> run;
  part.set_timeout(time_to_open);
  part.secure(stream::Tls::as_server([&](const std::string& identity) {
    run = PartRun::from_identity(identity);
    return run ? std::optional{key_of(*run)} : std::nullopt;
  }));
  std::optional<stream::Stream> broker;
  stream::refuse_on_failure(part, [&] {
    auto opening = stream::receive_as<stream::Opening>(part);
    if (!is_allowed(opening.request, rules_))
      throw stream::Refused("this cluster's agent does not allow that");
    opening.from = run;
    try {
      broker = net::open_stream(broker_, opening, stop);
    } catch (const stream::LinkError& error) {
      throw stream::Refused(fmt::format("the agent has no stream to the broker: {}", error.what()),
                            client::RefusalKind::busy);
    }
  });
  if (broker) stream::join_streams(part, *broker);
}

}  // namespace tutti::agent
