// Collects the broker's measurements, and writes them in Prometheus's text format for /metrics.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "broker/engine/engine.hpp"

namespace tutti::web {

class Histogram {
 public:
  explicit Histogram(std::vector<double> bounds) : bounds_(std::move(bounds)), counts_(bounds_.size() + 1) {}

  void observe(Millis span);
  [[nodiscard]] std::string text(std::string_view name, std::string_view help) const;

 private:
  std::vector<double> bounds_;  // seconds
  std::vector<std::int64_t> counts_;
  Millis sum_{0};
};

// Any thread may call this.
class Metrics {
 public:
  void record(const broker::Measurement& measurement);

  [[nodiscard]] std::string text(const std::map<JobState, std::int64_t>& jobs_by_state,
                                 std::span<const ClusterView> clusters) const;

 private:
  mutable std::mutex mutex_;
  Histogram wait_{{1, 10, 60, 600, 3600, 21600, 86400, 604800}};
  Histogram commit_latency_{{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10}};
  Histogram start_skew_{{0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.5, 1, 10}};
  std::int64_t refusals_ = 0;
  std::int64_t preemptions_ = 0;
};

}  // namespace tutti::web
