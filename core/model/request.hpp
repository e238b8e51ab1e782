// What one part asks of a cluster: a tree of resources as in Flux RFC 14, and which nodes may serve it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/model/fields.hpp"
#include "core/model/time.hpp"

namespace tutti {

enum class CountOperator { add, multiply, power };
constexpr auto words(CountOperator) { return word_list("+", "*", "^"); }

// min, then min `step` operand, and so on up to max.
struct Count {
  std::int64_t min = 1;
  std::int64_t max = min;
  CountOperator step = CountOperator::add;
  std::int64_t operand = 1;

  bool operator==(const Count&) const = default;
  TUTTI_FIELDS(min, max, step, operand)
};

struct Resource {
  std::string type;  // "slot", or any type in the graph
  Count count;
  bool exclusive = false;
  std::string unit;  // of a pool's amount, such as "MB"; empty for the pool's own unit
  std::vector<Resource> with;

  bool operator==(const Resource&) const = default;
  TUTTI_FIELDS(type, count, exclusive, unit, with)
};

// Flux RFC 31. The default, `all` of no terms, admits every node.
struct Constraint {
  enum class Op { all, any, negate, properties, hostlist, ranks };

  Op op = Op::all;
  std::vector<std::string> values;  // for properties, hostlist and ranks
  std::vector<Constraint> terms;    // for all, any and negate

  bool operator==(const Constraint&) const = default;
  TUTTI_FIELDS(op, values, terms)
};
constexpr auto words(Constraint::Op) {
  return word_list("and", "or", "not", "properties", "hostlist", "ranks");
}

struct Request {
  std::vector<Resource> resources;
  Constraint constraint;
  std::string partition;  // empty for any node

  bool operator==(const Request&) const = default;
  TUTTI_FIELDS(resources, constraint, partition)
};

// What a part is charged to at its site, which decides the limits that apply. Empty for the user's default.
struct Billing {
  std::string account;
  std::string qos;

  bool operator==(const Billing&) const = default;
  TUTTI_FIELDS(account, qos)
};

// A request and the stretch of its job through which it is needed.
struct Demand {
  Request request;
  Seconds offset{0};
  Seconds length{0};               // may be `forever`
  bool smallest_nodes = false;     // use only the smallest nodes that suffice, so as to stay within a limit
  std::optional<Billing> billing;  // a broker of version 0.2 does not say

  [[nodiscard]] Interval interval_at(Time job_start) const {
    return {job_start + offset, after(job_start + offset, length)};
  }
  bool operator==(const Demand&) const = default;
  TUTTI_FIELDS(request, offset, length, smallest_nodes, billing)
  TUTTI_WIRE_NAMES({"smallest_nodes", "frugal"})
};

// The same demands for a job that begins `early`, with its first parts taking their resources at once.
std::vector<Demand> with_early_start(std::vector<Demand> demands, Seconds early);

// The least that each whole node must have.
struct NodeMinimums {
  std::int64_t cores = 0;
  std::int64_t gpus = 0;
  std::int64_t memory_mb = 0;
};

// One exclusive `node` resource, holding the minimums.
Request whole_nodes(std::int64_t count, const NodeMinimums& each = {});

// Cores and GPUs on nodes that other jobs may share.
Request shared_cores(std::int64_t cores, std::int64_t gpus = 0);

// Narrows a request to the nodes that also meet `constraint`.
void constrain(Request& request, Constraint constraint);

// Lower bounds that hold on any cluster: the nodes that it takes whole, and the cores and GPUs that it names.
struct MinimumSize {
  std::int64_t whole_nodes = 0;
  std::int64_t cores = 0;
  std::int64_t gpus = 0;
};
MinimumSize minimum_size_of(const Request& request);

}  // namespace tutti
