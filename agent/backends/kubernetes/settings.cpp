#include "agent/backends/kubernetes/settings.hpp"

#include <fmt/core.h>

#include <regex>

#include "agent/backends/kubernetes/kubernetes.hpp"
#include "core/formats/file.hpp"
#include "core/formats/json.hpp"
#include "core/formats/value_readers.hpp"
#include "core/formats/yaml.hpp"
#include "core/model/text.hpp"
#include "core/stream/sockets.hpp"

namespace tutti::agent {
namespace {

constexpr int usual_pod_port = 7472;
constexpr Seconds usual_pod_grace{30};

// Such a name is safe in a URL's path too.
bool is_kubernetes_name(std::string_view name) {
  constexpr std::size_t longest = 253;
  return !name.empty() && name.size() <= longest && name.front() != '.' &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") == std::string_view::npos;
}

std::string as_image(const Value& value) {
  const std::string image(trimmed(value.as_text()));
  if (image.empty() || !is_image_name(image)) value.fail(value.key + " is the name of a container image");
  return image;
}

// Kubernetes reads YAML 1.1, in which 0400 is octal and yes is true.
Json as_kubectl_reads(const Value& value) {
  Json json = value.is_map() ? Json::object() : Json::array();
  for (const Value& item : value.items) {
    if (item.key.find("\u00a0") != std::string::npos ||
        (item.is_scalar() && !item.quoted && item.text.find("\u00a0") != std::string::npos))
      item.fail("there is a no-break space here; type an ordinary one");
    (value.is_map() ? json[item.key] : json.emplace_back()) = as_kubectl_reads(item);
  }
  if (value.is_map() || value.is_list()) return json;
  static const std::regex octal("0o?([0-7]{1,10})");
  static const std::regex truth("y|yes|on|true|n|no|off|false", std::regex::icase);
  if (std::smatch digits; !value.quoted && value.text.size() <= 12) {
    if (std::regex_match(value.text, digits, octal)) return std::stoll(digits[1], nullptr, 8);
    if (std::regex_match(value.text, truth))
      return lower_case(value.text) == "y" || (lower_case(value.text) != "n" && value.as_bool());
  }
  return Json::parse(to_json(value));
}

Json read_pod_template(const Value& name) {
  const std::filesystem::path path = as_path(name);
  const Value pod =
      load_yaml(parsed(name, [&](std::string_view) { return read_file(path, mebibyte); }), path.string());
  allow_keys(pod, {"apiVersion", "kind", "metadata", "spec"});
  const Value& spec = pod.at("spec");
  for (const Value* map : {&spec, pod.find("metadata"), spec.find("nodeSelector")}) {
    if (map != nullptr) (void)map->as_map();
  }
  for (const char* list : {"containers", "initContainers", "tolerations", "volumes"}) {
    for (const Value& item : spec.find(list) != nullptr ? spec.at(list).as_list() : std::span<const Value>{})
      (void)item.as_map();
  }
  if (const Value* containers = spec.find("containers");
      containers != nullptr && containers->items.size() > 1)
    containers->fail("containers has one entry, to which the agent adds the part's image and command");
  for (const char* key : {"affinity", "nodeName", "priorityClassName", "activeDeadlineSeconds"}) {
    if (const Value* own = spec.find(key))
      own->fail(fmt::format("the agent sets {} itself; choose nodes with nodeSelector and tolerations", key));
  }
  if (const Value* inner = spec.find("template"))
    inner->fail("this file is a pod, not a Job; keep only what is under template");
  return as_kubectl_reads(pod);
}

void read_kubernetes_table(const Value& table, KubernetesSettings& settings) {
  allow_keys(table, {"shepherd-image", "image", "taint", "priority-class", "pod-template", "agent-address"});
  if (const Value* value = table.find("shepherd-image")) settings.shepherd_image = as_image(*value);
  if (const Value* value = table.find("image")) settings.default_image = as_image(*value);
  if (const Value* value = table.find("pod-template")) settings.pod_template = read_pod_template(*value);
  if (const Value* value = table.find("taint")) {
    settings.taint = trimmed(value->as_text());
    if (settings.taint.empty() || settings.taint.find_first_of("=: ") != std::string::npos)
      value->fail(R"(taint is a taint's key, with no value or effect, such as "tutti/dedicated")");
  }
  if (const Value* value = table.find("priority-class")) {
    settings.priority_class = trimmed(value->as_text());
    if (!is_kubernetes_name(settings.priority_class))
      value->fail("priority-class is the name of a PriorityClass");
  }
  if (const Value* value = table.find("agent-address")) {
    const stream::HostAndPort address = stream::parse_host_and_port(trimmed(value->as_text()));
    if (address.host.empty() || address.port <= 0 || address.port > 65535)
      value->fail(R"(agent-address is where pods reach this agent, as in "tutti-agent.tutti.svc:7472")");
    settings.agent_url = address.url();
  }
}

}  // namespace

ServiceAccount::ServiceAccount(const std::string& mapped)
    : in_namespace(mapped.substr(0, mapped.find(':'))),
      name(in_namespace == mapped ? "default" : mapped.substr(in_namespace.size() + 1)) {}

void read_kubernetes_settings(const Value& file, BackendConfig& config) {
  KubernetesSettings settings{.shepherd_image = "localhost/tutti:" TUTTI_VERSION};
  // Running pods must find the agent again after it has restarted, so its port never changes.
  stream::HostAndPort listen = stream::parse_host_and_port(config.node_listen);
  if (listen.port == 0) listen.port = usual_pod_port;
  config.node_listen = listen.url();
  settings.agent_url = listen.for_other_hosts().url();
  if (const Value* table = file.find("kubernetes")) read_kubernetes_table(*table, settings);

  LedgerSettings& ledger = config.ledger;
  if (file.find("holds") == nullptr) ledger.guarantee = Guarantee::estimated;
  settings.reserves = ledger.guarantee == Guarantee::reserved;
  if (!settings.priority_class.empty() && !config.start_early)
    config.start_early = kubernetes_overhead.early + usual_pod_grace;
  settings.start_early = config.start_early.value_or(kubernetes_overhead.early);
  ledger.runs_containers = true;
  ledger.has_default_image = !settings.default_image.empty();
  const Value* users = file.find("users");
  for (const Value& user : users != nullptr ? users->as_map() : std::span<const Value>{}) {
    if (const ServiceAccount account(user.as_text());
        !is_kubernetes_name(account.in_namespace) || !is_kubernetes_name(account.name)) {
      user.fail(fmt::format(
          R"(map {} to "NAMESPACE" or "NAMESPACE:SERVICE-ACCOUNT", in lower case; a setting goes above [users])",
          user.key));
    }
  }
  config.own_settings = std::move(settings);
}

}  // namespace tutti::agent
