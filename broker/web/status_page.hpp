// Serves the status page's files, and the JSON and SVG that it shows. Any thread may call this.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "broker/api/local_requester.hpp"
#include "broker/http/exchange.hpp"
#include "broker/web/throttle.hpp"

namespace tutti::web {

// The page's HTML, scripts and style, which hold no data.
std::optional<http::Response> page_file(std::string_view path);

class StatusPage {
 public:
  explicit StatusPage(const api::PostRequest& post) : post_(post) {}

  static bool has_data_at(std::string_view path);
  http::Response data_for(const http::Exchange& exchange);

 private:
  using Load = std::shared_ptr<const std::vector<LoadView>>;

  Load recent_load();

  const api::PostRequest& post_;
  Throttle lists_;
  Throttle timelines_;  // apart, since they take longer
  std::mutex mutex_;    // guards the rest
  Load load_ = std::make_shared<const std::vector<LoadView>>();
  Instant load_requested_at_{};
};

}  // namespace tutti::web
