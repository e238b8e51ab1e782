// The resources given to one part. They are recorded by name, not by position, so that the record stays valid
// when the cluster changes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/model/fields.hpp"
#include "core/model/size.hpp"
#include "core/model/task_request.hpp"

namespace tutti {

// Some of a node's cores, GPUs, memory or other pool.
struct GrantedUnits {
  std::string type;
  std::string ids;          // an id set; empty for a divisible pool such as memory, which has no ids
  std::int64_t amount = 0;  // how many, or how much of a pool in its own unit

  bool operator==(const GrantedUnits&) const = default;
  TUTTI_FIELDS(type, ids, amount)
};

// A set of nodes, on each of which the part has the same resources.
struct NodeShare {
  std::string hosts;
  std::string ranks;
  bool whole = false;
  std::vector<GrantedUnits> units;  // empty when whole

  bool operator==(const NodeShare&) const = default;
  TUTTI_FIELDS(hosts, ranks, whole, units)
};

struct Grant {
  std::string hosts;  // a host list, in order of rank
  std::string ranks;  // an id set
  std::vector<NodeShare> shares;
  std::vector<std::string> paths;  // of resources outside any node, such as a rack or shared storage
  Size size;                       // how many hosts the grant touches, and its cores and GPUs
  Amounts licenses;

  bool operator==(const Grant&) const = default;
  TUTTI_FIELDS(hosts, ranks, shares, paths, size, licenses)
};

}  // namespace tutti
