// A job as its user described it, with times made absolute and with the contents of the files that it names.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/fields.hpp"
#include "core/model/ids.hpp"
#include "core/model/job_array.hpp"
#include "core/model/launch.hpp"
#include "core/model/part_files.hpp"
#include "core/model/request.hpp"
#include "core/model/time.hpp"

namespace tutti {

inline constexpr int held_priority = 0;
inline constexpr int default_priority = 16;  // also the highest that a user may set
inline constexpr int highest_priority = 31;
inline constexpr std::size_t most_parts = 128;
inline constexpr std::size_t most_links = 256;
inline constexpr std::size_t most_services = 128;
inline constexpr std::size_t most_dependencies = 256;

// Lets a part's whole nodes be divided among several clusters.
struct Split {
  std::int64_t max_clusters = 0;  // 0 for no limit
  std::int64_t min_nodes = 1;     // on each cluster that is used

  bool operator==(const Split&) const = default;
  TUTTI_FIELDS(max_clusters, min_nodes)
};

// A part's settings on one cluster: its own, overridden by its `per-cluster` entry for that cluster.
struct ClusterOverrides {
  Launch launch;
  std::string partition;
  std::string reservation;

  bool operator==(const ClusterOverrides&) const = default;
  TUTTI_FIELDS(launch, partition, reservation)
};

// Something in a part's script that only one kind of cluster provides.
struct BackendFeature {
  std::string backend;      // "slurm", "flux" or "pbs"
  std::string name;         // as the script has it, such as "srun" or "--gpu-bind"
  bool is_command = false;  // so the script would fail without it

  bool operator==(const BackendFeature&) const = default;
  TUTTI_FIELDS(backend, name, is_command)
};

struct PartSpec {
  std::string name;
  std::vector<std::string> clusters;  // to choose from, best first; empty for any
  ResourceRequest request;            // for a split part, a single resource of whole nodes
  Seconds offset{0};
  std::optional<Seconds> duration;  // by default, the rest of the job's
  bool auxiliary = false;
  std::optional<Split> split;
  Launch launch;
  std::map<std::string, ClusterOverrides> per_cluster;
  std::vector<BackendFeature> features;  // clusters that have them all are preferred
  PartFiles files;
  std::map<std::string, int> serves;  // TCP ports on its first node, by name
  bool uses_services = false;         // some part of its job has `serves`

  [[nodiscard]] const Launch& launch_on(const std::string& cluster) const {
    const auto overrides = per_cluster.find(cluster);
    return overrides == per_cluster.end() ? launch : overrides->second.launch;
  }

  [[nodiscard]] const std::string& reservation_on(const std::string& cluster) const {
    const auto overrides = per_cluster.find(cluster);
    return overrides == per_cluster.end() ? request.reservation : overrides->second.reservation;
  }

  bool operator==(const PartSpec&) const = default;
  TUTTI_FIELDS(name, clusters, request, offset, duration, auxiliary, split, launch, per_cluster, features,
               files, serves, uses_services)
};

// The network that two parts need between their clusters.
struct LinkSpec {
  std::string from;  // the names of two parts
  std::string to;
  std::int64_t bits_per_second = 0;
  std::optional<std::chrono::microseconds> max_latency;

  bool operator==(const LinkSpec&) const = default;
  TUTTI_FIELDS(from, to, bits_per_second, max_latency)
};

struct Dependency {
  enum class Kind {
    afterok,
    afterany,
    afternotok,
    aftercorr,  // like afterok, on the other array's member with the same index
  };

  Kind kind = Kind::afterok;
  JobId job{};
  bool whole_array = false;  // on every member of that job's array, as "41[]" says

  bool operator==(const Dependency&) const = default;
  TUTTI_FIELDS(kind, job, whole_array)
};
constexpr auto words(Dependency::Kind) { return word_list("afterok", "afterany", "afternotok", "aftercorr"); }

// "afterok:41[]".
std::string to_text(const Dependency& dependency);

using Labels = std::map<std::string, std::string>;

inline constexpr std::int64_t most_restarts = 1000;
inline constexpr int highest_exit_code = 255;

// The endings of a part after which the whole job runs again.
struct Restarts {
  bool on_timeout = false;
  bool on_failure = false;  // any exit code but 0
  std::set<int> on_exit_codes;
  std::int64_t max = 10;

  [[nodiscard]] bool follow(const Outcome& outcome) const;

  bool operator==(const Restarts&) const = default;
  TUTTI_FIELDS(on_timeout, on_failure, on_exit_codes, max)
};

// When the job's owner is told about it, through the command that the broker's administrator has set.
struct Notify {
  enum class When {
    running,
    requeued,  // it has run, and will run again
    ended,     // in any way
    completed,
    failed,  // it has ended in any state but completed and cancelled
    timeout,
    cancelled,
  };

  std::set<When> when;
  std::string to;            // means something only to that command
  bool each_member = false;  // of an array, instead of a summary

  bool operator==(const Notify&) const = default;
  TUTTI_FIELDS(when, to, each_member)
};
constexpr auto words(Notify::When) {
  return word_list("running", "requeued", "ended", "completed", "failed", "timeout", "cancelled");
}

enum class Preference { earliest, longest };
constexpr auto words(Preference) { return word_list("earliest", "longest"); }

enum class OnFailure { stop_all, carry_on };
constexpr auto words(OnFailure) { return word_list("stop-all", "continue"); }

// How long a job's placeholders may idle in all: a time, or else a share of the job's duration.
struct IdleBudget {
  std::optional<Seconds> time;
  double percent = 0;

  [[nodiscard]] Seconds of(Seconds duration) const;

  bool operator==(const IdleBudget&) const = default;
  TUTTI_FIELDS(time, percent)
};
inline constexpr double largest_idle_percent = 10'000;

// "25%" or "30m".
std::string to_text(const IdleBudget& budget);

struct JobSpec {
  std::string name;
  std::optional<Seconds> duration;  // by default, the queue's
  std::optional<Seconds> max_duration;
  std::optional<Time> not_before;
  std::optional<Time> deadline;
  std::optional<Time> start;
  Preference prefer = Preference::earliest;
  std::string queue;
  std::string bank;
  int priority = default_priority;
  bool preemptible = false;
  bool requeue = false;
  OnFailure on_failure = OnFailure::stop_all;
  std::optional<WarningSignal> warning;
  std::vector<Dependency> dependencies;
  std::vector<PartSpec> parts;
  std::vector<LinkSpec> links;
  std::optional<IdleBudget> idle_budget;
  std::optional<ArraySpec> array;
  Labels labels;
  Seconds late_start{0};  // how long after `start` it may still begin; its end stays the same
  std::optional<Restarts> restarts;
  bool same_clusters = false;  // every later attempt keeps to the clusters of the one before
  std::optional<Notify> notify;

  [[nodiscard]] bool may_run_again() const { return requeue || restarts; }

  bool operator==(const JobSpec&) const = default;
  TUTTI_FIELDS(name, duration, max_duration, not_before, deadline, start, prefer, queue, bank, priority,
               preemptible, requeue, on_failure, warning, dependencies, parts, links, idle_budget, array,
               labels, late_start, restarts, same_clusters, notify)
};

// A way in which a job's description contradicts itself or exceeds a fixed limit. It is an error in any
// federation, whatever its clusters and policy.
struct JobSpecError {
  std::optional<std::size_t> part;  // the index of the part at fault, if any
  std::optional<std::size_t> link;  // or of the link; with neither, the error is the whole job's
  std::string key;                  // as the job file spells it
  std::string text;
};

// Returns the first error in the description. Readers of job files call this so that they can point at a
// line, and the broker calls it again because it trusts no client.
std::optional<JobSpecError> find_spec_error(const JobSpec& job);

// Looks only at what `tutti update` can make wrong: the job's times, and whether its parts fit within them.
std::optional<JobSpecError> find_timing_error(const JobSpec& job);

// Is the name 1 to 64 letters, digits, '_' and '-'? Parts, clusters, queues and banks must have such names.
bool is_plain_name(std::string_view name);

// The suffix of a part's TUTTI_ADDR_ variable: "ocean-model" gives "OCEAN_MODEL".
std::string variable_name(std::string_view part);

// "TUTTI_SERVICE_OCEAN_COUPLER".
std::string service_variable(std::string_view part, std::string_view service);

// Adds what follows from the rest: a dependency on each job whose outputs are inputs, `uses_services`, and
// `has_own_folder`.
void add_implied_settings(JobSpec& job);

}  // namespace tutti
