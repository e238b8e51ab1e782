#include "tests/sites/kubernetes_cluster.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "core/formats/file.hpp"
#include "core/model/text.hpp"
#include "core/process/process_table.hpp"
#include "tests/sites/site_programs.hpp"

namespace tutti::test {
namespace {

constexpr const char* build_busybox =
    R"sh(mkdir -p busybox/bin busybox/tmp && cp "$(command -v busybox)" busybox/bin &&
for applet in $(busybox --list); do test -e "busybox/bin/$applet" || ln -s busybox "busybox/bin/$applet"; done &&
"$1/pack-image" busybox "$2" busybox.tar '{"Env": ["PATH=/bin"], "WorkingDir": "/tmp", "Cmd": ["sleep", "86400"]}')sh";

constexpr const char* agent_kubeconfig = R"(current-context: test
contexts: [{{name: test, context: {{cluster: test, user: agent}}}}]
clusters: [{{name: test, cluster: {{server: "https://{}", certificate-authority: server.crt}}}}]
users: [{{name: agent, user: {{token: {}}}}}]
)";

constexpr const char* sleeping_pod =
    R"({{apiVersion: v1, kind: Pod, metadata: {{name: {}, namespace: default}},
spec: {{{}, terminationGracePeriodSeconds: 1, tolerations: [{{key: tutti/dedicated, operator: Exists}}],
       containers: [{{name: sleep, image: "{}", resources: {{requests: {{cpu: "{}"}}}}}}]}}}})";

}  // namespace

std::optional<std::string> TestKubernetes::skip_reason() {
  if (auto missing = find_missing(
          {"kubelet", "kube-apiserver", "kubectl", "etcd", "containerd", "runc", "busybox", "openssl"}))
    return missing;
  if (!std::filesystem::exists("/usr/lib/cni/bridge")) return "containernetworking-plugins is not installed";
  if (!std::filesystem::exists("/sys/fs/cgroup/memory"))
    return "the tests' kubelets need control groups of version 1";
  return Host::skip_reason();
}

TestKubernetes::TestKubernetes(const KubernetesOptions& options) {
  if (options.has_own_network) here_.emplace(network_.emplace());
  run_checked({"ip", "address", "add", fmt::format("{}/32", address), "dev", "lo"});
  server_.emplace(in_namespaces_of_its_own({source_path("tests/sites/kubernetes-server"), folder()}),
                  test_environment(), folder() / "log");
  build_images(options.has_agent_image);
  for (int number = 0; number < options.nodes; ++number) {
    nodes_[fmt::format("n{}", number)] = std::make_unique<BackgroundProcess>(
        Words{"setpriv", "--pdeathsig", "TERM", source_path("tests/sites/kubernetes-node"), folder(),
              std::to_string(number), folder() / "busybox.tar", folder() / "tutti.tar"},
        test_environment(), folder() / "log");
  }
  await("the API server", [this] { return exists(folder() / "started"); });
  admit_agent();
  for (const auto& [name, node] : nodes_) {
    await("the node " + name, [&, &name = name] {
      constexpr const char* state =
          "jsonpath={.items[*].status.conditions[?(@.type=='Ready')].status}{.items[*].spec.taints}";
      return kubectl({"get", "nodes", "--field-selector=metadata.name=" + name, "-o", state}) == "True";
    });
    kubectl({"patch", "node", name, "--subresource=status", "-p",
             R"({"status": {"capacity": {"nvidia.com/gpu": "2"}, "allocatable": {"nvidia.com/gpu": "2"}}})"});
    if (options.is_set_aside) kubectl({"taint", "node", name, "tutti/dedicated:NoSchedule"});
  }
  kubectl({"label", "node", nodes_.rbegin()->first, "big=true"});
}

TestKubernetes::~TestKubernetes() {
  for (const auto& [name, node] : nodes_) node->signal(SIGTERM);
  server_->signal(SIGKILL);
  while (!nodes_.empty()) switch_off(std::string(nodes_.begin()->first));
}

// A node removes its control groups last, which may take longer than a BackgroundProcess waits.
void TestKubernetes::switch_off(const std::string& node) {
  nodes_.at(node)->signal(SIGTERM);
  nodes_.at(node)->wait(Seconds{60});
  nodes_.erase(node);
}

void TestKubernetes::build_images(bool with_agent) const {
  std::filesystem::create_directories(folder() / "tutti/bin");
  for (const char* program : {"tutti-shepherd", "tutti-agent"}) {
    if (with_agent || program == std::string_view("tutti-shepherd"))
      std::filesystem::create_symlink(program_path(program), folder() / "tutti/bin" / program);
  }
  const std::filesystem::path scripts = source_path("config/kubernetes");
  run_checked({scripts / "build-image", folder() / "tutti", folder() / "tutti.tar"});
  run_checked({"env", "-C", folder(), "sh", "-c", build_busybox, "sh", scripts, image});
}

void TestKubernetes::admit_agent() const {
  kubectl({"apply", "-f", source_path("config/kubernetes/rights.yaml")});
  for (const char* user : {"admin", "alice", "bob"}) {
    kubectl({"create", "namespace", user});
    kubectl({"apply", "--namespace", user, "-f", source_path("config/kubernetes/user-namespace.yaml")});
  }
  await("the service accounts",
        [this] { return !kubectl({"get", "serviceaccounts", "-n", "bob", "-o", "name"}).empty(); });
  create_file(folder() / "agent.kubeconfig",
              fmt::format(agent_kubeconfig, address,
                          kubectl({"create", "token", "tutti-agent", "-n", "tutti", "--duration=24h"})),
              0600);
}

void TestKubernetes::configure(const TestFederation& federation, const std::string& cluster,
                               const std::string& table) {
  const std::string file = "agents/" + cluster + ".toml";
  for (const char* user : {"admin", "alice", "bob"})
    federation.replace(file, fmt::format("{} = \"root\"", user), fmt::format("{0} = \"{0}\"", user));
  federation.replace(file, "# node-listen = \"login1:7472\"", fmt::format("node-listen = \"{}\"", address));
  federation.append(file, fmt::format("[kubernetes]\n{}", table));
}

// BusyBox's date has no fractions of a second.
std::string TestKubernetes::clock_part(const std::string& cluster) {
  return fmt::format(
      "  - {{name: {0}, cluster: {0}, nodes: 1, image: {1},\n"
      "     command: [/tutti/bin/ld.so, --library-path, /tutti/bin, /tutti/bin/tutti-shepherd, --clock]}}\n",
      cluster, image);
}

std::string TestKubernetes::kubectl(Words words, const std::string& input) const {
  words.insert(words.begin(),
               {"kubectl", "--kubeconfig", folder() / "admin.kubeconfig", "--cache-dir", folder() / "cache"});
  return run_checked(words, {}, input);
}

void TestKubernetes::run_other(const std::string& name, const std::string& cpu,
                               const std::string& spec) const {
  apply(fmt::format(sleeping_pod, name, spec, image, cpu));
  kubectl({"wait", "--for=condition=Ready", "--timeout=60s", "pod/" + name});
}

std::string TestKubernetes::leftovers() const {
  return kubectl({"get", "jobs,pods,secrets", "--all-namespaces", "-l", "tutti/agent", "-o", "name"});
}

std::string TestKubernetes::requests() const { return read_file(folder() / "audit.log", 256 * mebibyte); }

void TestKubernetes::await(const std::string& what, const std::function<bool()>& condition) const {
  await_site(what, folder() / "log", condition);
}

void TestKubernetes::restart_api_server() const {
  const std::vector<ProcessEntry> table = list_processes();
  for (const pid_t pid : descendants_of(std::array{server_->pid()}, table)) {
    if (std::ranges::find(table, pid, &ProcessEntry::pid)->name == "kube-apiserver") ::kill(pid, SIGKILL);
  }
  await("the API server", [this] {
    return execute({"kubectl", "--kubeconfig", folder() / "admin.kubeconfig", "get", "--raw", "/readyz"})
               .exit_code == 0;
  });
}

}  // namespace tutti::test
