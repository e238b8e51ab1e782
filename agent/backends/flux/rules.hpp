// Foresees whether Flux would accept and start a job, from the limits and the states of its queues.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "agent/backends/flux/relay.hpp"

namespace tutti::agent {

class FluxRules final : public SiteRules {
 public:
  // `config` is the response to `config.get`, and `status_of` calls `job-manager.queue-status`.
  FluxRules(const Json& config, const std::function<Json(const Json&)>& status_of);

  [[nodiscard]] RuleVerdict check_part(const std::string& account, const Demand& demand,
                                       Size size) const override;
  // Describes the queues' limits, for `tutti doctor`.
  [[nodiscard]] std::string describe() const;

  bool operator==(const FluxRules& other) const { return queues_ == other.queues_; }

 private:
  struct FluxQueue {
    Seconds duration = forever;
    Limits least;
    Limits most;
    bool enabled = true;
    bool started = true;

    bool operator==(const FluxQueue&) const = default;
  };

  std::map<std::string, FluxQueue> queues_;  // an instance without queues has one with no name
};

// A queue's own limit, or else the instance's, as Flux's RFC 33 has it. Null if there is none.
Json flux_limit(const Json& queue, const Json& config, const std::string& path);

}  // namespace tutti::agent
