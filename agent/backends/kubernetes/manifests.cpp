#include "agent/backends/kubernetes/manifests.hpp"

namespace tutti::agent {
namespace {

constexpr int seconds_kept_after_the_end = 60;
// After the command's grace, for the shepherd to send the outputs and the outcome.
constexpr Seconds time_to_report_an_end{30};

// Where config/kubernetes/build-image puts the shepherd and its libraries.
constexpr const char* shepherd_in_image = "/shepherd";

Json shepherd_command(const std::string& folder, const std::vector<std::string>& arguments) {
  Json command{folder + "/ld.so", "--library-path", folder, folder + "/tutti-shepherd"};
  for (const std::string& argument : arguments) command.push_back(argument);
  return command;
}

Json field_is(const char* relation, const std::string& node) {
  return {{"key", "metadata.name"}, {"operator", relation}, {"values", Json::array({node})}};
}

// A term can name only one node. Terms are alternatives, and a term's fields must all match.
Json affinity_of(const JobRecipe& recipe, const Json& labels) {
  Json terms = Json::array();
  for (const std::string& node : recipe.shape.only_on)
    terms.push_back({{"matchFields", Json::array({field_is("In", node)})}});
  for (const std::string& node : recipe.shape.not_on)
    terms[0]["matchFields"].push_back(field_is("NotIn", node));
  Json affinity = Json::object();
  if (!terms.empty())
    affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"] = terms;
  if (recipe.shape.pods > 1) {
    affinity["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"].push_back(
        {{"labelSelector", {{"matchLabels", labels}}}, {"topologyKey", "kubernetes.io/hostname"}});
  }
  return affinity;
}

// A quota refuses a pod that names no requests or no limits, even if it needs nothing.
Json resources_of(const PodShape& shape) {
  if (shape.resources.empty())
    return {{"requests", {{"cpu", "0"}, {"memory", "0"}}}, {"limits", {{"cpu", "1"}, {"memory", "128Mi"}}}};
  return {{"requests", shape.resources}, {"limits", shape.resources}};
}

void add_containers(Json& spec, const JobRecipe& recipe, const KubernetesSettings& settings) {
  const std::string copy = std::string(pod_folder) + "/bin";
  const Json own_folder{{"name", "tutti"}, {"mountPath", pod_folder}};
  Json& part = spec["containers"][0];
  part["name"] = "part";
  part["image"] = recipe.image;
  part["command"] = shepherd_command(copy, recipe.shepherd_arguments);
  part["resources"].merge_patch(resources_of(recipe.shape));
  part["terminationMessagePolicy"] = "FallbackToLogsOnError";
  part["securityContext"].emplace("allowPrivilegeEscalation", false);
  part["volumeMounts"].push_back(own_folder);
  spec["volumes"].push_back({{"name", "tutti"}, {"emptyDir", Json::object()}});
  // A container's usual 64 MB of shared memory is too little for MPI or PyTorch.
  if (std::ranges::none_of(part["volumeMounts"],
                           [](const Json& mount) { return mount.value("mountPath", "") == "/dev/shm"; })) {
    part["volumeMounts"].push_back({{"name", "tutti-shm"}, {"mountPath", "/dev/shm"}});
    spec["volumes"].push_back({{"name", "tutti-shm"}, {"emptyDir", {{"medium", "Memory"}}}});
  }
  if (recipe.has_ticket) {
    part["env"].push_back({{"name", "TUTTI_TICKET"},
                           {"valueFrom", {{"secretKeyRef", {{"name", recipe.name}, {"key", "ticket"}}}}}});
    part["env"].push_back(
        {{"name", "TUTTI_NODE_INDEX"},
         {"valueFrom",
          {{"fieldRef",
            {{"fieldPath", "metadata.annotations['batch.kubernetes.io/job-completion-index']"}}}}}});
  }
  spec["initContainers"].push_back(
      {{"name", "shepherd"},
       {"image", settings.shepherd_image},
       {"command", shepherd_command(shepherd_in_image, {"--copy", shepherd_in_image, copy})},
       {"resources", resources_of(recipe.shape)},
       {"terminationMessagePolicy", "FallbackToLogsOnError"},
       {"securityContext", part["securityContext"]},
       {"volumeMounts", Json::array({own_folder})}});
}

Json pod_template_of(const JobRecipe& recipe, const Json& labels, const KubernetesSettings& settings) {
  Json pod{{"metadata", settings.pod_template.value("metadata", Json::object())},
           {"spec", settings.pod_template.value("spec", Json::object())}};
  pod["metadata"].erase("name");
  pod["metadata"]["labels"].merge_patch(labels);
  // Neither the cluster's autoscaler nor Karpenter is to move a pod that could not be started again.
  pod["metadata"]["annotations"].merge_patch(
      {{"cluster-autoscaler.kubernetes.io/safe-to-evict", "false"}, {"karpenter.sh/do-not-disrupt", "true"}});
  Json& spec = pod["spec"];
  spec["restartPolicy"] = "Never";
  spec["serviceAccountName"] = ServiceAccount(recipe.account).name;
  spec["terminationGracePeriodSeconds"] =
      (recipe.has_ticket ? recipe.grace + time_to_report_an_end : Seconds{1}).count();
  spec["affinity"] = affinity_of(recipe, labels);
  spec["tolerations"].push_back({{"key", settings.taint}, {"operator", "Exists"}});
  if (recipe.has_ticket && !settings.priority_class.empty())
    spec["priorityClassName"] = settings.priority_class;
  if (recipe.pod_deadline) spec["activeDeadlineSeconds"] = recipe.pod_deadline->count();
  add_containers(spec, recipe, settings);
  return pod;
}

}  // namespace

// A pod that fails ends the Job, and is never replaced. The deadline and the time to live remove the Job even
// if the agent never comes back.
Json job_manifest(const JobRecipe& recipe, const KubernetesSettings& settings) {
  const Json labels{{agent_label, recipe.tag}, {part_label, recipe.part}, {role_label, recipe.role}};
  Json job{{"apiVersion", "batch/v1"},
           {"kind", "Job"},
           {"metadata", {{"name", recipe.name}, {"labels", labels}, {"annotations", recipe.annotations}}},
           {"spec",
            {{"completionMode", "Indexed"},
             {"completions", recipe.shape.pods},
             {"parallelism", recipe.shape.pods},
             {"backoffLimit", 0},
             {"suspend", recipe.is_suspended},
             {"ttlSecondsAfterFinished", seconds_kept_after_the_end},
             {"template", pod_template_of(recipe, labels, settings)}}}};
  if (recipe.deadline) job["spec"]["activeDeadlineSeconds"] = recipe.deadline->count();
  return job;
}

Json owned_by(const Json& job, Json object) {
  object["metadata"]["ownerReferences"].push_back({{"apiVersion", "batch/v1"},
                                                   {"kind", "Job"},
                                                   {"name", job.at("metadata").at("name")},
                                                   {"uid", job.at("metadata").at("uid")}});
  return object;
}

Json ticket_manifest(const Json& job, const std::string& ticket) {
  const Json& metadata = job.at("metadata");
  return owned_by(job, {{"apiVersion", "v1"},
                        {"kind", "Secret"},
                        {"metadata", {{"name", metadata.at("name")}, {"labels", metadata.at("labels")}}},
                        {"immutable", true},
                        {"stringData", {{"ticket", ticket}}}});
}

}  // namespace tutti::agent
