#include "broker/http/server.hpp"

#include <sys/resource.h>

#include <limits>

#include "broker/http/thread_priority.hpp"
#include "core/net/log.hpp"
#include "core/stream/messages.hpp"

namespace tutti::http {
namespace {

// The rest of the process needs descriptors too.
std::size_t within_descriptor_limit(std::size_t connections) {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  return std::min<std::size_t>(connections, descriptors.rlim_cur / 2);
}

// A response that has begun can only be cut, which tells the client that it is not whole.
void respond_with(Exchange& exchange, const Problem& problem) {
  if (exchange.has_responded()) throw stream::LinkError(problem.what());
  exchange.respond(problem.response());
}

}  // namespace

Server::Server(const stream::HostAndPort& address, ServerSettings settings, Handler handler)
    : handler_(std::move(handler)),
      settings_(std::move(settings)),
      threads_(std::numeric_limits<std::size_t>::max()) {
  Descriptor listener = stream::listen_on(address.url());
  address_ = stream::own_address(listener.get());
  threads_.run([this](const std::stop_token& stop) {
    while (stream::pause_for(Millis{500}, stop)) connections_.cut_overdue();
  });
  threads_.serve_all(std::move(listener),
                     [this](stream::Stream stream, const std::stop_token& stop) { serve(stream, stop); });
}

void Server::reload(ServerSettings settings) {
  const std::scoped_lock lock(mutex_);
  settings_ = std::move(settings);
}

void Server::serve(stream::Stream& stream, const std::stop_token& stop) {
  // Otherwise the one thread that schedules would get the same share of a core as each of hundreds of these.
  lower_thread_priority(10);
  std::unique_lock lock(mutex_);
  const ServerSettings settings = settings_;
  lock.unlock();
  const auto connection = connections_.add(stream::peer_address(stream.socket()).host,
                                           within_descriptor_limit(settings.max_connections));
  try {
    const std::stop_callback on_stop(stop, [&] { connection->cut.request_stop(); });
    const std::stop_callback on_cut(connection->cut.get_token(), [&] { stream.abort(); });
    converse(stream, *connection, settings);
  } catch (const std::exception&) {
    stream.abort();
  }
  connections_.remove(connection);
}

void Server::converse(stream::Stream& stream, Connection& connection, const ServerSettings& settings) {
  connection.cut_after(settings.time_to_ask);
  const bool is_encrypted = settings.certificate && stream.peek() == stream::tls_handshake_byte;
  if (is_encrypted) stream.secure(stream::Tls::as_server(*settings.certificate));

  Exchange exchange(stream, connection, is_encrypted);
  do {
    try {
      stream.set_timeout(settings.idle_time);
      if (!exchange.read_request()) return;
      stream.set_timeout(stream::usual_timeout);
      connection.cut_after(settings.time_to_answer);
      if (settings.certificate && !is_encrypted) throw Problem(400, "this port speaks TLS; use https://");
      handler_(exchange);
    } catch (const Problem& problem) {
      respond_with(exchange, problem);
    } catch (const stream::LinkError&) {
      throw;
    } catch (const std::exception& error) {
      log_warning(fmt::format("cannot answer {} {}: {}", exchange.request().method, exchange.request().path,
                              error.what()));
      respond_with(exchange, Problem(500, "the broker has failed at this; its log says why"));
    }
    connection.cut_after(settings.idle_time);
  } while (exchange.finish());
  stream::close_after_peer(stream);
}

}  // namespace tutti::http
