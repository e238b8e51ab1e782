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

std::optional<std::string> SlurmCluster::obstacle() {
  if (auto missing = find_missing({"munged", "slurmctld", "slurmd", "sbatch"})) return missing;
  if (!own_address().starts_with("127.")) return "this host's name does not resolve to a loopback address";
  return {};
}

SlurmCluster::SlurmCluster(SlurmShape shape) : shape_(std::move(shape)) {
  if (shape_.accounting) shape_.settings.merge(accounting_.emplace(folder_).settings());
  write_slurm_conf(shape_, folder_.path());
  if (accounting_) accounting_->start(shape_.name);
  std::filesystem::create_directory(folder_.file("state"));
  start_controller();
  start_nodes();
}

// Steps outlive slurmd, and one that cannot report to the controller tries for ever.
SlurmCluster::~SlurmCluster() {
  kill_daemon(*controller_);
  for (const auto& [name, node] : nodes_) kill_daemon(*node);
  kill_steps();
  std::this_thread::sleep_for(Millis{200});  // for one that was being launched
  kill_steps();
}

void SlurmCluster::kill_steps() const {
  for (int node = 1; node <= shape_.nodes; ++node)
    kill_with_descendants(step_daemons(folder_.file(shape_.name + std::to_string(node))));
}

void SlurmCluster::start_controller() {
  controller_ = folder_.start({"slurmctld", "-D", "-c", "-i"}, {{"TZ", "Asia/Kathmandu"}});
  await("the controller",
        [&] { return folder_.attempt({"scontrol", "ping"}).output.find("is UP") != std::string::npos; });
}

void SlurmCluster::start_nodes() {
  for (int node = 1; node <= shape_.nodes; ++node) {
    const std::string name = shape_.name + std::to_string(node);
    std::filesystem::create_directory(folder_.file(name));
    nodes_[name] = folder_.start({"slurmd", "-D", "-N", name});
  }
  const std::string all = fmt::format("--nodes={}[1-{}]", shape_.name, shape_.nodes);
  await("the nodes", [&] {
    return folder_.attempt({"sinfo", "-h", "-p", "main", all, "-o", "%t %D"}).output ==
           fmt::format("idle {}\n", shape_.nodes);
  });
}

void SlurmCluster::replace_controller() {
  kill_daemon(*controller_);
  controller_.reset();
  start_controller();
}

std::string SlurmCluster::read(const std::string& name) const {
  return exists(folder_.path() / name) ? read_file(folder_.file(name), 256 * mebibyte) : "";
}

std::string SlurmCluster::reservations() const {
  const std::string listed = run({"scontrol", "-o", "show", "reservation"});
  return listed.starts_with("ReservationName=") ? listed : "";
}

bool SlurmCluster::is_empty() const { return reservations().empty() && run({"squeue", "-h"}).empty(); }

}  // namespace tutti::test
