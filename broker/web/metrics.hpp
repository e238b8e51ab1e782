// Collects the broker's measurements, and writes them in Prometheus's text format for /metrics.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "broker/engine/engine.hpp"

namespace tutti::web {

inline constexpr std::string_view metrics_type = "text/plain; version=0.0.4";

using Span = std::chrono::duration<double>;

struct LeaderStatus {
  bool store_is_up = true;
  std::string url;
  std::map<JobState, std::int64_t> jobs_by_state;
  std::vector<ClusterView> clusters;
};

// The metrics that a standby has too. `leader_url` is empty if none is known to lead.
std::string role_metrics(bool leads, bool store_is_up, std::string_view leader_url);

class Histogram {
 public:
  explicit Histogram(std::vector<double> bounds) : bounds_(std::move(bounds)), counts_(bounds_.size() + 1) {}

  void observe(Span span);
  [[nodiscard]] std::string text(std::string_view name, std::string_view help) const;

 private:
  std::vector<double> bounds_;  // seconds
  std::vector<std::int64_t> counts_;
  Span sum_{0};
};

// Any thread may call this.
class Metrics {
 public:
  void record(const broker::Measurement& measurement);
  void record_write(Span taken);

  [[nodiscard]] std::string text(const LeaderStatus& status) const;

 private:
  mutable std::mutex mutex_;
  Histogram wait_{{1, 10, 60, 600, 3600, 21600, 86400, 604800}};
  Histogram commit_latency_{{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10}};
  Histogram start_skew_{{0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.5, 1, 10}};
  Histogram store_write_{{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30}};
  std::int64_t refusals_ = 0;
  std::int64_t preemptions_ = 0;
};

}  // namespace tutti::web
