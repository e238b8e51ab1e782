// Serves the routes under /v1. Any thread may call this.
#pragma once

#include <map>

#include "broker/api/call.hpp"
#include "broker/api/routes.hpp"

namespace tutti::api {

class Api {
 public:
  Api(PostRequest post, broker::StreamServer& streams, auth::Authenticator& authenticator);

  void serve(http::Exchange& exchange);

 private:
  Routes routes_;
  std::map<std::string_view, Operation> operations_;
  auth::Authenticator& authenticator_;
  Services services_;
};

// Runs `action`, and throws a refusal or bad input as the http::Problem that stands for it.
void with_http_statuses(const std::function<void()>& action);

}  // namespace tutti::api
