// The table `kubernetes` in an agent's file, and what its users are mapped to.
#pragma once

#include <string>

#include "agent/backends/backend_descriptor.hpp"
#include "agent/backends/batch/json.hpp"

namespace tutti::agent {

struct KubernetesSettings {
  bool reserves = false;  // or else it uses placeholders
  std::string shepherd_image;
  std::string default_image;
  std::string taint = "tutti/dedicated";  // the key that sets nodes aside for Tutti
  std::string priority_class;
  Json pod_template = Json::object();  // a pod's `metadata` and `spec`
  std::string agent_url;               // as pods dial it
  Seconds start_early{0};
};

// A user is mapped to "NAMESPACE:SERVICE-ACCOUNT", or to a namespace and so to its default service account.
struct ServiceAccount {
  explicit ServiceAccount(const std::string& mapped);

  std::string in_namespace;
  std::string name;
};

// As BackendDescriptor::read_settings.
void read_kubernetes_settings(const Value& file, BackendConfig& config);

}  // namespace tutti::agent
