#include "agent/backends/flux/jobspecs.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "agent/backends/flux/answers.hpp"

namespace tutti::agent {
namespace {

constexpr const char* task_defaults_plugin =
#include "task_defaults.py.inc"
    ;

Json counted(const char* type, std::int64_t count) { return {{"type", type}, {"count", count}}; }

Json slots(std::int64_t count, std::int64_t cores, std::int64_t gpus) {
  Json slot = counted("slot", count);
  slot["label"] = "task";
  slot["with"].push_back(counted("core", std::max<std::int64_t>(cores, 1)));
  if (gpus > 0) slot["with"].push_back(counted("gpu", gpus));
  return slot;
}

// Version 1 has one shape of slot, so totals are rounded up to fit it.
Json resources_for(const Needs& needs) {
  if (!needs.whole && needs.nodes == 0) {
    const std::int64_t count = std::max<std::int64_t>(needs.gpus > 0 ? needs.gpus : needs.cores, 1);
    return slots(count, (needs.cores + count - 1) / count, needs.gpus > 0 ? 1 : 0);
  }
  Json node = counted("node", needs.nodes);
  if (needs.whole) node["exclusive"] = true;
  node["with"].push_back(slots(1, needs.each(needs.cores), needs.each(needs.gpus)));
  return node;
}

// A slot of several cores must stay on one node, or the part's own tasks would not fit.
std::optional<Json> whole_slots(const std::vector<Resource>& asked, const Needs& needs) {
  if (needs.nodes != 0 || asked.size() != 1 || asked.front().type != "slot") return std::nullopt;
  const std::int64_t count = asked.front().count.min;
  if (asked.front().count.max > count || needs.cores % count != 0 || needs.gpus % count != 0)
    return std::nullopt;
  return slots(count, needs.cores / count, needs.gpus / count);
}

// Flux's commands take defaults from no variable, so the job carries a plugin for them.
void add_task_defaults(Json& system, const Launch& launch) {
  if (launch.tasks_per_node == 0 && launch.cores_per_task == 0) return;
  for (const auto& [name, count] : {std::pair{"TUTTI_TASKS_PER_NODE", launch.tasks_per_node},
                                    {"TUTTI_CORES_PER_TASK", launch.cores_per_task}}) {
    if (count > 0) system["environment"][name] = std::to_string(count);
  }
  system["files"]["tutti/task_defaults.py"] = {
      {"mode", S_IFREG | 0644}, {"encoding", "utf-8"}, {"data", task_defaults_plugin}};
  system["shell"]["options"]["env-expand"]["FLUX_CLI_PLUGINPATH"] = "{{tmpdir}}/tutti";
}

}  // namespace

Json bare_jobspec(const Needs& needs, const std::string& ranks, Seconds duration) {
  Json jobspec{{"version", 1}};
  jobspec["resources"].push_back(resources_for(needs));
  jobspec["tasks"].push_back(
      {{"command", Json::array({"true"})}, {"slot", "task"}, {"count", {{"per_slot", 1}}}});
  Json& system = jobspec["attributes"]["system"];
  system["duration"] = duration.count();
  if (!ranks.empty()) system["constraints"]["ranks"].push_back(ranks);
  return jobspec;
}

Json shepherd_jobspec(const Submission& submission, const BatchSystemSettings& settings) {
  const BookedPart& part = submission.part;
  Needs needs = submission.needs;
  if (names_no_node(part)) needs.nodes = 0;
  Json jobspec = bare_jobspec(needs, submission.allowed_ranks, submission.limit);
  if (auto whole = whole_slots(part.demand.request.resources, needs))
    jobspec["resources"][0] = *std::move(whole);
  jobspec["tasks"][0]["command"] = {"flux", "broker", settings.shepherd.string(), submission.folder.string()};

  Json& system = jobspec["attributes"]["system"];
  system["job"]["name"] = native_name(settings.tag, submission.id);
  system["cwd"] = submission.folder.string();
  system["environment"] = login_environment(submission.account);
  if (const std::string& queue = part.demand.request.partition; !queue.empty() && queue != unnamed_queue)
    system["queue"] = queue;
  if (!part.launch.account.empty()) system["bank"] = part.launch.account;
  Json& options = system["shell"]["options"];
  options = {{"mpi", "none"}, {"exit-timeout", "none"}};
  options["per-resource"]["type"] = "node";
  options["output"]["stdout"] = {{"type", "file"}, {"path", PartFolder("").complaints().string()}};
  add_task_defaults(system, part.launch);
  return jobspec;
}

}  // namespace tutti::agent
