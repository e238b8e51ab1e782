// A small read-only HTTP server. It shares the broker's thread, and pauses between requests so that it takes
// at most a fifth of that thread's time.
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
  // The values are not unescaped, because the pages use only words and numbers.
  std::map<std::string, std::string, std::less<>> query;
};

struct Response {
  unsigned status = 200;
  std::string_view type = "text/plain; charset=utf-8";
  std::string body;
};

// Returns a message for the user if `address` is not of the form ADDRESS:PORT.
std::optional<std::string> find_address_error(std::string_view address);

class HttpServer {
 public:
  using Handler = std::function<Response(const RequestTarget&)>;

  // Throws std::runtime_error if the server cannot listen on the address.
  HttpServer(net::EventLoop& loop, std::string_view address, Handler handler);
  ~HttpServer();

 private:
  struct Listener;
  class Exchange;
  std::shared_ptr<Listener> listener_;
};

}  // namespace tutti::web
