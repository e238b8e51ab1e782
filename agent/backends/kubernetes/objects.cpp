#include "agent/backends/kubernetes/objects.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "core/formats/timestamps.hpp"

namespace tutti::agent {
namespace {

// The member at a path such as "/spec/taints", or null. Null iterates like an empty list.
const Json& member(const Json& json, const char* path) {
  static const Json absent;
  const Json::json_pointer pointer(path);
  return json.contains(pointer) ? json.at(pointer) : absent;
}

std::string text_at(const Json& json, const char* path) {
  const Json& found = member(json, path);
  return found.is_string() ? found.get<std::string>() : "";
}

std::optional<std::int64_t> number_at(const Json& json, const char* path) {
  const Json& found = member(json, path);
  if (!found.is_number_integer()) return std::nullopt;
  return std::clamp(found.get<std::int64_t>(), -longest_span.count(), longest_span.count());
}

std::optional<Time> time_at(const Json& json, const char* path) {
  const std::string text = text_at(json, path);
  return text.empty() || text.starts_with("0001") ? std::nullopt : std::optional{parse_logged_time(text)};
}

std::string entry_of(const Json& json, const char* map, const char* key) {
  const Json& entries = member(json, map);
  return entries.is_object() ? entries.value(key, "") : "";
}

const Json* condition_of(const Json& json, std::string_view type) {
  for (const Json& condition : member(json, "/status/conditions")) {
    if (text_at(condition, "/type") == type) return &condition;
  }
  return nullptr;
}

bool is_true(const Json* condition) {
  return condition != nullptr && text_at(*condition, "/status") == "True";
}

Amounts amounts_in(const Json& resources) {
  Amounts amounts;
  for (const auto& resource : resources.items()) {
    const bool is_cpu = resource.key() == "cpu" || resource.key().ends_with("s.cpu");
    if (const auto amount = read_quantity(text_at(resource.value(), ""), is_cpu ? milli : 1))
      amounts[resource.key()] = *amount;
  }
  return amounts;
}

// As the scheduler counts: the containers with their sidecars, or any init container that needs more.
Amounts requests_of(const Json& spec) {
  Amounts running;
  Amounts starting;
  for (const Json& container : member(spec, "/initContainers")) {
    const bool is_sidecar = text_at(container, "/restartPolicy") == "Always";
    for (const auto& [name, amount] : amounts_in(member(container, "/resources/requests"))) {
      starting[name] = std::max(starting[name], running[name] + amount);
      if (is_sidecar) running[name] += amount;
    }
  }
  for (const Json& container : member(spec, "/containers")) {
    for (const auto& [name, amount] : amounts_in(member(container, "/resources/requests")))
      running[name] += amount;
  }
  for (const auto& [name, amount] : starting) running[name] = std::max(running[name], amount);
  for (const auto& [name, amount] : amounts_in(member(spec, "/resources/requests"))) running[name] = amount;
  for (const auto& [name, amount] : amounts_in(member(spec, "/overhead"))) running[name] += amount;
  std::erase_if(running, [](const auto& entry) { return entry.second == 0; });
  return running;
}

}  // namespace

std::optional<std::int64_t> read_quantity(std::string_view text, double scale) {
  constexpr double largest = 1e15;  // so that sums of many cannot overflow
  constexpr double kibi = 1024;
  static const std::map<std::string_view, double> suffixes{{"", 1},
                                                           {"n", 1e-9},
                                                           {"u", 1e-6},
                                                           {"m", 1e-3},
                                                           {"k", 1e3},
                                                           {"M", 1e6},
                                                           {"G", 1e9},
                                                           {"T", 1e12},
                                                           {"P", 1e15},
                                                           {"E", 1e18},
                                                           {"Ki", kibi},
                                                           {"Mi", kibi * kibi},
                                                           {"Gi", std::pow(kibi, 3)},
                                                           {"Ti", std::pow(kibi, 4)},
                                                           {"Pi", std::pow(kibi, 5)},
                                                           {"Ei", std::pow(kibi, 6)}};
  double number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const auto suffix = suffixes.find(text.substr(rest - text.data()));
  if (error != std::errc{} || suffix == suffixes.end() || !std::isfinite(number) || number < 0)
    return std::nullopt;
  // The product of two decimal fractions may come out a hair too large.
  const double product = std::min(number * suffix->second * scale, largest);
  return static_cast<std::int64_t>(std::ceil(product - std::min(product * 1e-12, 1e-6)));
}

KubeObject::KubeObject(const Json& json)
    : in_namespace(text_at(json, "/metadata/namespace")), name(text_at(json, "/metadata/name")) {}

KubeNode::KubeNode(const Json& json)
    : KubeObject(json),
      allocatable(amounts_in(member(json, "/status/allocatable"))),
      is_ready(is_true(condition_of(json, "Ready"))) {
  for (const auto& label : member(json, "/metadata/labels").items())
    labels[label.key()] = text_at(label.value(), "");
  for (const Json& taint : member(json, "/spec/taints")) {
    Taint read{text_at(taint, "/key"), text_at(taint, "/value"), text_at(taint, "/effect")};
    if (read.effect == "PreferNoSchedule") continue;
    if (read.key.starts_with("node.kubernetes.io/")) {
      down = "it has the taint " + read.key;
    } else {
      taints.push_back(std::move(read));
    }
  }
  if (member(json, "/spec/unschedulable") == true) down = "it is cordoned";
  if (!is_ready) down = "it is not ready";
}

KubePod::KubePod(const Json& json)
    : KubeObject(json),
      node(text_at(json, "/spec/nodeName")),
      requests(requests_of(member(json, "/spec"))),
      priority(number_at(json, "/spec/priority").value_or(0)),
      agent(entry_of(json, "/metadata/labels", agent_label)),
      grace(number_at(json, "/spec/terminationGracePeriodSeconds").value_or(0)),
      deleted(time_at(json, "/metadata/deletionTimestamp").value_or(never)) {
  for (const Json& owner : member(json, "/metadata/ownerReferences"))
    is_nodes_own |= text_at(owner, "/kind") == "DaemonSet" || text_at(owner, "/kind") == "Node";
  const auto started = time_at(json, "/status/startTime");
  if (const auto limit = number_at(json, "/spec/activeDeadlineSeconds"); limit && started)
    deadline = *started + Seconds{*limit};
}

OwnPod::OwnPod(const Json& json)
    : KubePod(json),
      part(entry_of(json, "/metadata/labels", part_label)),
      only_pulls(entry_of(json, "/metadata/labels", role_label) == "pull"),
      started(time_at(json, "/status/startTime").value_or(never)),
      running_since(time_at(json, "/status/containerStatuses/0/state/running/startedAt")) {
  has_ended = text_at(json, "/status/phase") == "Succeeded" || text_at(json, "/status/phase") == "Failed";
  if (!running_since) running_since = time_at(json, "/status/containerStatuses/0/state/terminated/startedAt");
  // Each of these is more telling than those before it.
  const auto take = [this](const Json& status) {
    const std::string said = text_at(status, "/reason");
    if (said.empty() || said == "Completed" || (said == "PodInitializing" && !reason.empty())) return;
    reason = said;
    message = text_at(status, "/message");
  };
  if (const Json* scheduled = condition_of(json, "PodScheduled"); scheduled != nullptr && !is_true(scheduled))
    take(*scheduled);
  for (const char* containers : {"/status/initContainerStatuses", "/status/containerStatuses"}) {
    for (const Json& container : member(json, containers)) {
      take(member(container, "/state/waiting"));
      take(member(container, "/state/terminated"));
    }
  }
  take(member(json, "/status"));
  if (const Json* disruption = condition_of(json, "DisruptionTarget"); is_true(disruption)) take(*disruption);
  is_pulling = is_true(condition_of(json, "Initialized")) &&
               (reason == "PodInitializing" || reason == "ContainerCreating");
}

KubeJob::KubeJob(const Json& json)
    : KubeObject(json),
      uid(text_at(json, "/metadata/uid")),
      part(entry_of(json, "/metadata/labels", part_label)),
      account(entry_of(json, "/metadata/annotations", account_annotation)),
      pods(number_at(json, "/spec/completions").value_or(1)),
      is_suspended(member(json, "/spec/suspend") == true),
      started(time_at(json, "/status/startTime")) {
  if (const auto limit = number_at(json, "/spec/activeDeadlineSeconds")) active_deadline = Seconds{*limit};
  for (const char* type : {"SuccessCriteriaMet", "Complete", "FailureTarget", "Failed"}) {
    if (const Json* condition = condition_of(json, type); is_true(condition))
      end = text_at(*condition, "/reason");
  }
}

KubeQuota::KubeQuota(const Json& json) : KubeObject(json), hard(amounts_in(member(json, "/spec/hard"))) {
  for (const Json& scope : member(json, "/spec/scopes")) scopes.push_back({text_at(scope, ""), "Exists"});
  for (const Json& term : member(json, "/spec/scopeSelector/matchExpressions")) {
    scopes.push_back({text_at(term, "/scopeName"), text_at(term, "/operator")});
    for (const Json& value : member(term, "/values")) scopes.back().values.push_back(text_at(value, ""));
  }
}

bool KubeQuota::applies(const std::string& priority_class, bool have_deadlines) const {
  return std::ranges::all_of(scopes, [&](const Scope& scope) {
    if (scope.name != "PriorityClass")
      return scope.name == (have_deadlines ? "Terminating" : "NotTerminating") ||
             scope.name == "NotBestEffort";
    const bool is_listed = std::ranges::count(scope.values, priority_class) > 0;
    if (scope.relation == "In" || scope.relation == "NotIn") return is_listed == (scope.relation == "In");
    return priority_class.empty() == (scope.relation == "DoesNotExist");
  });
}

}  // namespace tutti::agent
