// The [web] address of a broker that does not lead.
#pragma once

#include <mutex>
#include <string>

#include "broker/http/server.hpp"

namespace tutti::web {

struct StandbyStatus {
  bool store_is_up = false;
  std::string text;  // says why this broker does not serve
  // The leader's addresses. They are empty if none is known to lead.
  std::string leader_url;
  std::string leader_web_url;
};

// Answers /healthz and /metrics, and sends any other request on to the leader.
http::Response standby_response(const http::Request& request, const StandbyStatus& status);

// Any thread may call this.
class StandbyServer {
 public:
  // Throws std::system_error if it cannot listen.
  StandbyServer(const stream::HostAndPort& address, const http::ServerSettings& settings, std::string text);

  void set(StandbyStatus status);
  void reload(const http::ServerSettings& settings) { server_.reload(settings); }

 private:
  StandbyStatus status();

  std::mutex mutex_;  // guards `status_`
  StandbyStatus status_;
  http::Server server_;
};

}  // namespace tutti::web
