#include "agent/backends/flux/jobspecs.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "agent/backends/flux/responses.hpp"
#include "core/model/arithmetic.hpp"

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

// A jobspec of version 1 has only one shape of slot, so the totals are rounded up to fit it.
Json resources_for(const ResourceTotals& totals) {
  if (!totals.whole && totals.nodes == 0) {
    const std::int64_t count = std::max<std::int64_t>(totals.gpus > 0 ? totals.gpus : totals.cores, 1);
    return slots(count, divide_up(totals.cores, count), totals.gpus > 0 ? 1 : 0);
  }
  Json node = counted("node", totals.nodes);
  if (totals.whole) node["exclusive"] = true;
  node["with"].push_back(slots(1, totals.each(totals.cores), totals.each(totals.gpus)));
  return node;
}

// A slot of several cores must stay on one node, or the part's own tasks would not fit.
std::optional<Json> whole_slots(const std::vector<Resource>& asked, const ResourceTotals& totals) {
  if (totals.nodes != 0 || asked.size() != 1 || asked.front().type != "slot") return std::nullopt;
  const std::int64_t count = asked.front().count.min;
  if (asked.front().count.max > count || totals.cores % count != 0 || totals.gpus % count != 0)
    return std::nullopt;
  return slots(count, totals.cores / count, totals.gpus / count);
}

// No environment variable gives `flux run` a default for its tasks, so the job carries a plugin that does.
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

Json bare_jobspec(const ResourceTotals& totals, const std::string& ranks, Seconds duration) {
  Json jobspec{{"version", 1}};
  jobspec["resources"].push_back(resources_for(totals));
  jobspec["tasks"].push_back(
      {{"command", Json::array({"true"})}, {"slot", "task"}, {"count", {{"per_slot", 1}}}});
  Json& system = jobspec["attributes"]["system"];
  system["duration"] = duration.count();
  if (!ranks.empty()) system["constraints"]["ranks"].push_back(ranks);
  return jobspec;
}

Json shepherd_jobspec(const BatchSubmission& submission, const BatchSystemSettings& settings) {
  const BookedPart& part = submission.part;
  ResourceTotals totals = submission.totals;
  if (names_no_node(part)) totals.nodes = 0;
  Json jobspec = bare_jobspec(totals, submission.allowed_ranks, submission.limit);
  if (auto whole = whole_slots(part.demand.request.resources, totals))
    jobspec["resources"][0] = *std::move(whole);
  jobspec["tasks"][0]["command"] = {"flux", "broker", settings.shepherd.string(),
                                    submission.address.argument};

  Json& system = jobspec["attributes"]["system"];
  system["job"]["name"] = native_name(settings.tag, submission.id);
  system["cwd"] = submission.address.directory.string();
  system["environment"] = login_environment(submission.account);
  if (const std::string& queue = part.demand.request.partition; !queue.empty() && queue != unnamed_queue)
    system["queue"] = queue;
  if (!part.launch.account.empty()) system["bank"] = part.launch.account;
  Json& options = system["shell"]["options"];
  options = {{"mpi", "none"}, {"exit-timeout", "none"}};
  options["per-resource"]["type"] = "node";
  options["output"]["stdout"] = {{"type", "file"}, {"path", submission.address.error_file.string()}};
  add_task_defaults(system, part.launch);
  return jobspec;
}

}  // namespace tutti::agent
