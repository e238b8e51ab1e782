// The latest survey of a site, and what can be read from it.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/backends/batch/wishes.hpp"

namespace tutti::agent {

class Scene {
 public:
  explicit Scene(const BatchSettings& settings) : settings_(settings) {}

  void update(Survey survey);

  // For the ledger. `shared` is the nodes that are reserved whole, although their parts have only some cores.
  [[nodiscard]] SiteView view(const std::vector<SiteLoad>& shared) const;

  [[nodiscard]] const Survey& survey() const { return survey_; }
  [[nodiscard]] const Reservation* reservation(const PartId& id) const;

  // Those that bear the part's name, with any that are not over first.
  [[nodiscard]] std::vector<const NativeJob*> jobs_of(const PartId& id) const;

  // Does the site itself need any of these nodes then?
  [[nodiscard]] bool is_taken(const Party& party) const;

  [[nodiscard]] std::string hosts_of(const std::string& ranks) const;

  // Says where a placeholder may and may not land.
  void confine(Submission& submission) const;
  // Those of the ranks that meet the part's constraints.
  [[nodiscard]] std::string suiting(const ContractPart& part, std::vector<std::int64_t> ranks) const;

 private:
  BatchSettings settings_;
  Survey survey_;
  std::multimap<PartId, const NativeJob*> jobs_;
  std::vector<SiteLoad> load_;
  std::shared_ptr<const ResourceGraph> graph_;
};

}  // namespace tutti::agent
