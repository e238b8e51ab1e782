#include "tests/sites/slurm_cluster.hpp"

#include <fmt/format.h>

#include <csignal>
#include <thread>

#include "core/formats/file.hpp"
#include "core/process/process_table.hpp"
#include "tests/sites/slurm_steps.hpp"

namespace tutti::test {
namespace {

void kill_with_descendants(const std::vector<pid_t>& roots) {
  for (const pid_t pid : roots) ::kill(pid, SIGSTOP);
  for (const pid_t pid : descendants_of(roots, list_processes())) ::kill(pid, SIGKILL);
  for (const pid_t pid : roots) ::kill(pid, SIGKILL);
}

void kill_daemon(BackgroundProcess& daemon) {
  if (!daemon.wait(Millis{0})) kill_with_descendants({daemon.pid()});
}

}  // namespace

std::optional<std::string> TestSlurmCluster::skip_reason() {
  if (auto missing = find_missing({"munged", "slurmctld", "slurmd", "sbatch"})) return missing;
  if (!own_address().starts_with("127.")) return "this host's name does not resolve to a loopback address";
  return {};
}

TestSlurmCluster::TestSlurmCluster(SlurmClusterOptions options) : options_(std::move(options)) {
  if (options_.accounting) options_.settings.merge(accounting_.emplace(folder_).settings());
  write_slurm_conf(options_, folder_.path());
  if (accounting_) accounting_->start(options_.name);
  std::filesystem::create_directory(folder_.file("state"));
  start_controller();
  start_nodes();
}

// Steps outlive slurmd, and one that cannot report to the controller tries for ever.
TestSlurmCluster::~TestSlurmCluster() {
  kill_daemon(*controller_);
  for (const auto& [name, node] : nodes_) kill_daemon(*node);
  kill_steps();
  std::this_thread::sleep_for(Millis{200});  // for one that was being launched
  kill_steps();
}

void TestSlurmCluster::kill_steps() const {
  for (int node = 1; node <= options_.nodes; ++node)
    kill_with_descendants(step_daemons(folder_.file(options_.name + std::to_string(node))));
}

void TestSlurmCluster::start_controller() {
  controller_ = folder_.start({"slurmctld", "-D", "-c", "-i"}, {{"TZ", "Asia/Kathmandu"}});
  await("the controller",
        [&] { return folder_.attempt({"scontrol", "ping"}).output.find("is UP") != std::string::npos; });
}

void TestSlurmCluster::start_nodes() {
  for (int node = 1; node <= options_.nodes; ++node) {
    const std::string name = options_.name + std::to_string(node);
    std::filesystem::create_directory(folder_.file(name));
    std::optional<Host::Visit> there;
    if (!options_.node_hosts.empty()) there.emplace(*options_.node_hosts.at(node - 1).first);
    nodes_[name] = folder_.start({"slurmd", "-D", "-N", name});
  }
  const std::string all = fmt::format("--nodes={}[1-{}]", options_.name, options_.nodes);
  await("the nodes", [&] {
    return folder_.attempt({"sinfo", "-h", "-p", "main", all, "-o", "%t %D"}).output ==
           fmt::format("idle {}\n", options_.nodes);
  });
}

void TestSlurmCluster::replace_controller() {
  kill_daemon(*controller_);
  controller_.reset();
  start_controller();
}

std::string TestSlurmCluster::read(const std::string& name) const {
  return exists(folder_.path() / name) ? read_file(folder_.file(name), 256 * mebibyte) : "";
}

std::string TestSlurmCluster::reservations() const {
  const std::string listed = run({"scontrol", "-o", "show", "reservation"});
  return listed.starts_with("ReservationName=") ? listed : "";
}

bool TestSlurmCluster::is_empty() const { return reservations().empty() && run({"squeue", "-h"}).empty(); }

}  // namespace tutti::test
