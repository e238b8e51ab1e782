#include "agent/backends/batch/scene.hpp"

#include <algorithm>
#include <set>

#include "core/match/plan.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/idset.hpp"

namespace tutti::agent {

void Scene::update(Survey survey) {
  for (PartitionSpec& partition : survey.cluster.partitions) {
    if (partition.max_duration >= forever) continue;
    partition.max_duration = std::max(partition.max_duration - settings_.limit_overhead(), Seconds{0});
  }
  if (Time& expiry = survey.cluster.lifetime.end; expiry < never)
    expiry -= settings_.reserve ? settings_.overhead.late() : settings_.limit_overhead();
  if (!graph_ || survey.cluster != survey_.cluster)
    graph_ = std::make_shared<const ResourceGraph>(survey.cluster);
  survey_ = std::move(survey);

  jobs_.clear();
  std::set<std::string> own;
  for (const NativeJob& job : survey_.jobs) {
    jobs_.emplace(job.part, &job);
    if (settings_.reserve) own.insert(job.id);
  }
  load_.clear();
  for (const Survey::Load& entry : survey_.load) {
    if (!own.contains(entry.job) && (settings_.respect_plans || !entry.planned)) load_.push_back(entry.load);
  }
}

SiteView Scene::view(const std::vector<SiteLoad>& shared) const {
  SiteView view{graph_, survey_.default_partition, load_};
  view.load.insert(view.load.end(), shared.begin(), shared.end());
  return view;
}

const Reservation* Scene::reservation(const PartId& id) const {
  const auto found = std::ranges::find(survey_.reservations, id, &Reservation::id);
  return found == survey_.reservations.end() ? nullptr : &*found;
}

std::vector<const NativeJob*> Scene::jobs_of(const PartId& id) const {
  std::vector<const NativeJob*> jobs;
  for (auto [job, end] = jobs_.equal_range(id); job != end; ++job) {
    jobs.insert(job->second->state == NativeJob::State::over ? jobs.end() : jobs.begin(), job->second);
  }
  return jobs;
}

bool Scene::is_taken(const Party& party) const {
  return std::ranges::any_of(load_, [&party](const SiteLoad& load) {
    return load.interval.overlaps(party.interval) && share_a_rank(parse_idset(load.ranks), party.ranks);
  });
}

std::string Scene::hosts_of(const std::string& ranks) const {
  const std::vector<std::int64_t> wanted = parse_idset(ranks);
  std::vector<std::string> hosts;
  for (const NodeSpec& node : survey_.cluster.nodes) {
    if (std::ranges::binary_search(wanted, node.rank)) hosts.push_back(node.host);
  }
  return to_hostlist(hosts);
}

std::string Scene::suiting(const ContractPart& part, std::vector<std::int64_t> ranks) const {
  const match::Bits meeting = match::nodes_meeting(*graph_, part.demand.request.constraint);
  std::erase_if(ranks, [&](std::int64_t rank) {
    const auto node = graph_->names().ranked(rank);
    return !node || !meeting.has(*node);
  });
  return to_idset(ranks);
}

void Scene::confine(Submission& submission) const {
  const match::Bits meeting = match::nodes_meeting(*graph_, submission.part.demand.request.constraint);
  std::vector<std::string> barred;
  std::vector<std::int64_t> allowed;
  for (const NodeSpec& node : survey_.cluster.nodes) {
    meeting.has(*graph_->names().ranked(node.rank)) ? allowed.push_back(node.rank)
                                                    : barred.push_back(node.host);
  }
  if (barred.empty()) return;
  submission.barred_hosts = to_hostlist(barred);
  submission.allowed_ranks = to_idset(allowed);
}

}  // namespace tutti::agent
