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

}  // namespace tutti::agent
