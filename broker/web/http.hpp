// A read-only HTTP server that shares the broker's thread, and takes at most a fifth of its time.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/net/loop.hpp"

namespace tutti::web {

struct RequestTarget {
  std::string path;
  std::map<std::string, std::string, std::less<>> query;  // not unescaped: only words and numbers are used
};

struct Response {
  unsigned status = 200;
  std::string_view type = "text/plain; charset=utf-8";
  std::string body;
};

// Why this is not ADDRESS:PORT, if it is not.
std::optional<std::string> find_address_error(std::string_view address);

class HttpServer {
 public:
  using Handler = std::function<Response(const RequestTarget&)>;

  // Throws std::runtime_error if it cannot listen.
  HttpServer(net::EventLoop& loop, std::string_view address, Handler handler);
  ~HttpServer();

 private:
  struct Listener;
  class Exchange;
  std::shared_ptr<Listener> listener_;
};

}  // namespace tutti::web
