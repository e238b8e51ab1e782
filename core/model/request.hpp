// What one part asks of a cluster: a tree of resources as in Flux RFC 14, and which nodes may serve it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/model/fields.hpp"
#include "core/model/size.hpp"
#include "core/model/task_request.hpp"
#include "core/model/time.hpp"

namespace tutti {

enum class CountOperator { add, multiply, power };
constexpr auto words(CountOperator) { return word_list("+", "*", "^"); }

// A fixed count or a range, as in Flux RFC 14. The allowed values begin at `min`, and each follows from the
// one before by applying `step` with `operand`, up to `max`: {2, 16, multiply, 2} allows 2, 4, 8 and 16.
struct Count {
  std::int64_t min = 1;
  std::int64_t max = min;
  CountOperator step = CountOperator::add;
  std::int64_t operand = 1;

  bool operator==(const Count&) const = default;
  TUTTI_FIELDS(min, max, step, operand)
};

inline constexpr std::size_t most_listed_counts = 1000;

struct Resource {
  std::string type;  // "slot", or any type in the graph
  Count count;
  bool exclusive = false;
  std::string unit;  // of a pool's amount, such as "MB"; empty for the pool's own unit
  std::vector<Resource> with;
  // If not empty, the only counts that will do, in rising order. `count` then allows the first and the last.
  std::vector<std::int64_t> counts;

  bool operator==(const Resource&) const = default;
  TUTTI_FIELDS(type, count, exclusive, unit, with, counts)
};

// Which nodes may serve a request, as in Flux RFC 31. The default, `all` of no terms, admits every node.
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

struct ResourceRequest {
  std::vector<Resource> resources;
  Constraint constraint;
  std::string partition;               // empty for any node
  std::vector<std::string> gpu_types;  // in lower case; all the GPUs are of one of these, if any are named
  Amounts licenses;                    // by lower-case name, counted over the cluster
  std::int64_t threads_per_core = 0;   // the hardware threads to use in each core; 0 for all
  std::int64_t switches = 0;           // the most leaf switches to span if the cluster allows; 0 for any
  std::optional<TaskRequest> tasks;    // if set, an agent works `resources` out again from this
  std::string reservation;             // one that the site has granted; empty for any

  [[nodiscard]] bool is_in_sbatch_terms() const { return tasks && !tasks->cpus_are_cores; }

  bool operator==(const ResourceRequest&) const = default;
  TUTTI_FIELDS(resources, constraint, partition, gpu_types, licenses, threads_per_core, switches, tasks,
               reservation)
};

// The account and QOS that a part is charged to at its site, which decide the limits that apply. Each is
// empty for the user's default.
struct Billing {
  std::string account;
  std::string qos;

  bool operator==(const Billing&) const = default;
  TUTTI_FIELDS(account, qos)
};

// A request, and the interval of its job through which the resources are needed.
struct Demand {
  ResourceRequest request;
  Seconds offset{0};
  Seconds length{0};  // may be `forever`
  // Use only the smallest nodes that suffice. Whole nodes count all their cores and GPUs, so larger nodes
  // could put the job over a limit.
  bool smallest_nodes = false;
  std::optional<Billing> billing;  // absent from a broker of version 0.2
  // Touch no more nodes than the demand is charged for. Cores on shared nodes count as the fewest nodes that
  // could hold them, so spreading them further could put the job over a limit on nodes.
  bool fewest_nodes = false;
  // Set for a request of cores alone whose launch asks a batch system for nothing more: the cores of each
  // task, or 0 if it does not say. Only such a request can be trusted to leave the rest of a node to other
  // jobs.
  std::optional<std::int64_t> cores_per_task;

  // Answer as if the site would grant a reservation for it. Only a probe may ask that.
  bool as_if_granted = false;

  // An agent sets the rest when it fits the demand to its site.
  // Whether other jobs may have the rest of the demand's nodes. If not, it needs nodes that are idle.
  std::optional<bool> shares_nodes;
  // What the demand counts for, if that is less than its resources. They allow for tasks that the batch
  // system may spread unevenly.
  std::optional<Charge> charge;
  // The granted reservations that it may use, where it must be in one. This is neither sent nor stored.
  std::optional<std::vector<std::string>> reservations;

  [[nodiscard]] Interval interval_at(Time job_start) const {
    return {job_start + offset, after(job_start + offset, length)};
  }
  bool operator==(const Demand&) const = default;
  TUTTI_FIELDS(request, offset, length, smallest_nodes, billing, fewest_nodes, cores_per_task, shares_nodes,
               charge, as_if_granted)
  TUTTI_WIRE_NAMES({"smallest_nodes", "frugal"})
};

// Returns the demands for the same job if it took its first resources `early` ahead of its start: those with
// no offset grow longer by that much, and the others' offsets grow.
std::vector<Demand> with_early_start(std::vector<Demand> demands, Seconds early);

// The least that each whole node must have.
struct NodeMinimums {
  std::int64_t cores = 0;
  std::int64_t gpus = 0;
  std::int64_t memory_mb = 0;
};

// A request for `count` exclusive nodes, each of which has at least the minimums.
ResourceRequest whole_nodes(std::int64_t count, const NodeMinimums& each = {});

// A request for cores and GPUs on nodes that other jobs may share.
ResourceRequest shared_cores(std::int64_t cores, std::int64_t gpus = 0);

// Adds generic resources, other than whole GPUs, to what each node must have.
void add_gres(std::vector<Resource>& on_each_node, const Amounts& gres);

// Narrows a request to the nodes that also meet `constraint`.
void constrain(ResourceRequest& request, Constraint constraint);

// Says what is out of range in a request's tasks, types of GPU and licences, if anything is.
std::optional<std::string_view> find_request_error(const ResourceRequest& request);

// Lower bounds on a request's size that hold on any cluster: the nodes that it takes whole, and the cores
// and GPUs that it names.
struct MinimumSize {
  std::int64_t whole_nodes = 0;
  std::int64_t cores = 0;
  std::int64_t gpus = 0;
};
MinimumSize minimum_size_of(const ResourceRequest& request);

}  // namespace tutti
