#include "agent/backends/kubernetes/job_state.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "agent/shepherd/messages.hpp"
#include "core/model/idset.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

using State = NativeJob::State;
using OwnPods = std::vector<const OwnPod*>;

constexpr std::size_t longest_message = 400;
constexpr std::size_t longest_reason_code = 120;
constexpr Seconds patience_with_a_registry{60};

bool is_among(const std::string& word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

std::string in_its_words(const OwnPod& pod) {
  const std::string_view message = trimmed(pod.message);
  return message.empty() ? pod.reason : fmt::format("{}: {}", pod.reason, message.substr(0, longest_message));
}

bool registry_has_refused(const OwnPod& pod) {
  return std::ranges::any_of(std::array{"not found", "denied", "unauthorized"}, [&](const char* word) {
    return lower_case(pod.message).find(word) != std::string::npos;
  });
}

// The kubelet would try for ever to pull an image, or to make a container.
bool apply_container_error(NativeJob& job, const OwnPod& pod, bool can_wait) {
  const bool is_final = is_among(pod.reason, {"InvalidImageName", "ErrImageNeverPull"});
  if (is_final || is_among(pod.reason, {"ErrImagePull", "ImagePullBackOff", "ImageInspectError",
                                        "RegistryUnavailable"})) {
    if (can_wait && !is_final && !registry_has_refused(pod)) return false;
    job.end_reason = fmt::format("cannot pull an image on {}: {}", pod.node, in_its_words(pod));
    job.reason = {is_final ? pod.reason : "ErrImagePull"};
  } else if (!pod.only_pulls &&
             is_among(pod.reason, {"CreateContainerConfigError", "CreateContainerError"})) {
    job.end_reason = fmt::format("cannot start on {}: {}", pod.node, in_its_words(pod));
    job.reason = {pod.reason};
  } else {
    return false;
  }
  job.state = State::stranded;
  job.permanently_refused = is_final;
  return true;
}

// The Job's controller deletes every pod once one has failed, so the one that has a reason is the cause.
std::string why_it_ends(const JobAndPods& own, const OwnPods& pods) {
  const KubeJob& job = own.job;
  const auto rank = [](const OwnPod* pod) {
    return std::pair{!pod->reason.empty() && pod->reason != "Error", !pod->reason.empty()};
  };
  OwnPods ending;
  std::ranges::copy_if(own.deleted, std::back_inserter(ending), std::not_fn(&OwnPod::only_pulls));
  std::ranges::copy_if(pods, std::back_inserter(ending),
                       [](const OwnPod* pod) { return pod->has_ended || pod->deleted < never; });
  if (job.end == "DeadlineExceeded") return "has passed its deadline";
  if (ending.empty()) return job.end == "BackoffLimitExceeded" ? "has lost a pod" : "";
  const OwnPod& pod = *std::ranges::max(ending, {}, rank);
  if (pod.reason.empty())
    return pod.deleted == never ? "" : fmt::format("has had its pod on {} deleted", pod.node);
  return fmt::format("has lost its pod on {}: {}", pod.node, in_its_words(pod));
}

// The scheduler says "0/9 nodes are available: 9 Insufficient cpu. preemption: ...".
SiteReason why_it_waits(const OwnPod& pod) {
  if (pod.is_pulling) return {"Pulling", true};
  constexpr std::string_view lead = "nodes are available: ";
  const std::size_t start = pod.message.find(lead);
  if (pod.reason != "Unschedulable" || start == std::string::npos) return {pod.reason};
  std::string causes = pod.message.substr(start + lead.size());
  causes = causes.substr(0, causes.find(". "));
  if (causes.ends_with('.')) causes.pop_back();
  return {("Unschedulable: " + causes).substr(0, longest_reason_code)};
}

// The controller says 'Error creating: pods "x" is forbidden: exceeded quota: NAME, requested: ...'.
void apply_refusal(NativeJob& job, std::string_view refusal) {
  constexpr std::string_view lead = "is forbidden: ";
  if (const std::size_t start = refusal.find(lead); start != std::string_view::npos)
    refusal.remove_prefix(start + lead.size());
  if (refusal.starts_with("exceeded quota")) {
    job.reason = {std::string(refusal.substr(0, refusal.find(','))), true};
    return;
  }
  job.state = State::blocked;
  job.reason = {"FailedCreate"};
  job.end_reason = fmt::format("cannot have pods: {}", refusal.substr(0, longest_message));
}

void apply_state(NativeJob& native, const JobAndPods& own, const OwnPods& pods,
                 std::span<const std::string> ready_nodes) {
  const auto is_lost = [&](const OwnPod* pod) {
    return !pod->node.empty() && !pod->has_ended && !std::ranges::binary_search(ready_nodes, pod->node);
  };
  const auto is_ending = [](const OwnPod* pod) { return pod->has_ended || pod->deleted < never; };
  const auto waits = std::ranges::find_if(pods, [](const OwnPod* pod) { return !pod->running_since; });
  if (const auto lost = std::ranges::find_if(pods, is_lost); lost != pods.end()) {
    native.state = State::stranded;
    native.end_reason = "has lost its node " + (*lost)->node;
  } else if (own.job.end || std::ranges::any_of(pods, is_ending)) {
    // A Job one of whose pods has left the barrier goes on until it is deleted.
    const bool all_have_ended = std::ranges::all_of(pods, &OwnPod::has_ended);
    const bool lacks_a_pod = waits != pods.end() || std::ssize(pods) < own.job.pods;
    native.state = !own.job.end && lacks_a_pod     ? State::stranded
                   : all_have_ended && own.job.end ? State::over
                                                   : State::completing;
    native.end_reason = why_it_ends(own, pods);
  } else if (waits != pods.end()) {
    if (!(*waits)->reason.empty()) native.reason = why_it_waits(**waits);
  } else if (std::ssize(pods) < own.job.pods) {
    if (!own.refusal.empty()) apply_refusal(native, own.refusal);
  } else {
    native.state = State::running;
  }
}

}  // namespace

NativeJob native_job_of(const JobAndPods& own, const PartId& part, const OfferedNodes& nodes,
                        std::span<const std::string> ready_nodes, bool reserves) {
  const KubeJob& job = own.job;
  NativeJob native{.part = part, .id = job.key(), .uid = ::geteuid(), .owner = job.account};
  OwnPods pods;
  std::vector<std::int64_t> ranks;
  for (const OwnPod* pod : own.pods) {
    const bool can_wait =
        (pod->only_pulls || !reserves) && own.now < after(pod->started, patience_with_a_registry);
    if (pod->deleted == never && apply_container_error(native, *pod, can_wait)) return native;
    if (pod->only_pulls) continue;
    pods.push_back(pod);
    native.interval.start = std::max(native.interval.start, pod->running_since.value_or(Time{}));
    native.interval.end = std::min(native.interval.end, after(pod->deadline, -time_to_deliver));
    if (const OfferedNode* node = nodes.named(pod->node)) ranks.push_back(node->spec.rank);
  }
  native.ranks = to_idset(ranks);
  if (job.started && job.active_deadline)
    native.interval.end = *job.started + *job.active_deadline - time_to_deliver;

  if (job.account.empty()) {
    native.state = State::stranded;
    native.end_reason = "was left half made";
  } else if (job.is_suspended && pods.empty()) {
    native.state = reserves ? State::held : State::blocked;
    if (!reserves) native.end_reason = "has been suspended";
  } else {
    apply_state(native, own, pods, ready_nodes);
  }
  return native;
}

}  // namespace tutti::agent
