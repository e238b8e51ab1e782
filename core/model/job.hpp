// A job as its user described it, with times made absolute and the files that it names read in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/fields.hpp"
#include "core/model/ids.hpp"
#include "core/model/launch.hpp"
#include "core/model/request.hpp"
#include "core/model/time.hpp"

namespace tutti {

inline constexpr int held_priority = 0;
inline constexpr int default_priority = 16;  // and the most that a user may set
inline constexpr int highest_priority = 31;
inline constexpr std::size_t most_parts = 128;
inline constexpr std::size_t most_links = 256;

struct Split {
  std::int64_t max_clusters = 0;  // 0 for any number
  std::int64_t min_nodes = 1;

  bool operator==(const Split&) const = default;
  TUTTI_FIELDS(max_clusters, min_nodes)
};

// A part's own settings with one cluster's `per-cluster` entry laid over them.
struct ClusterOverrides {
  Launch launch;
  std::string partition;

  bool operator==(const ClusterOverrides&) const = default;
  TUTTI_FIELDS(launch, partition)
};

struct PartSpec {
  std::string name;
  std::vector<std::string> clusters;  // to choose from, best first; empty for any
  Request request;                    // of a split part: one resource of whole nodes
  Seconds offset{0};
  std::optional<Seconds> duration;  // by default, the rest of the job's
  bool auxiliary = false;
  std::optional<Split> split;
  Launch launch;
  std::map<std::string, ClusterOverrides> per_cluster;

  bool operator==(const PartSpec&) const = default;
  TUTTI_FIELDS(name, clusters, request, offset, duration, auxiliary, split, launch, per_cluster)
};

struct LinkSpec {
  std::string from;  // parts
  std::string to;
  std::int64_t bits_per_second = 0;
  std::optional<std::chrono::microseconds> max_latency;

  bool operator==(const LinkSpec&) const = default;
  TUTTI_FIELDS(from, to, bits_per_second, max_latency)
};

struct Dependency {
  enum class Kind { afterok, afterany };

  Kind kind = Kind::afterok;
  JobId job{};

  bool operator==(const Dependency&) const = default;
  TUTTI_FIELDS(kind, job)
};
constexpr auto words(Dependency::Kind) { return word_list("afterok", "afterany"); }

enum class Preference { earliest, longest };
constexpr auto words(Preference) { return word_list("earliest", "longest"); }

enum class OnFailure { stop_all, carry_on };
constexpr auto words(OnFailure) { return word_list("stop-all", "continue"); }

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

  bool operator==(const JobSpec&) const = default;
  TUTTI_FIELDS(name, duration, max_duration, not_before, deadline, start, prefer, queue, bank, priority,
               preemptible, requeue, on_failure, warning, dependencies, parts, links)
};

// What makes a description contradict itself or pass a limit, whatever the federation.
struct JobSpecError {
  std::optional<std::size_t> part;  // where: a part, a link, or else the job
  std::optional<std::size_t> link;
  std::string key;  // as the job file spells it
  std::string text;
};

// Readers call this to point at a line; the broker calls it again, since it trusts no client.
std::optional<JobSpecError> find_spec_error(const JobSpec& job);

// Letters, digits, '_' and '-', at most 64: parts, and the names of clusters, queues and banks.
bool is_plain_name(std::string_view name);

// The suffix of a part's TUTTI_ADDR_ variable.
std::string variable_name(std::string_view part);

}  // namespace tutti
