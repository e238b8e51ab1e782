#include "agent/backends/kubernetes/cluster_reader.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/backends/kubernetes/kubernetes.hpp"
#include "core/net/curl.hpp"
#include "core/net/log.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {
namespace {

constexpr Seconds time_to_create_pods{2};
constexpr Seconds events_interval{5};
constexpr Seconds priority_interval{60};
// A pod that was evicted may be gone by the next read, and only it says why its Job has failed.
constexpr Seconds deleted_pod_memory{120};

std::string with_labels(const char* path, const std::string& selector) {
  return fmt::format("{}?labelSelector={}", path, net::percent_encoded(selector));
}

}  // namespace

std::string jobs_path(const std::string& in_namespace) {
  return fmt::format("/apis/batch/v1/namespaces/{}/jobs", in_namespace);
}

std::string job_path(const std::string& key) {
  const std::size_t slash = key.find('/');
  return jobs_path(key.substr(0, slash)) + key.substr(slash);
}

void delete_job(ApiClient& api, const std::string& key, const std::stop_token& stop) try {
  api.call("DELETE", job_path(key) + "?propagationPolicy=Background", stop);
} catch (const ApiError& error) {
  if (error.status != ApiError::not_found) throw;
}

ClusterReader::ClusterReader(ApiClient& api, const BatchSystemSettings& settings,
                             const KubernetesSettings& own)
    : api_(api),
      settings_(settings),
      own_(own),
      nodes_(api, "/api/v1/nodes"),
      pods_(api, "/api/v1/pods?fieldSelector=" +
                     net::percent_encoded("spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed")),
      quotas_(api, "/api/v1/resourcequotas"),
      jobs_(api, with_labels("/apis/batch/v1/jobs",
                             fmt::format("{}={},{}=part", agent_label, settings.tag, role_label))),
      own_pods_(api, with_labels("/api/v1/pods", fmt::format("{}={}", agent_label, settings.tag)),
                deleted_pod_memory) {
  for (const std::string& account : settings.accounts)
    namespaces_.insert(ServiceAccount(account).in_namespace);
}

SiteState ClusterReader::read(ReadScope scope, const std::stop_token& stop) try {
  // A watch on a server that has frozen looks like one on a quiet cluster.
  if (scope.poll || scope.for_a_hold) api_.call("GET", "/version", stop);
  if (scope.rules || net::wall_clock() >= priority_read_at_ + priority_interval) read_priority(stop);
  const auto nodes = nodes_.read(stop);
  const auto pods = pods_.read(stop);
  offered_ = {nodes, pods, own_};
  if (offered_.all().empty()) {
    throw SiteError(
        !own_.reserves || priority_
            ? "no node has a free core, the pod template's labels, and only taints that it tolerates"
            : fmt::format(
                  R"(no node is set aside with the taint {}; taint some, set priority-class, or set holds = "placeholder")",
                  own_.taint));
  }
  read_rules(stop);

  const Time now = this_second(net::wall_clock());
  SiteState site{.rules = rules_};
  offered_.add_to(site);
  std::vector<std::string> ready_nodes;
  for (const auto& node : nodes) {
    if (node->is_ready) ready_nodes.push_back(node->name);
  }
  add_own_jobs(site, ready_nodes, now, stop);
  std::vector<const KubePod*> others;
  for (const auto& pod : pods) {
    const bool is_own = pod->agent == settings_.tag && namespaces_.contains(pod->in_namespace);
    if (!is_own && !pod->is_nodes_own && !gives_way(*pod)) others.push_back(pod.get());
  }
  offered_.add_load(site, others, now);
  return site;
} catch (const Json::exception& error) {
  throw SiteError(fmt::format("cannot read what the API server answered: {}", error.what()));
}

Time ClusterReader::start_of(const std::string& job) const {
  const auto found = known_jobs_.find(job);
  if (found == known_jobs_.end() || !found->second->started) throw SiteError("its Job has not started");
  return *found->second->started;
}

void ClusterReader::read_priority(const std::stop_token& stop) {
  if (own_.priority_class.empty() || !own_.reserves) return;
  const Json read =
      api_.call("GET", "/apis/scheduling.k8s.io/v1/priorityclasses/" + own_.priority_class, stop);
  if (read.value("preemptionPolicy", "") == "Never") {
    throw SiteError(fmt::format(
        R"(the PriorityClass {} never preempts; name one that does, or set holds = "placeholder")",
        own_.priority_class));
  }
  priority_ = read.at("value").get<std::int64_t>();
  priority_read_at_ = net::wall_clock();
}

void ClusterReader::read_rules(const std::stop_token& stop) {
  KubernetesPolicy policy{.memory_per_core = offered_.memory_per_core()};
  for (const auto& quota : quotas_.read(stop)) {
    if (settings_.foresee_limits && namespaces_.contains(quota->in_namespace) &&
        quota->applies(own_.priority_class, !own_.reserves))
      policy.quotas[quota->in_namespace][quota->name] = quota->hard;
  }
  if (!rules_ || rules_->policy() != policy)
    rules_ = std::make_shared<const KubernetesRules>(std::move(policy));
}

// Anybody can give a Job the agent's labels, but only in a namespace of their own.
void ClusterReader::add_own_jobs(SiteState& site, const std::vector<std::string>& ready_nodes, Time now,
                                 const std::stop_token& stop) {
  const auto pods = own_pods_.read(stop);
  const auto deleted = own_pods_.deleted();
  auto by_job = pods_by_job(pods);
  auto deleted_by_job = pods_by_job(deleted);
  const auto add_load = [&](const std::vector<const OwnPod*>& of_a_job, Time end, const std::string& id) {
    std::vector<const KubePod*> running;
    std::ranges::copy_if(of_a_job, std::back_inserter(running),
                         [](const OwnPod* pod) { return !pod->has_ended; });
    offered_.add_load(site, running, now, end, id);
  };

  known_jobs_.clear();
  for (const auto& job : jobs_.read(stop)) {
    const auto part = parse_native_name(settings_.tag, job->name);
    if (!part || !namespaces_.contains(job->in_namespace) ||
        (!job->account.empty() && ServiceAccount(job->account).in_namespace != job->in_namespace))
      continue;
    known_jobs_[job->key()] = job;
    JobAndPods own{*job, std::exchange(by_job[job->key()], {})};
    own.deleted = std::move(deleted_by_job[job->key()]);
    own.now = now;
    if (!job->end && std::ranges::count(own.pods, false, &OwnPod::only_pulls) < job->pods)
      own.refusal = refusal_of_pods(*job, now, stop);
    site.jobs.push_back(native_job_of(own, *part, offered_, ready_nodes, own_.reserves));
    add_load(own.pods, site.jobs.back().interval.end, job->key());
  }
  // The pods of a Job that has been deleted are about to be deleted too.
  for (const auto& [key, orphans] : by_job) {
    const bool is_terminating =
        std::ranges::all_of(orphans, [](const OwnPod* pod) { return pod->deleted < never; });
    add_load(orphans, is_terminating ? never : now, "");
  }
  std::erase_if(refusals_, [this](const auto& entry) { return !known_jobs_.contains(entry.first); });
}

std::map<std::string, std::vector<const OwnPod*>> ClusterReader::pods_by_job(
    std::span<const std::shared_ptr<const OwnPod>> pods) const {
  std::map<std::string, std::vector<const OwnPod*>> by_job;
  for (const auto& pod : pods) {
    if (const auto part = parse_part_id(pod->part); part && namespaces_.contains(pod->in_namespace))
      by_job[pod->in_namespace + '/' + native_name(settings_.tag, *part)].push_back(pod.get());
  }
  return by_job;
}

// Only an event says why a Job has no pods.
std::string ClusterReader::refusal_of_pods(const KubeJob& job, Time now, const std::stop_token& stop) {
  if (job.is_suspended || !job.started || now < *job.started + time_to_create_pods) return "";
  Refusal& refusal = refusals_[job.key()];
  // A Job that has waited for long is asked about less often.
  if (now <
      refusal.read_at + std::clamp<Seconds>((now - *job.started) / 10, events_interval, priority_interval))
    return refusal.message;
  refusal.read_at = now;
  try {
    const Json events =
        api_.call("GET",
                  fmt::format("/api/v1/namespaces/{}/events?fieldSelector={}", job.in_namespace,
                              net::percent_encoded("reason=FailedCreate,involvedObject.uid=" + job.uid)),
                  stop);
    for (const Json& event : events.at("items")) refusal.message = event.value("message", "");
  } catch (const ApiError& error) {
    log_warning(fmt::format("why {} has no pods is not known: {}", job.key(), error.what()));
  }
  return refusal.message;
}

// A pod that is preempted has its grace, and must be gone in time for the part's pod to start.
bool ClusterReader::gives_way(const KubePod& pod) const {
  return priority_ && pod.priority < *priority_ && pod.grace <= own_.start_early - kubernetes_overhead.early;
}

}  // namespace tutti::agent
