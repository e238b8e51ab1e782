// A PBS complex's nodes. A node is a host here, with all of its vnodes.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "agent/backends/batch/booking_schedule.hpp"
#include "agent/backends/pbs/listings.hpp"
#include "core/match/cluster_spec.hpp"

namespace tutti::agent {

struct PbsNode {
  std::string host;
  std::vector<std::string> vnodes;
  // The sums of what its vnodes have, by PBS's names: ncpus, ngpus, mem in MB, and the site's own counts.
  Amounts amounts;
  // Its other resources, such as "bigmem=True", and "model=rome" for each value of a list.
  std::set<std::string> traits;
  std::string queue;  // the only one that may use it, if any
  bool is_reservable = true;
  std::optional<std::string> down;  // why, if it is
  bool is_unreachable = false;
  std::set<std::string> jobs;

  // How a chunk names it, as in "vnode=n1".
  [[nodiscard]] std::string selector() const;
  [[nodiscard]] std::string gpu_type() const;  // in lower case; empty if the site names none
};

class PbsNodes {
 public:
  PbsNodes() = default;
  // Takes the listing of `pbsnodes -av`, and the resources that jobs do not use up even if they are numbers.
  PbsNodes(std::span<const PbsObject> vnodes, const std::set<std::string>& not_consumable);

  // In order of rank.
  [[nodiscard]] const std::vector<PbsNode>& all() const { return nodes_; }
  [[nodiscard]] std::vector<NodeSpec> specs() const;

  // Vnodes and hosts that are not known are left out.
  [[nodiscard]] Ranks ranks_in(std::string_view exec_vnode) const;
  [[nodiscard]] std::vector<const PbsNode*> named(const std::string& hostlist) const;

  // The nodes on which a job of that execution queue can run.
  [[nodiscard]] Ranks ranks_for(const PbsObject& queue) const;

 private:
  std::vector<PbsNode> nodes_;
  std::map<std::string, std::int64_t, std::less<>> rank_of_vnode_;
  std::map<std::string, std::int64_t, std::less<>> rank_of_host_;
};

}  // namespace tutti::agent
