// Makes requests of a Kubernetes API server.
#pragma once

#include <functional>
#include <mutex>
#include <stop_token>
#include <string>

#include "agent/backends/batch/json.hpp"
#include "agent/backends/batch/site_error.hpp"
#include "agent/backends/kubernetes/kubeconfig.hpp"

namespace tutti::agent {

// The server has answered with a failure.
class ApiError : public SiteError {
 public:
  static constexpr int not_found = 404;
  static constexpr int conflict = 409;
  static constexpr int expired = 410;  // the resource version is too old

  // `answer` is a Status object.
  ApiError(int its_status, const Json& answer);

  int status;
};

// Any thread may use this. Calls block, and throw SiteError. The kubeconfig is read for each, since tokens
// and certificates are renewed in place.
class ApiClient {
 public:
  ApiClient(std::string kubeconfig, Seconds timeout)
      : kubeconfig_(std::move(kubeconfig)), timeout_(timeout) {}

  [[nodiscard]] Seconds timeout() const { return timeout_; }

  // A PATCH is a merge patch.
  Json call(const std::string& method, const std::string& path, const std::stop_token& stop,
            const Json& body = {});

  // Calls `on_open` once the server has accepted the watch, and `on_event` for each event, until the server
  // ends it. `length` is how long the server was asked to go on.
  void watch(const std::string& path, Seconds length, const std::stop_token& stop,
             const std::function<void()>& on_open, const std::function<void(const Json&)>& on_event);

 private:
  struct Request;

  void perform(Request& request);
  [[nodiscard]] ApiEndpoint endpoint(const std::stop_token& stop);

  std::string kubeconfig_;
  Seconds timeout_;
  std::mutex mutex_;  // guards the rest
  ApiCredentials from_plugin_;
  Time plugin_due_{};
};

}  // namespace tutti::agent
