// Reads what scontrol and squeue print, with times in epoch seconds, into typed values. Each reader throws
// SiteError for a listing that it cannot read.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/backends/batch/batch_system.hpp"

namespace tutti::agent {

// Each is 0 if it is not set.
struct SlurmJobDefaults {
  std::int64_t mem_per_gpu = 0;
  std::int64_t cpus_per_gpu = 0;

  bool operator==(const SlurmJobDefaults&) const = default;
};

struct SlurmConfig {
  std::string cluster;
  std::string version;
  Seconds kill_wait{0};
  Seconds over_time_limit{0};  // may be `forever`
  Seconds resume_timeout{0};
  Seconds suspend_timeout{0};
  bool has_epilog = false;
  bool has_topology = false;  // that restricts where a job can run
  bool has_switches = false;  // whether or not they restrict that
  bool has_submit_plugin = false;
  std::optional<std::int64_t> max_mem_per_node;
  std::optional<std::int64_t> max_mem_per_cpu;
  std::vector<std::string> enforced;  // AccountingStorageEnforce
  std::vector<std::string> private_data;
  bool allocates_whole_nodes = false;  // select/linear
  bool allocates_memory = false;
  std::optional<std::int64_t> default_mem_per_cpu;
  std::optional<std::int64_t> default_mem_per_node;
  std::string select_parameters;  // such as CR_CORE_MEMORY
  SlurmJobDefaults job_defaults;
  bool allows_core_spec = false;
  std::vector<std::string> accounted_tres;  // AccountingStorageTRES

  // Whether Slurm is of this version or a later one.
  [[nodiscard]] bool is_at_least(std::initializer_list<std::int64_t> numbers) const;

  bool operator==(const SlurmConfig&) const = default;
};

struct SlurmNode {
  enum class State { up, down, powered_down, powering_down, powering_up };

  NodeSpec spec;           // without the cores and memory set aside for the system, and with no rank yet
  std::int64_t cores = 0;  // as many as `spec` has
  std::int64_t cpus_per_core = 1;
  std::string gres;        // in the site's own letter case
  bool has_owner = false;  // only jobs of one user, or of one MCS label, may run on it
  State state = State::up;
  bool completing = false;
  std::optional<Time> idle_since;  // when it was last cleaned up after a job
};

struct SlurmPartition {
  enum class State {
    up,
    draining,  // takes no new jobs, but starts those that it has
    stopped,   // any other state, such as DOWN or INACTIVE
  };

  std::string name;
  std::string hosts;
  State state = State::stopped;
  std::string state_name;  // Slurm's own word, for messages
  std::string qos;
  bool is_default = false;
  bool root_only = false;
  Seconds max_time = forever;
  std::int64_t min_nodes = 0;
  std::optional<std::int64_t> max_nodes;
  std::optional<std::int64_t> max_cpus_per_node;
  std::optional<std::int64_t> max_mem_per_node;
  std::optional<std::int64_t> max_mem_per_cpu;
  std::optional<Seconds> over_time_limit;
  Seconds resume_timeout{0};
  std::vector<std::string> allow_groups;  // each empty for no rule
  std::vector<std::string> allow_accounts;
  std::vector<std::string> deny_accounts;
  std::vector<std::string> allow_qos;
  std::vector<std::string> deny_qos;
  bool exclusive = false;  // no two jobs share a node
  std::optional<std::int64_t> default_mem_per_cpu;
  std::optional<std::int64_t> default_mem_per_node;
  bool exclusive_user = false;  // no two users share a node
  std::string select_parameters;
  SlurmJobDefaults job_defaults;

  // These two are worked out from the partition's nodes.
  std::int64_t cpus_per_core = 1;  // the fewest on any node
  std::int64_t cpus_per_node = 0;  // the most on any node

  bool operator==(const SlurmPartition&) const = default;
};

// Who may use a reservation. An empty list sets no rule, and one of names that begin with '-' admits all
// others.
struct SlurmAccess {
  std::vector<std::string> users;
  std::vector<std::string> groups;
  std::vector<std::string> accounts;
  std::vector<std::string> qos;
  std::vector<std::string> partitions;

  bool operator==(const SlurmAccess&) const = default;
};

struct SlurmReservation {
  std::string name;
  std::string hosts;
  std::vector<Interval> times;  // the next occurrence, and some more if it repeats
  bool floats = false;
  bool overlaps = false;
  Amounts licenses;
  std::string partition;
  std::int64_t cores = 0;
  SlurmAccess access;
};

struct SlurmJob {
  enum class State {
    pending,
    running,
    allocated,  // has its nodes without being RUNNING, as when it is CONFIGURING or SUSPENDED
    completing,
    requeued,  // was requeued, or is held for that
    completed,
    failed,
    node_failed,
    ended,  // in any other way, such as CANCELLED or TIMEOUT
  };

  std::string id;
  State state = State::ended;
  std::string state_name;  // Slurm's own word, for messages
  Interval interval;       // for a pending job, as backfill has planned it
  std::string hosts;       // for a pending job, those that backfill has planned
  uid_t uid = 0;
  std::string reservation;
  std::string partition;
  std::string reason;
  std::string workdir;
  std::string tres;  // what it was allocated, over all its nodes
  // The generic resources that it asked for, and how many tasks it has.
  std::string gres_per_node;
  std::string gres_per_job;
  std::string gres_per_task;
  std::string gres_per_socket;
  std::int64_t tasks = 0;
  std::string licenses;
  std::int64_t priority = 0;

  [[nodiscard]] bool is_running() const { return state == State::running || state == State::allocated; }
};

// A job of up to `most_nodes` must lie within one of the host lists.
struct SlurmTopologyLevel {
  std::int64_t most_nodes = 0;
  std::vector<std::string> groups;
};

SlurmConfig read_slurm_config(std::string_view listing);
std::vector<SlurmNode> read_slurm_nodes(std::string_view listing);
std::vector<SlurmPartition> read_slurm_partitions(std::string_view listing);
// Repeats follow this host's time zone, which is taken to be the controller's.
std::vector<SlurmReservation> read_slurm_reservations(std::string_view listing);
std::vector<SlurmTopologyLevel> read_slurm_topology(std::string_view listing);
std::vector<std::string> read_slurm_leaf_switches(std::string_view listing);  // the hosts beneath each
// By name, in the site's own letter case.
Amounts read_slurm_licenses(std::string_view listing);

// Slurm prints a job's working directory unescaped, so any user could forge a row with it. Each field
// therefore ends in a terminator that users cannot guess.
std::string squeue_format(std::string_view terminator);
std::vector<SlurmJob> read_slurm_jobs(std::string_view listing, std::string_view terminator);

}  // namespace tutti::agent
