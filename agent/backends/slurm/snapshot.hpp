// Slurm's listings as they were last read, and the survey that follows from them.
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
#include "agent/backends/slurm/rules.hpp"

namespace tutti::agent {

class SlurmSnapshot {
 public:
  explicit SlurmSnapshot(const BatchSystemSettings& settings) : settings_(settings) {}

  SlurmConfig config;
  std::vector<SlurmTopologyLevel> topology;
  std::vector<SlurmPartition> partitions;
  std::optional<SlurmAccounting> accounting;
  std::vector<SlurmNode> nodes;
  std::vector<SlurmReservation> reservations;
  std::vector<SlurmJob> jobs;

  // Call the first after any of the five above `reservations` has changed, and the second after `jobs` has.
  void take_in_cluster(Time now);
  void take_in_jobs(Time now);

  [[nodiscard]] Survey survey(std::span<const PartId> own, Time now);
  [[nodiscard]] const SlurmRules& rules() const { return *rules_; }
  // The fewest on any of these nodes.
  [[nodiscard]] std::int64_t cpus_per_core(const std::string& hosts) const;
  // The megabytes for each CPU that fit the part's nodes, if the site's default would not; or else 0.
  [[nodiscard]] std::int64_t memory_share(const Submission& submission,
                                          const SlurmPartition& partition) const;
  [[nodiscard]] bool lets_jobs_run_over() const;
  [[nodiscard]] bool lists_a_job_without_its_reservation() const;

 private:
  [[nodiscard]] std::vector<std::int64_t> rank_list(const std::string& hosts) const;
  [[nodiscard]] std::string ranks_of(const std::string& hosts) const;
  [[nodiscard]] Seconds overrun_in(const std::string& partition) const;
  [[nodiscard]] Seconds longest_overrun() const;

  void number_nodes();
  void take_in_partitions();
  void take_in_topology();
  void take_in_rules();
  void time_epilogs(const std::map<std::int64_t, const SlurmJob*>& last_on, Time now);
  void add_node_states(Survey& survey, Time now) const;
  void add_reservations(Survey& survey) const;
  void add_job_load(Survey& survey, const SlurmJob& job, Time now) const;
  [[nodiscard]] NativeJob own_job(const SlurmJob& job, const PartId& part, const Survey& survey) const;

  const BatchSystemSettings& settings_;
  std::vector<const SlurmNode*> ranked_;  // those in a partition
  std::unordered_map<std::string, std::int64_t> ranks_;
  ClusterSpec cluster_;
  std::vector<TopologyLevel> levels_;
  std::shared_ptr<const SlurmRules> rules_;
  std::map<std::string, Time> powering_up_since_;
  Time first_listed_ = never;
  std::unordered_map<std::string, Time> timed_;  // the end of each node's last job whose epilog was timed
  std::set<std::int64_t> cleaned_;  // listed as completing, though a later list shows their jobs finished
  std::vector<EpilogSample> epilogs_;
};

}  // namespace tutti::agent
