// Slurm's listings as they were last read, and the SiteState that follows from them.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "agent/backends/slurm/listings.hpp"
#include "agent/backends/slurm/names.hpp"
#include "agent/backends/slurm/rules.hpp"

namespace tutti::agent {

class SlurmSnapshot {
 public:
  explicit SlurmSnapshot(const BatchSystemSettings& settings) : settings_(settings) {}

  SlurmConfig config;
  std::vector<SlurmTopologyLevel> topology;
  std::vector<std::string> leaf_switches;
  Amounts licenses;
  std::vector<SlurmPartition> partitions;
  std::optional<SlurmAccounting> accounting;
  std::vector<SlurmNode> nodes;
  std::vector<SlurmReservation> reservations;
  std::vector<SlurmJob> jobs;

  // Call update_cluster() after any of the members from `config` to `nodes` has changed or if
  // has_new_grants(), and update_jobs() after `jobs` has changed.
  void update_cluster(Time now);
  void update_jobs(Time now);

  [[nodiscard]] SiteState site_state(std::span<const PartId> own, Time now);
  [[nodiscard]] const SlurmRules& rules() const { return *rules_; }
  // The fewest hardware threads in a core on any of these nodes.
  [[nodiscard]] std::int64_t cpus_per_core(const std::string& hosts) const;
  // The --mem-per-cpu, in megabytes, that fits the part's nodes. It is 0 if the site's default would fit.
  [[nodiscard]] std::int64_t memory_share(const BatchSubmission& submission,
                                          const SlurmPartition& partition) const;
  // The type of GPU to ask for, in lower case, or empty if any will do.
  [[nodiscard]] std::string gpu_type_for(const BookedPart& part) const;
  [[nodiscard]] const SlurmSpelling& spelling() const { return spelling_; }

  // Says why the agent does not book inside this reservation of the site's, if so.
  [[nodiscard]] std::optional<std::string> why_not_offered(const SlurmReservation& reservation) const;

  // Whether the site's reservations, or who may use them, have changed since update_cluster().
  [[nodiscard]] bool has_new_grants() const;
  [[nodiscard]] bool lets_jobs_run_over() const;
  [[nodiscard]] bool lists_a_job_without_its_reservation() const;

 private:
  [[nodiscard]] std::vector<std::int64_t> rank_list(const std::string& hosts) const;
  [[nodiscard]] std::string ranks_of(const std::string& hosts) const;
  [[nodiscard]] Seconds overrun_in(const std::string& partition) const;
  [[nodiscard]] Seconds longest_overrun() const;

  void number_nodes();
  void update_partitions();
  void update_topology();
  void update_rules();
  [[nodiscard]] std::map<std::string, SlurmAccess> access_to_reservations() const;
  void time_epilogs(const std::map<std::int64_t, const SlurmJob*>& last_on, Time now);
  void add_node_states(SiteState& site, Time now) const;
  void add_reservations(SiteState& site, Time now) const;
  [[nodiscard]] std::int64_t position_of(const SlurmJob& job) const;
  void add_job_load(SiteState& site, const SlurmJob& job, bool own, Time now) const;
  [[nodiscard]] std::optional<PartialUse> partial_use_of(const SlurmJob& job) const;
  [[nodiscard]] NativeJob own_job(const SlurmJob& job, const PartId& part, const SiteState& site) const;

  const BatchSystemSettings& settings_;
  std::vector<const SlurmNode*> ranked_;  // the nodes that are in some partition, by rank
  std::unordered_map<std::string, std::int64_t> ranks_;
  ClusterSpec cluster_;
  std::vector<TopologyLevel> levels_;
  std::vector<std::string> leaf_ranks_;
  SlurmSpelling spelling_;
  std::shared_ptr<const SlurmRules> rules_;
  std::map<std::string, Time> powering_up_since_;
  Time first_listed_ = never;
  std::unordered_map<std::string, Time> timed_;  // the end of each node's last job whose epilog was timed
  std::set<std::int64_t> cleaned_;  // nodes listed as completing, whose jobs a later listing shows finished
  std::vector<EpilogSample> epilogs_;
};

}  // namespace tutti::agent
