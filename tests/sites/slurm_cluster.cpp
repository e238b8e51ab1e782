#include "tests/sites/slurm_cluster.hpp"

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <thread>

#include "core/formats/file.hpp"
#include "core/model/text.hpp"

namespace tutti::test {
namespace {

std::string output_of(const Words& command) { return std::string(trimmed(execute(command).output)); }

// Slurm's daemons listen on whatever the host's name resolves to.
std::string own_address() {
  const std::string found = output_of({"getent", "ahostsv4", output_of({"hostname"})});
  return found.substr(0, found.find(' '));
}

}  // namespace

std::optional<std::string> SlurmCluster::obstacle() {
  for (const std::string program : {"munged", "slurmctld", "slurmd", "sbatch"}) {
    if (execute({"sh", "-c", "command -v " + program}).exit_code != 0) return program + " is not installed";
  }
  if (!own_address().starts_with("127.")) return "this host's name does not resolve to a loopback address";
  return {};
}

SlurmCluster::SlurmCluster(SlurmShape shape) : shape_(std::move(shape)) {
  const std::filesystem::path& folder = folder_.path();
  std::filesystem::permissions(folder, static_cast<std::filesystem::perms>(0755));
  std::filesystem::create_directory(folder / "state");
  write_conf();
  std::random_device random;
  std::string key;
  while (key.size() < 128) key += std::to_string(random());
  create_file(folder / "munge.key", key, 0600);

  const auto in_folder = [&](const char* option, const char* name) {
    return option + (folder / name).string();
  };
  munge_.emplace(Words{"munged", "--foreground", "--force", "--origin=127.0.0.1",
                       in_folder("--socket=", "munge"), in_folder("--key-file=", "munge.key"),
                       in_folder("--pid-file=", "munge.pid"), in_folder("--seed-file=", "munge.seed")},
                 test_environment(), folder / "log");
  await("munged", [&] { return exists(folder / "munge"); });
  start_controller();
  for (int node = 1; node <= shape_.nodes; ++node) {
    const std::string name = shape_.name + std::to_string(node);
    std::filesystem::create_directory(folder / name);
    nodes_.emplace_back(Words{"env", "SLURM_CONF=" + conf(), "slurmd", "-D", "-N", name}, test_environment(),
                        folder / "log");
  }
  await("the nodes", [&] {
    return run({"sinfo", "-h", "-p", "main", "-o", "%t %D"}) == fmt::format("idle {}", shape_.nodes);
  });
}

// Jobs outlive slurmd, so Slurm has to end them first.
SlurmCluster::~SlurmCluster() {
  controller_->signal(SIGCONT);
  try {
    run({"scancel", "--partition=main"});
    run({"scancel", "--partition=short"});
    await("its jobs to end", [&] { return run({"squeue", "-h"}).empty(); });
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
  }
  controller_->signal(SIGKILL);
  for (const Background& node : nodes_) node.signal(SIGKILL);
}

void SlurmCluster::write_conf() const {
  const std::string host = output_of({"hostname", "-s"});
  const std::string address = own_address();
  std::string text =
      fmt::format(R"(ClusterName={name}
SlurmctldHost={host}({address})
SlurmctldPort={port}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
SlurmdSpoolDir={folder}/%n
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
KillWait=2
MessageTimeout=5
ReturnToService=2
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
GresTypes=gpu
NodeName=DEFAULT Sockets=1 CoresPerSocket=4 ThreadsPerCore=1 RealMemory=1000 Gres=gpu:2
)",
                  fmt::arg("name", shape_.name), fmt::arg("host", host), fmt::arg("address", address),
                  fmt::arg("port", free_loopback_port()), fmt::arg("user", ::getpwuid(::geteuid())->pw_name),
                  fmt::arg("folder", folder_.path().string()));
  for (int node = 1; node <= shape_.nodes; ++node) {
    text += fmt::format("NodeName={}{} NodeHostname={} NodeAddr={} Port={}{}\n", shape_.name, node, host,
                        address, free_loopback_port(), node == shape_.nodes ? " Features=big" : "");
  }
  text += "PartitionName=main Nodes=ALL Default=YES\nPartitionName=short Nodes=ALL MaxTime=10\n";
  if (shape_.brisk) text += "SchedulerParameters=sched_interval=1,bf_interval=1,batch_sched_delay=0\n";
  create_file(conf(), text, 0644);
  for (const char* gpu : {"gpu0", "gpu1"}) create_file(folder_.path() / gpu, "", 0644);
  create_file(folder_.path() / "gres.conf",
              fmt::format("Name=gpu File={}/gpu[0-1]\n", folder_.path().string()), 0644);
}

void SlurmCluster::start_controller() {
  controller_.emplace(
      Words{"env", "TZ=Asia/Kathmandu", "SLURM_CONF=" + conf(), "slurmctld", "-D", "-c", "-i"},
      test_environment(), folder_.path() / "log");
  await("the controller", [&] {
    return execute({"scontrol", "ping"}, {{"SLURM_CONF", conf()}}).output.find("is UP") != std::string::npos;
  });
}

void SlurmCluster::replace_controller() {
  controller_->signal(SIGKILL);
  start_controller();
}

std::string SlurmCluster::run(const Words& command) const {
  const Finished finished =
      execute(command, {{"SLURM_CONF", conf()}, {"SLURM_TIME_FORMAT", "%s"}}, folder_.path());
  if (finished.exit_code != 0)
    throw std::runtime_error(fmt::format("{}: {}", fmt::join(command, " "), finished.errors));
  return std::string(trimmed(finished.output));
}

std::string SlurmCluster::reservations() const {
  const std::string listed = run({"scontrol", "-o", "show", "reservation"});
  return listed.starts_with("ReservationName=") ? listed : "";
}

bool SlurmCluster::is_empty() const { return reservations().empty() && run({"squeue", "-h"}).empty(); }

void SlurmCluster::await(const std::string& what, const std::function<bool()>& condition) const {
  for (int tries = 0; !condition(); ++tries) {
    if (tries == 400) {
      throw std::runtime_error(fmt::format("Slurm: gave up waiting for {}\n{}", what,
                                           read_file(folder_.path() / "log", 16 * mebibyte)));
    }
    std::this_thread::sleep_for(Millis{100});
  }
}

}  // namespace tutti::test
