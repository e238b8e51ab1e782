#include "agent/backends/kubernetes/kubeconfig.hpp"

#include <fmt/core.h>

#include "agent/backends/batch/json.hpp"
#include "core/formats/file.hpp"
#include "core/formats/value_readers.hpp"
#include "core/formats/yaml.hpp"
#include "core/model/text.hpp"
#include "core/net/base64.hpp"
#include "core/process/account.hpp"
#include "core/stream/sockets.hpp"

namespace tutti::agent {
namespace {

constexpr const char* service_account_folder = "/var/run/secrets/kubernetes.io/serviceaccount/";

std::string setting_of(const Value& map, std::string_view key) {
  return map.find(key) != nullptr ? map.at(key).as_text() : "";
}

// The `kind` with that name, such as the "cluster" in an entry of `clusters`.
const Value& named_entry(const Value& file, const std::string& kind, const Value& name) {
  for (const Value& entry : file.at(kind + 's').as_list()) {
    if (entry.at("name").as_text() == name.as_text()) return entry.at(kind);
  }
  name.fail(fmt::format("there is no {} {} in this kubeconfig", kind, excerpt(name.text)));
}

std::string file_named_by(const Value& name) {
  return parsed(name, [&](std::string_view) { return read_file(as_path(name), mebibyte); });
}

// A PEM file is given either by its name under `key`, or in base64 under "KEY-data".
std::string pem_of(const Value& map, const std::string& key) {
  if (const Value* data = map.find(key + "-data")) {
    return parsed(*data, [](std::string text) {
      std::erase_if(text, [](unsigned char letter) { return std::isspace(letter) != 0; });
      return net::from_base64(text);
    });
  }
  return setting_of(map, key).empty() ? "" : file_named_by(map.at(key));
}

void read_plugin(const Value& exec, ApiEndpoint& endpoint) {
  const Value& command = exec.at("command");
  endpoint.plugin = {command.as_text().find('/') == std::string::npos ? command.text
                                                                      : as_path(command).string()};
  if (const Value* args = exec.find("args"))
    std::ranges::copy(args->as_texts(), std::back_inserter(endpoint.plugin));
  const Value* env = exec.find("env");
  for (const Value& variable : env != nullptr ? env->as_list() : std::span<const Value>{})
    endpoint.plugin_env[variable.at("name").as_text()] = setting_of(variable, "value");
  endpoint.plugin_env["KUBERNETES_EXEC_INFO"] = json_text({{"apiVersion", exec.at("apiVersion").as_text()},
                                                           {"kind", "ExecCredential"},
                                                           {"spec", {{"interactive", false}}}});
}

ApiEndpoint read_kubeconfig(const std::filesystem::path& path) {
  const Value file = load_yaml(read_file(path, 16 * mebibyte), path.string());
  if (setting_of(file, "current-context").empty())
    file.fail("this kubeconfig has no current-context; choose one with `kubectl config use-context`");
  const Value& context = named_entry(file, "context", file.at("current-context"));
  const Value& cluster = named_entry(file, "cluster", context.at("cluster"));
  const Value& user = named_entry(file, "user", context.at("user"));
  if (const Value* provider = user.find("auth-provider"))
    provider->fail("auth-provider is not supported; give a token, a certificate or an exec plugin");
  if (const Value* other = user.find("as"))
    other->fail("impersonation is not supported; give that user's own credentials");
  if (const Value& server = cluster.at("server");
      !server.as_text().starts_with("https://") && !server.text.starts_with("http://"))
    server.fail("server is a URL, such as https://api.example.org:6443");

  const Value* skips = cluster.find("insecure-skip-tls-verify");
  ApiEndpoint endpoint{.server = cluster.at("server").as_text(),
                       .authority = pem_of(cluster, "certificate-authority"),
                       .verifies_server = skips == nullptr || !skips->as_bool(),
                       .server_name = setting_of(cluster, "tls-server-name"),
                       .proxy = setting_of(cluster, "proxy-url"),
                       .credentials = {setting_of(user, "token"), pem_of(user, "client-certificate"),
                                       pem_of(user, "client-key")}};
  if (const Value* token_file = user.find("tokenFile"))
    endpoint.credentials.token = file_named_by(*token_file);
  if (const Value* exec = user.find("exec")) read_plugin(*exec, endpoint);
  if (endpoint.server.ends_with('/')) endpoint.server.pop_back();
  return endpoint;
}

}  // namespace

ApiEndpoint read_api_endpoint(const std::string& kubeconfig) {
  if (!kubeconfig.empty()) return read_kubeconfig(kubeconfig);
  Variables env = own_environment();
  if (const std::string& host = env["KUBERNETES_SERVICE_HOST"]; !host.empty()) {
    const std::string folder = service_account_folder;
    const int port = static_cast<int>(parse_digits(env["KUBERNETES_SERVICE_PORT"]).value_or(443));
    return {.server = "https://" + stream::HostAndPort{host, port}.text(),
            .authority = read_file(folder + "ca.crt", mebibyte),
            .credentials = {read_file(folder + "token", mebibyte)}};
  }
  const std::string& listed = env["KUBECONFIG"];
  return read_kubeconfig(listed.empty() ? env["HOME"] + "/.kube/config" : listed.substr(0, listed.find(':')));
}

}  // namespace tutti::agent
