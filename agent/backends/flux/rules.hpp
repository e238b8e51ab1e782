// What Flux would say to a job, from its queues' limits and states.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "agent/backends/flux/relay.hpp"

namespace tutti::agent {

class FluxRules final : public SiteRules {
 public:
  // From `config.get`. `status_of` calls `job-manager.queue-status`.
  FluxRules(const Json& config, const std::function<Json(const Json&)>& status_of);

  [[nodiscard]] RuleVerdict check_part(const std::string& account, const Demand& demand,
                                       Size size) const override;
  // In words, for `tutti doctor`.
  [[nodiscard]] std::string describe() const;

  bool operator==(const FluxRules& other) const { return queues_ == other.queues_; }

 private:
  struct Queue {
    Seconds duration = forever;
    Limits least;
    Limits most;
    bool enabled = true;
    bool started = true;

    bool operator==(const Queue&) const = default;
  };

  std::map<std::string, Queue> queues_;  // an instance without queues has one with no name
};

// RFC 33: a queue's own limit, or else the instance's. Null for none.
Json flux_limit(const Json& queue, const Json& config, const std::string& path);

}  // namespace tutti::agent
