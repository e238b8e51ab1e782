#include "agent/streams/stream_relay.hpp"

#include <fmt/core.h>

#include "core/model/variant.hpp"
#include "core/net/broker_stream.hpp"
#include "core/stream/sockets.hpp"
#include "core/stream/tls.hpp"

namespace tutti::agent {
namespace {

constexpr std::size_t most_streams = 1024;
constexpr std::size_t most_node_streams = 8192;
constexpr Seconds time_to_open{10};

bool is_allowed(const stream::Request& request, const peer::StreamRules& rules) {
  if (holds_one_of<stream::GetInputs, stream::PutOutputs>(request)) return rules.scratch;
  return rules.allows_services() || (rules.interactive && !std::holds_alternative<stream::ToPart>(request));
}

}  // namespace

StreamRelay::StreamRelay(net::BrokerEndpoint broker, peer::StreamRules rules, const std::string& node_listen,
                         NodeHandler serve_node)
    : broker_(std::move(broker)),
      rules_(std::move(rules)),
      serve_node_(std::move(serve_node)),
      threads_(most_streams + (serve_node_ ? most_node_streams : 0)) {
  node_url_ = local_url_ = listen("ipc://@");
  if (!node_listen.empty())
    node_url_ = stream::parse_host_and_port(listen(node_listen)).for_other_hosts().url();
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

void StreamRelay::follow(std::string leader_url) {
  const std::scoped_lock lock(mutex_);
  std::exchange(leader_, {std::move(leader_url)}).replaced.request_stop();
}

void StreamRelay::relay(stream::Stream& part, const std::stop_token& stop) const {
  std::optional<PartRun> run;
  part.set_timeout(time_to_open);
  part.secure(stream::Tls::as_server([&](const std::string& identity) {
    run = PartRun::from_identity(identity);
    return run ? std::optional{key_of(*run)} : std::nullopt;
  }));
  std::unique_lock lock(mutex_);
  const Leader leader = leader_;
  lock.unlock();
  std::stop_source cut;
  const std::stop_callback on_stop(stop, [&] { cut.request_stop(); });
  const std::stop_callback on_replaced(leader.replaced.get_token(), [&] { cut.request_stop(); });
  std::optional<stream::Stream> broker;
  stream::refuse_on_failure(part, [&] {
    auto opening = stream::receive_as<stream::Opening>(part);
    const auto* node = std::get_if<stream::ToAgent>(&opening.request);
    if (node != nullptr && serve_node_) return serve_node_(part, *run, *node, stop);
    if (node != nullptr || !is_allowed(opening.request, rules_))
      throw stream::Refused("this cluster's agent does not allow that");
    opening.from = run;
    try {
      broker = net::open_stream(broker_.at(leader.url), opening, cut.get_token());
    } catch (const stream::LinkError& error) {
      throw stream::Refused(fmt::format("the agent has no stream to the broker: {}", error.what()),
                            client::RefusalKind::busy);
    }
  });
  if (broker) stream::join_streams(part, *broker);
}

}  // namespace tutti::agent
