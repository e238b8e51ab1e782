// BatchSystem for Kubernetes, through its API. A part is an indexed Job with a pod on each node. See
// docs/kubernetes.md.
#pragma once

#include <memory>

#include "agent/backends/batch/batch_settings.hpp"
#include "agent/backends/batch/batch_system.hpp"

namespace tutti::agent {

// A pod whose images are on its node starts in a few seconds.
inline constexpr JobOverhead kubernetes_overhead{.early = Seconds{15}, .slack = Seconds{10}};

// A poll reads only what the watches have brought, and asks whether the API server is there.
inline constexpr Seconds kubernetes_poll_interval{5};

// `settings.own_settings` must hold KubernetesSettings.
std::unique_ptr<BatchSystem> make_kubernetes(BatchSystemSettings settings);

}  // namespace tutti::agent
