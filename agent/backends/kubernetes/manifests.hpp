// Writes the objects that the agent creates.
//
// A pod's first container copies the shepherd from Tutti's image into a volume, with the C library and the
// loader that it needs. So the part's own image needs nothing in it.
#pragma once

#include <string>
#include <vector>

#include "agent/backends/kubernetes/pod_shape.hpp"

namespace tutti::agent {

struct JobRecipe {
  std::string name;
  std::string tag;
  std::string part;  // its label
  std::string role = "part";
  std::string account;
  std::string image;
  std::vector<std::string> shepherd_arguments;
  bool has_ticket = false;  // in the Secret that has the Job's name
  PodShape shape;           // with no resources for pods that need none
  Seconds grace{0};
  std::optional<Seconds> deadline;      // from when it is no longer suspended
  std::optional<Seconds> pod_deadline;  // from when each pod starts; this one can never be raised
  bool is_suspended = false;
  Variables annotations;
};

// The folder in each pod that is the shepherd's own.
inline constexpr const char* pod_folder = "/tutti";

Json job_manifest(const JobRecipe& recipe, const KubernetesSettings& settings);

// Makes Kubernetes delete the object with that Job, which is as the server has returned it.
Json owned_by(const Json& job, Json object);

// The Secret for that Job.
Json ticket_manifest(const Json& job, const std::string& ticket);

}  // namespace tutti::agent
