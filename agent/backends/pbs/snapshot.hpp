// What was last read of a PBS complex, and what that means in the reconciler's terms. It makes no call.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "agent/backends/batch/batch_system.hpp"
#include "agent/backends/pbs/nodes.hpp"
#include "agent/backends/pbs/rules.hpp"

namespace tutti::agent {

class PbsSnapshot {
 public:
  // `settings` must outlive this object.
  explicit PbsSnapshot(const BatchSystemSettings& settings) : settings_(settings) {}

  PbsObject server;
  std::vector<PbsObject> queues;
  PbsNodes nodes;
  std::vector<PbsObject> reservations;
  std::map<std::string, PbsObject> others_jobs;  // by id: those that run, and those whose start is planned
  std::map<std::string, PbsObject> own_jobs;     // by id. One that has left the server has the state F
  std::map<std::string, std::vector<std::string>> groups;  // as in PbsPolicy
  bool makes_reservations = false;

  [[nodiscard]] SiteState site_state(Time now);
  // As of the last site_state().
  [[nodiscard]] const PbsRules& rules() const { return *rules_; }

  // The nodes that a job of that queue can get.
  [[nodiscard]] Ranks ranks_of_queue(const std::string& queue) const;

  // The reservation that has this part's name, and belongs to that account. Null if there is none.
  [[nodiscard]] const PbsObject* reservation_of(const PartId& id, const std::string& owner) const;
  // Why the site's reservation is not offered for booking. Nothing if it is.
  [[nodiscard]] std::optional<std::string> why_not_offered(const PbsObject& reservation) const;
  // The name by which users know it.
  [[nodiscard]] std::string granted_name(const PbsObject& reservation) const;

 private:
  void update_rules();
  void add_partitions(SiteState& site) const;
  void add_reservation(SiteState& site, const PbsObject& reservation, Time now) const;
  void add_jobs(SiteState& site, Time now) const;
  void add_job_load(SiteState& site, const PbsObject& job, const Ranks& ranks, Time now) const;
  [[nodiscard]] NativeJob own_job(const PbsObject& job, const PartId& part) const;
  [[nodiscard]] std::optional<PartId> part_of(const PbsObject& reservation) const;
  [[nodiscard]] Seconds overrun() const;

  const BatchSystemSettings& settings_;
  std::shared_ptr<const PbsRules> rules_;
};

}  // namespace tutti::agent
