#include "broker/web/http.hpp"

#include <fmt/core.h>

#include "core/model/text.hpp"
#include "core/net/asio.hpp"
// These must come after asio.hpp.
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

namespace tutti::web {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using SteadyClock = std::chrono::steady_clock;

constexpr long max_connections = 128;
constexpr Seconds exchange_timeout{10};
constexpr int idle_time_per_busy_time = 4;

std::optional<tcp::endpoint> parse_endpoint(std::string_view address) {
  const auto colon = address.rfind(':');
  const auto port = parse_digits(address.substr(colon + 1));
  std::string host(colon == std::string_view::npos ? "" : address.substr(0, colon));
  std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
  error_code error;
  const auto ip = asio::ip::make_address(host.empty() || host == "localhost" ? "127.0.0.1" : host, error);
  if (error || !port || *port < 1 || *port > 65535) return std::nullopt;
  return tcp::endpoint(ip, static_cast<std::uint16_t>(*port));
}

RequestTarget parse_target(std::string_view text) {
  const auto mark = text.find('?');
  RequestTarget target{.path = std::string(text.substr(0, mark))};
  for (const auto pair : split(mark == std::string_view::npos ? "" : text.substr(mark + 1), '&')) {
    const auto equals = pair.find('=');
    target.query.emplace(pair.substr(0, equals), pair.substr(equals + 1));
  }
  return target;
}

}  // namespace

struct HttpServer::Listener : std::enable_shared_from_this<Listener> {
  Listener(asio::io_context& context, const tcp::endpoint& endpoint, Handler given)
      : acceptor(context, endpoint), pause(context), handler(std::move(given)) {}

  void accept();

  tcp::acceptor acceptor;
  asio::steady_timer pause;
  Handler handler;
  SteadyClock::time_point idle_until;
};

// One request and its response.
class HttpServer::Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(std::shared_ptr<Listener> listener, tcp::socket socket)
      : listener_(std::move(listener)),
        socket_(std::move(socket)),
        deadline_(socket_.get_executor(), exchange_timeout),
        turn_(socket_.get_executor()) {}

  void start() {
    deadline_.async_wait([weak = weak_from_this()](error_code) {
      if (const auto self = weak.lock()) self->socket_.close();
    });
    http::async_read(socket_, buffer_, request_, [self = shared_from_this()](error_code error, std::size_t) {
      if (!error) self->await_turn();
    });
  }

 private:
  void await_turn() {
    if (!socket_.is_open()) return;
    const auto now = SteadyClock::now();
    if (now < listener_->idle_until) {
      turn_.expires_at(listener_->idle_until);
      turn_.async_wait([self = shared_from_this()](error_code) { self->await_turn(); });
      return;
    }
    const bool reads = request_.method() == http::verb::get || request_.method() == http::verb::head;
    respond(reads ? listener_->handler(parse_target({request_.target().data(), request_.target().size()}))
                  : Response{.status = 405, .body = "this server only reads\n"});
    listener_->idle_until = SteadyClock::now() + (SteadyClock::now() - now) * idle_time_per_busy_time;
  }

  void respond(Response response) {
    response_.result(response.status);
    response_.set(http::field::content_type, std::string(response.type));
    response_.set(http::field::cache_control, "no-store");
    response_.set(http::field::allow, "GET, HEAD");
    response_.set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'");
    response_.set("X-Content-Type-Options", "nosniff");
    response_.keep_alive(false);
    response_.content_length(response.body.size());
    if (request_.method() != http::verb::head) response_.body() = std::move(response.body);
    http::async_write(socket_, response_, [self = shared_from_this()](error_code, std::size_t) {});
  }

  std::shared_ptr<Listener> listener_;
  tcp::socket socket_;
  asio::steady_timer deadline_;
  asio::steady_timer turn_;
  boost::beast::flat_buffer buffer_;
  http::request<http::empty_body> request_;  // Beast refuses a body, and a header past 8 KiB
  http::response<http::string_body> response_;
};

// Each open exchange holds a pointer to the listener, so the pointer's use count is the number of
// connections. A connection beyond the limit is closed at once.
void HttpServer::Listener::accept() {
  acceptor.async_accept([self = shared_from_this()](error_code error, tcp::socket socket) {
    if (!self->acceptor.is_open()) return;
    if (!error && self.use_count() <= max_connections)
      std::make_shared<Exchange>(self, std::move(socket))->start();
    self->pause.expires_after(Millis{error ? 100 : 0});
    self->pause.async_wait([self](error_code) { self->accept(); });
  });
}

std::optional<std::string> find_address_error(std::string_view address) {
  if (parse_endpoint(address)) return std::nullopt;
  return excerpt(address) + " is not an address; write it like 127.0.0.1:7471";
}

HttpServer::HttpServer(net::EventLoop& loop, std::string_view address, Handler handler) {
  try {
    listener_ =
        std::make_shared<Listener>(loop.context(), parse_endpoint(address).value(), std::move(handler));
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error(fmt::format("cannot listen on {}: {}", address, error.code().message()));
  }
  listener_->accept();
}

HttpServer::~HttpServer() {
  error_code ignored;
  std::ignore = listener_->acceptor.close(ignored);
}

}  // namespace tutti::web
