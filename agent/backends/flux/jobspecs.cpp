#include "agent/backends/flux/jobspecs.hpp"

#include <algorithm>

namespace tutti::agent {
namespace {

// Run as: flux python -c THIS per-node|jobspec COMMAND... It gives the job the folder and environment that
// the shepherd gave it, passes signals on, and ends as the job does. `flux job attach` must outlast a
// SIGTERM.
constexpr const char* launcher_program = R"(
import json, os, signal, subprocess, sys, flux, flux.job, flux.resource
instance = flux.Flux()
if sys.argv[1] == "per-node":
    nodes = flux.resource.resource_list(instance).get().all.nnodes
    jobspec = json.loads(flux.job.JobspecV1.from_command(sys.argv[2:], num_tasks=nodes, num_nodes=nodes, exclusive=True).dumps())
    jobspec["attributes"]["system"]["shell"] = {"options": {"exit-on-error": 1, "exit-timeout": "none"}}
else:
    with open(sys.argv[2]) as file:
        jobspec = json.load(file)
system = jobspec.setdefault("attributes", {}).setdefault("system", {})
for settled in ("queue", "bank", "constraints", "dependencies"):
    system.pop(settled, None)
system.update(duration=0, cwd=os.getcwd(), environment={**system.get("environment", {}), **os.environ})
passed = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM)
for number in passed:
    signal.signal(number, lambda *ignored: None)  # shows the shepherd that it listens
signal.pthread_sigmask(signal.SIG_BLOCK, passed + (signal.SIGCHLD,))
try:
    job = flux.job.submit(instance, json.dumps(jobspec))
except OSError as error:
    sys.exit("tutti: Flux refused the jobspec: {}".format(error.strerror or error))
attached = subprocess.Popen(["flux", "job", "attach", str(int(job))])
while attached.poll() is None:
    number = signal.sigwait(passed + (signal.SIGCHLD,))
    try:
        if number in passed:
            flux.job.kill(instance, job, int(number))
    except OSError:
        if number == signal.SIGTERM:
            attached.kill()
sys.exit(attached.returncode if attached.returncode >= 0 else 128 - attached.returncode)
)";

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

Json shepherd_jobspec(const Submission& submission, const SchedulerSettings& settings) {
  const ContractPart& part = submission.part;
  Needs needs = submission.needs;
  // Cores that were granted wherever they fitted need not lie evenly.
  if (!needs.whole && std::ranges::count(part.demand.request.resources, "node", &Resource::type) == 0)
    needs.nodes = 0;
  Json jobspec = bare_jobspec(needs, submission.reservation ? part.grant.ranks : submission.allowed_ranks,
                              submission.limit);
  jobspec["tasks"][0]["command"] = {"flux", "broker", settings.shepherd.string(), submission.folder.string()};

  Json& system = jobspec["attributes"]["system"];
  system["job"]["name"] = native_name(settings.tag, submission.id);
  system["cwd"] = submission.folder.string();
  system["environment"] = login_environment(submission.account);
  if (!part.demand.request.partition.empty()) system["queue"] = part.demand.request.partition;
  if (!part.launch.account.empty()) system["bank"] = part.launch.account;
  Json& options = system["shell"]["options"];
  options = {{"mpi", "none"}, {"exit-timeout", "none"}};
  options["per-resource"]["type"] = "node";
  options["output"]["stdout"] = {{"type", "file"}, {"path", PartFolder("").complaints().string()}};
  return jobspec;
}

void launch_through_flux(Plan& plan, const ContractPart& part) {
  if (part.launch.per_node) {
    plan.command = with_node_rank("FLUX_TASK_RANK", plan.command);
    plan.command.insert(plan.command.begin(), {"flux", "python", "-c", launcher_program, "per-node"});
  } else if (!part.launch.jobspec.empty()) {
    plan.command = {"flux", "python", "-c", launcher_program, "jobspec"};
    plan.attachment = part.launch.jobspec;
  }
}

}  // namespace tutti::agent
