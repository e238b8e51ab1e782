#include "broker/engine/validation.hpp"

#include <algorithm>
#include <set>

#include "broker/placement/rules.hpp"
#include "broker/scheduler/dependencies.hpp"
#include "broker/scheduler/window_finder.hpp"

namespace tutti::broker {
namespace {

std::optional<client::Refusal> check_clusters(const JobSpec& spec, const Federation& federation) {
  for (const PartSpec& part : spec.parts) {
    std::vector<std::string> named = part.clusters;
    for (const auto& [name, overrides] : part.per_cluster) named.push_back(name);
    for (const std::string& name : named) {
      if (federation.find(name) == nullptr) {
        return make_refusal("part {} names the cluster {}, which does not exist; `tutti clusters` lists them",
                            part.name, name);
      }
    }
    const auto uses_placeholders = [&](const std::string& name) {
      return federation.at(name).uses_placeholders();
    };
    if (spec.start && !part.clusters.empty() && std::ranges::all_of(part.clusters, uses_placeholders)) {
      return make_refusal("cluster {} holds with placeholders, and cannot promise a start; use not-before",
                          part.clusters[0]);
    }
  }
  return std::nullopt;
}

std::optional<client::Refusal> check_rules_and_clusters(const JobSpec& spec, const std::string& user,
                                                        const Policy& policy, const Federation& federation,
                                                        Instant now) {
  if (auto violation = find_rule_violation(spec, user, policy, now))
    return client::Refusal{.text = std::move(violation->detail)};
  return check_clusters(spec, federation);
}

}  // namespace

std::optional<client::Refusal> check_description(JobSpec& spec, const std::string& user, const Policy& policy,
                                                 const Federation& federation, Instant now) {
  apply_defaults(spec, user, policy);
  add_implied_settings(spec);
  if (auto error = find_spec_error(spec))
    return client::Refusal{client::RefusalKind::invalid, std::move(error->text)};

  // This much of the description travels with every probe.
  std::size_t bytes = 0;
  for (PartSpec& part : spec.parts) {
    bytes += estimated_bytes(part.request) + part.launch.account.size() + part.launch.qos.size();
    for (const auto& [cluster, overrides] : part.per_cluster)
      bytes += overrides.partition.size() + overrides.reservation.size() + overrides.launch.account.size() +
               overrides.launch.qos.size();
    if (bytes > most_job_request_bytes) {
      return client::Refusal{
          client::RefusalKind::invalid,
          fmt::format("a job's resources and constraints take at most {} KiB, and nest at most 32 deep",
                      most_job_request_bytes >> 10)};
    }
    std::set<std::string> seen;
    std::erase_if(part.clusters, [&](const std::string& name) { return !seen.insert(name).second; });
    part.clusters.shrink_to_fit();
  }
  return check_rules_and_clusters(spec, user, policy, federation, now);
}

std::optional<client::Refusal> check_changed_description(const JobSpec& spec, const std::string& user,
                                                         const Policy& policy, const Federation& federation,
                                                         Instant now) {
  if (auto error = find_timing_error(spec))
    return client::Refusal{client::RefusalKind::invalid, std::move(error->text)};
  return check_rules_and_clusters(spec, user, policy, federation, now);
}

std::optional<client::Refusal> check_times(const JobSpec& spec, Instant now) {
  if (spec.start && *spec.start + spec.late_start + fixed_start_leeway <= now)
    return make_refusal("its start, {}, has passed", to_text(*spec.start));
  const Time first = spec.start.value_or(std::max(next_second(now), spec.not_before.value_or(Time{})));
  if (spec.deadline && first + *spec.duration > *spec.deadline) {
    return make_refusal("its deadline, {}, cannot be met: it needs {} from {}", to_text(*spec.deadline),
                        to_text(*spec.duration), to_text(first));
  }
  return std::nullopt;
}

std::optional<client::Refusal> check_dependencies(std::vector<Dependency>& dependencies, bool of_member,
                                                  const JobTable& jobs) {
  if (dependencies.size() > most_dependencies)
    return make_refusal("a job has at most {} dependencies", most_dependencies);
  for (Dependency& dependency : dependencies) {
    const bool corresponds = dependency.kind == Dependency::Kind::aftercorr;
    const auto array = corresponds || dependency.whole_array ? jobs.array_of(dependency.job) : nullptr;
    dependency.whole_array = array != nullptr;
    if (array) dependency.job = array->id;
    const auto state = jobs.state_of(dependency.job);
    if (!array && !state)
      return make_refusal("its dependency names job {}, which the broker does not have", dependency.job);
    if (corresponds && !(array && of_member))
      return make_refusal("aftercorr pairs the members of two arrays, and {} is in none; use afterok",
                          array ? "this job" : awaited_text(dependency));
    if (!corresponds && state_of(dependency, jobs) == DependencyState::never_met)
      return make_refusal("its dependency can never be met: {} is {}", awaited_text(dependency),
                          to_word(array ? JobState::completed : *state));
  }
  std::erase_if(dependencies, [&](const Dependency& dependency) {
    return dependency.kind == Dependency::Kind::afterok && is_met_by_reruns(dependency, jobs);
  });
  return std::nullopt;
}

std::optional<client::Refusal> check_fixed_start_count(std::size_t held, const Policy& policy) {
  if (std::cmp_less(held, policy.fixed_starts_per_user)) return std::nullopt;
  return make_refusal("a user may hold at most {} jobs with a fixed start; use not-before, or cancel one",
                      policy.fixed_starts_per_user);
}

}  // namespace tutti::broker
