// Finds the API server and the agent's credentials, in a kubeconfig or in a pod's service account.
#pragma once

#include <string>
#include <vector>

#include "core/model/launch.hpp"

namespace tutti::agent {

// Certificates and the key are the text of PEM files. Whatever is not used is empty.
struct ApiCredentials {
  std::string token;
  std::string certificate;
  std::string key;
};

struct ApiEndpoint {
  std::string server;  // a URL
  std::string authority;
  bool verifies_server = true;
  std::string server_name;  // that its certificate has, if that is not the URL's host
  std::string proxy;
  ApiCredentials credentials;
  std::vector<std::string> plugin;  // a command that prints credentials, as clouds' kubeconfigs have
  Variables plugin_env;
};

// With no path, this is the pod's service account if the agent runs in one, and otherwise the kubeconfig that
// kubectl would read first. Throws InputError.
ApiEndpoint read_api_endpoint(const std::string& kubeconfig);

}  // namespace tutti::agent
