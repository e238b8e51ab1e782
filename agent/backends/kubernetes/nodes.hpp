// The nodes of a Kubernetes cluster that the agent can offer, and what others' pods take of them.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/backends/batch/site_state.hpp"
#include "agent/backends/kubernetes/objects.hpp"
#include "agent/backends/kubernetes/settings.hpp"

namespace tutti::agent {

// A node, less what its DaemonSets and static pods take.
struct OfferedNode {
  std::shared_ptr<const KubeNode> object;
  NodeSpec spec;
  std::int64_t cores = 0;
  std::int64_t gpus = 0;
  Variables resource_names;  // Kubernetes' name for "gpu", and for each generic resource
};

class OfferedNodes {
 public:
  using Pods = std::span<const std::shared_ptr<const KubePod>>;

  OfferedNodes() = default;
  OfferedNodes(std::span<const std::shared_ptr<const KubeNode>> nodes, Pods pods,
               const KubernetesSettings& settings);

  [[nodiscard]] const std::vector<OfferedNode>& all() const { return nodes_; }  // in order of rank
  [[nodiscard]] const OfferedNode* named(const std::string& name) const;
  // What a part gets that names no memory: the most that every node has for each of its cores.
  [[nodiscard]] std::int64_t memory_per_core() const;

  // Adds the nodes to the site, and those that are down to its load.
  void add_to(SiteState& site) const;

  // Adds what the pods take until their deadlines, or until `end` if they have none. Pods that are as good as
  // gone displace no booking. `job` is the agent's own that they belong to, if any.
  void add_load(SiteState& site, std::span<const KubePod* const> pods, Time now, Time end = never,
                const std::string& job = "") const;

 private:
  std::vector<OfferedNode> nodes_;
  std::map<std::string, std::size_t> ranks_;
};

}  // namespace tutti::agent
