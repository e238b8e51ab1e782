// Watches a Kubernetes cluster, and turns what it has seen into the reconciler's terms.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agent/backends/batch/batch_system.hpp"
#include "agent/backends/kubernetes/job_state.hpp"
#include "agent/backends/kubernetes/rules.hpp"
#include "agent/backends/kubernetes/watch_cache.hpp"

namespace tutti::agent {

// The API's paths for a namespace's Jobs, and for the Job "NAMESPACE/NAME".
std::string jobs_path(const std::string& in_namespace);
std::string job_path(const std::string& key);

// Its pods and its Secret go with it. It need not exist.
void delete_job(ApiClient& api, const std::string& key, const std::stop_token& stop);

// Calls come from one thread, and throw SiteError.
class ClusterReader {
 public:
  // All three must outlive this object.
  ClusterReader(ApiClient& api, const BatchSystemSettings& settings, const KubernetesSettings& own);

  [[nodiscard]] SiteState read(ReadScope scope, const std::stop_token& stop);

  // These three are as of the last read.
  [[nodiscard]] const OfferedNodes& nodes() const { return offered_; }
  [[nodiscard]] const KubernetesRules& rules() const { return *rules_; }
  // From when the Job's deadline counts.
  [[nodiscard]] Time start_of(const std::string& job) const;

  [[nodiscard]] const WatchCache<KubeJob>& jobs() const { return jobs_; }

 private:
  void read_priority(const std::stop_token& stop);
  void read_rules(const std::stop_token& stop);
  void add_own_jobs(SiteState& site, const std::vector<std::string>& ready_nodes, Time now,
                    const std::stop_token& stop);
  [[nodiscard]] std::map<std::string, std::vector<const OwnPod*>> pods_by_job(
      std::span<const std::shared_ptr<const OwnPod>> pods) const;
  [[nodiscard]] std::string refusal_of_pods(const KubeJob& job, Time now, const std::stop_token& stop);
  [[nodiscard]] bool gives_way(const KubePod& pod) const;

  ApiClient& api_;
  const BatchSystemSettings& settings_;
  const KubernetesSettings& own_;
  std::set<std::string> namespaces_;

  WatchCache<KubeNode> nodes_;
  WatchCache<KubePod> pods_;
  WatchCache<KubeQuota> quotas_;
  WatchCache<KubeJob> jobs_;
  WatchCache<OwnPod> own_pods_;

  std::optional<std::int64_t> priority_;  // of the agent's pods, if they may preempt
  Instant priority_read_at_{};
  OfferedNodes offered_;
  std::shared_ptr<const KubernetesRules> rules_;
  std::map<std::string, std::shared_ptr<const KubeJob>> known_jobs_;
  struct Refusal {
    Time read_at{};
    std::string message;
  };
  std::map<std::string, Refusal> refusals_;  // by the Job's key
};

}  // namespace tutti::agent
