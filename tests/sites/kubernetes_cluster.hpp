// A real Kubernetes cluster, private to one test, whose kubelets run real pods. See kubernetes-node for what
// keeps them from this machine's settings.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "tests/federation/federation.hpp"
#include "tests/federation/host.hpp"

namespace tutti::test {

struct KubernetesOptions {
  int nodes = 2;
  bool is_set_aside = true;      // its nodes have Tutti's taint
  bool has_own_network = true;   // false if the current thread is in a private one already
  bool has_agent_image = false;  // or else Tutti's image has only the shepherd
};

// The nodes n0, n1... each offer 1 core, 1000 MB and 2 make-believe GPUs, and the last has the label `big`.
// They have Tutti's image, and localhost/busybox:1, which has no C library. The agent has the rights that the
// shipped manifests give it, in the namespaces alice, bob and admin.
//
// While this object exists, the current thread and what it starts are in the cluster's network.
class TestKubernetes {
 public:
  static constexpr const char* address = "10.96.0.1";  // at which pods reach the API server, and the test
  static constexpr const char* image = "localhost/busybox:1";

  // Why no cluster can be started on this host. Nothing if one can.
  static std::optional<std::string> skip_reason();

  explicit TestKubernetes(const KubernetesOptions& options = {});
  ~TestKubernetes();

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_.path(); }
  [[nodiscard]] std::string source() const {
    return "kubernetes:" + (folder() / "agent.kubeconfig").string();
  }

  // Maps a federation's users to their namespaces, and adds `table` to the [kubernetes] of that cluster's
  // file.
  static void configure(const TestFederation& federation, const std::string& cluster,
                        const std::string& table = "");

  // A further part for clock_job().
  static std::string clock_part(const std::string& cluster);

  // Runs kubectl as the cluster's administrator. Returns its output, trimmed, or throws.
  std::string kubectl(Words words, const std::string& input = "") const;
  void apply(const std::string& yaml) const { kubectl({"apply", "-f", "-"}, "---\n" + yaml); }
  // Starts a pod that sleeps in the namespace `default`, with these members in its spec, and waits until it
  // runs.
  void run_other(const std::string& name, const std::string& cpu, const std::string& spec) const;

  // The Jobs, pods and Secrets that have an agent's label.
  [[nodiscard]] std::string leftovers() const;
  // The agent's requests so far, each as a line of the audit log.
  [[nodiscard]] std::string requests() const;

  void await(const std::string& what, const std::function<bool()>& condition) const;
  // As if its power had failed.
  void switch_off(const std::string& node);
  // It forgets the history from which watches are resumed.
  void restart_api_server() const;

 private:
  void build_images(bool with_agent) const;
  void admit_agent() const;

  ScratchFolder folder_;
  std::optional<Host> network_;
  std::optional<Host::Visit> here_;
  std::optional<BackgroundProcess> server_;
  std::map<std::string, std::unique_ptr<BackgroundProcess>> nodes_;
};

}  // namespace tutti::test
