// The checks of `tutti doctor` that are particular to Kubernetes.
#pragma once

#include <string>
#include <vector>

#include "agent/backends/kubernetes/cluster_reader.hpp"

namespace tutti::agent {

struct KubernetesSite {
  ApiClient& api;
  ClusterReader& reader;  // which has read the cluster
  const BatchSystemSettings& settings;
  const KubernetesSettings& own;
};

std::vector<Diagnosis> diagnose_kubernetes(const KubernetesSite& site);

// Runs the shepherd with these arguments, in a pod that needs no resources. Returns when it started, by its
// node's clock. Throws SiteError unless it succeeds.
Time run_trial_pod(const KubernetesSite& site, const std::vector<std::string>& arguments,
                   const std::string& account);

}  // namespace tutti::agent
