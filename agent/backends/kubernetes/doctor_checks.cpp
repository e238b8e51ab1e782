#include "agent/backends/kubernetes/doctor_checks.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <thread>

#include "agent/backends/batch/diagnoses.hpp"
#include "agent/backends/kubernetes/manifests.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {
namespace {

using Status = Diagnosis::Status;

constexpr std::int64_t tried_minor_version = 34;
constexpr Seconds time_for_a_trial_pod{60};

Diagnosis check_kubernetes_version(ApiClient& api) {
  const Json version = api.call("GET", "/version", {});
  return version_diagnosis("Kubernetes " + version.value("gitVersion", ""),
                           fmt::format("1.{}", tried_minor_version),
                           version.value("minor", "").starts_with(std::to_string(tried_minor_version)));
}

Diagnosis describe_holds(const KubernetesSite& site) {
  const std::size_t nodes = site.reader.nodes().all().size();
  if (!site.own.reserves)
    return {"holds", Status::ok, "parts wait as placeholders, so their starts are estimates"};
  if (site.own.priority_class.empty())
    return {"holds", Status::ok,
            fmt::format("starts are reserved, on the {} nodes with the taint {}", nodes, site.own.taint)};
  return {"holds", Status::ok,
          fmt::format("starts are reserved, by preempting pods below the PriorityClass {}",
                      site.own.priority_class)};
}

Diagnosis check_namespace(const KubernetesSite& site, const std::string& in_namespace) {
  struct Right {
    const char* verb;
    const char* group;
    const char* resource;
  };
  std::vector<std::string> lacking;
  for (const auto& [verb, group, resource] : {Right{"create", "batch", "jobs"},
                                              {"patch", "batch", "jobs"},
                                              {"delete", "batch", "jobs"},
                                              {"create", "", "secrets"},
                                              {"list", "", "events"}}) {
    const Json asked{{"namespace", in_namespace}, {"verb", verb}, {"group", group}, {"resource", resource}};
    const Json review = site.api.call("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", {},
                                      {{"spec", {{"resourceAttributes", asked}}}});
    if (!review.at("status").value("allowed", false)) lacking.push_back(fmt::format("{} {}", verb, resource));
  }
  if (!lacking.empty()) {
    return {"rights", Status::failed,
            fmt::format("in the namespace {}, the agent may not {}", in_namespace, fmt::join(lacking, ", ")),
            "see that the namespace exists, and apply user-namespace.yaml in it"};
  }
  const auto& quotas = site.reader.rules().policy().quotas;
  return {"rights", Status::ok,
          fmt::format("the agent may run parts in the namespace {}, which has {}", in_namespace,
                      quotas.contains(in_namespace) ? "a quota for them" : "no quota for them")};
}

// Runs the shepherd with these arguments, in a pod that needs no resources. Returns when it started, by its
// node's clock. Throws SiteError unless it succeeds.
Time run_trial_pod(const KubernetesSite& site, const std::vector<std::string>& arguments,
                   const std::string& account) {
  const PartId id{{JobId{static_cast<std::int64_t>(net::fresh_seed() % 1'000'000) + 1}, Attempt{1}}};
  JobRecipe recipe{.name = native_name(site.settings.tag, id),
                   .tag = site.settings.tag,
                   .part = label_of(id),
                   .account = account,
                   .image = site.own.default_image.empty() ? site.own.shepherd_image : site.own.default_image,
                   .shepherd_arguments = arguments,
                   .deadline = time_for_a_trial_pod,
                   .annotations = {{account_annotation, account}}};
  constexpr std::size_t most_candidates = 20;
  for (const OfferedNode& node : site.reader.nodes().all()) {
    if (!node.object->down && recipe.shape.only_on.size() < most_candidates)
      recipe.shape.only_on.push_back(node.spec.host);
  }
  const std::string in_namespace = ServiceAccount(account).in_namespace;
  site.api.call("POST", jobs_path(in_namespace), {}, job_manifest(recipe, site.own));

  NativeJob job;
  for (const Instant deadline = net::wall_clock() + time_for_a_trial_pod; net::wall_clock() < deadline;
       std::this_thread::sleep_for(Millis{250})) {
    const SiteState state = site.reader.read({}, {});
    if (const auto own = std::ranges::find(state.jobs, id, &NativeJob::part); own != state.jobs.end())
      job = *own;
    if (!job.end_reason.empty() || job.state == NativeJob::State::over) break;
  }
  delete_job(site.api, in_namespace + '/' + recipe.name, {});
  if (!job.end_reason.empty()) throw SiteError("its Job " + job.end_reason);
  if (job.state != NativeJob::State::over)
    throw SiteError("it was still waiting. " + job.reason.value_or(SiteReason{}).code);
  return job.interval.start;
}

void check_a_pod(const KubernetesSite& site, const std::string& account, std::vector<Diagnosis>& found) try {
  const Instant asked = net::wall_clock();
  const Time started = run_trial_pod(site, {"--reaches", site.own.agent_url}, account);
  found.push_back({"pod", Status::ok,
                   fmt::format("a pod of {} runs the shepherd, and reaches this host at {}", account,
                               site.own.agent_url)});
  found.push_back(node_clock_diagnosis(started, asked));
} catch (const SiteError& error) {
  found.push_back(
      {"pod", Status::failed, fmt::format("a trial pod of {} failed: {}", account, error.what()),
       "see that the nodes can pull shepherd-image, that the namespace admits the pod template, and that "
       "pods reach this host at agent-address"});
}

}  // namespace

std::vector<Diagnosis> diagnose_kubernetes(const KubernetesSite& site) {
  std::vector<Diagnosis> found{check_kubernetes_version(site.api), describe_holds(site)};
  std::set<std::string> checked;
  std::optional<std::string> usable;
  for (const std::string& account : site.settings.accounts) {
    if (!checked.insert(ServiceAccount(account).in_namespace).second) continue;
    found.push_back(check_namespace(site, ServiceAccount(account).in_namespace));
    if (!usable && found.back().status == Status::ok) usable = account;
  }
  if (usable) check_a_pod(site, *usable, found);
  return found;
}

}  // namespace tutti::agent
