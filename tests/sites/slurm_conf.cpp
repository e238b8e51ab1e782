#include "tests/sites/slurm_conf.hpp"

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>

#include "core/model/text.hpp"
#include "tests/federation/federation.hpp"

namespace tutti::test {
namespace {

namespace fs = std::filesystem;
using SlurmSettings = std::map<std::string, std::string>;

std::string output_of(const Words& command) { return std::string(trimmed(execute(command).output)); }

std::string own_host() { return output_of({"hostname", "-s"}); }

SlurmSettings usual_settings(const SlurmClusterOptions& options, const fs::path& folder) {
  const std::string user = ::getpwuid(::geteuid())->pw_name;
  return {
      {"ClusterName", options.name},
      {"SlurmctldHost", fmt::format("{}({})", own_host(),
                                    options.node_hosts.empty() ? own_address() : options.controller_address)},
      {"SlurmctldPort", std::to_string(free_loopback_port())},
      {"CommunicationParameters", options.node_hosts.empty() ? "NoInAddrAny,NoCtldInAddrAny" : ""},
      {"SlurmUser", user},
      {"SlurmdUser", user},
      {"AuthInfo", "socket=" + (folder / "munge").string()},
      {"StateSaveLocation", folder / "state"},
      {"SlurmctldPidFile", folder / "controller.pid"},
      {"SlurmdPidFile", folder / "%n.pid"},
      {"SlurmdSpoolDir", folder / "%n"},
      {"SlurmdParameters", "config_overrides"},
      {"ProctrackType", "proctrack/linuxproc"},
      {"MailProg", "/bin/true"},
      {"KillWait", "2"},
      {"MessageTimeout", "5"},
      {"ReturnToService", "2"},
      {"SelectType", "select/cons_tres"},
      {"SelectTypeParameters", "CR_Core"},
      {"GresTypes", "gpu"},
      {"SchedulerParameters",
       options.fast_scheduling ? "sched_interval=1,bf_interval=1,batch_sched_delay=0" : ""}};
}

std::string setting_lines(const SlurmClusterOptions& options, const fs::path& folder) {
  SlurmSettings settings = options.settings;
  for (const auto& [name, script] : options.scripts) settings[name] = folder / name;
  settings.merge(usual_settings(options, folder));
  std::string text;
  for (const auto& [name, value] : settings) {
    if (!value.empty()) text += fmt::format("{}={}\n", name, value);
  }
  return text;
}

// The absent nodes' addresses are on loopback too, where a real node's port leads nowhere.
std::string absent_node_lines(int count, int port) {
  constexpr int subnet = 250;
  std::string text;
  for (int before = 0; before < count; before += subnet) {
    const int size = std::min(subnet, count - before);
    text += fmt::format("NodeName=absent[{}-{}] NodeAddr=127.1.{}.[1-{}] Port={}\n", before + 1,
                        before + size, before / subnet, size, port);
  }
  return text;
}

std::string own_settings(const SlurmClusterOptions& options, int node) {
  const std::string own = node <= std::ssize(options.each_node) ? ' ' + options.each_node.at(node - 1) : "";
  return node == options.nodes ? own + " Features=big " + options.last_node : own;
}

// NodeHostname is not set, since a Slurm that was built for one slurmd a host drops nodes that share one.
std::string node_lines(const SlurmClusterOptions& options) {
  std::string text =
      "NodeName=DEFAULT Sockets=1 CoresPerSocket=4 ThreadsPerCore=1 RealMemory=1000 Gres=gpu:2\n";
  if (!options.node.empty()) text += "NodeName=DEFAULT " + options.node + '\n';
  const std::string address = own_address();
  int port = 0;
  for (int node = 1; node <= options.nodes; ++node) {
    port = free_loopback_port();
    text += fmt::format("NodeName={}{} NodeAddr={} Port={}{}\n", options.name, node,
                        options.node_hosts.empty() ? address : options.node_hosts.at(node - 1).second, port,
                        own_settings(options, node));
  }
  return text + absent_node_lines(options.absent_nodes, port);
}

std::string partition_lines(const SlurmClusterOptions& options) {
  return fmt::format(
      "PartitionName=main Nodes=ALL Default=YES {}\nPartitionName=short Nodes=ALL MaxTime=10\n",
      options.partition);
}

void write_files(const SlurmClusterOptions& options, const fs::path& folder) {
  SlurmSettings files = options.files;
  files.emplace("gres.conf", "Name=gpu File={folder}/gpu[0-1]\n");
  // Slurm sets CUDA_VISIBLE_DEVICES only for GPUs whose files are devices.
  fs::create_symlink("/dev/null", folder / "gpu0");
  fs::create_symlink("/dev/zero", folder / "gpu1");
  // Newer releases would otherwise ask systemd for a scope.
  if (slurm_release(folder / "slurm.conf") >= 24) files.emplace("cgroup.conf", "CgroupPlugin=disabled\n");
  for (const auto& [name, text] : files)
    create_file(folder / name, fmt::format(fmt::runtime(text), fmt::arg("folder", folder.string())), 0644);
  for (const auto& [name, script] : options.scripts) {
    create_file(folder / name,
                fmt::format("#!/bin/bash\nPATH=/usr/bin:/bin\ncd '{}'\n{}\n", folder.string(), script), 0755);
  }
}

}  // namespace

std::string own_address() {
  const std::string found = output_of({"getent", "ahostsv4", output_of({"hostname"})});
  return found.substr(0, found.find(' '));
}

int slurm_release(const fs::path& conf) {
  const std::string version = execute({"sinfo", "--version"}, {{"SLURM_CONF", conf}}).output;
  return std::stoi(version.substr(version.find(' ')));
}

void write_slurm_conf(const SlurmClusterOptions& options, const fs::path& folder) {
  create_file(
      folder / "slurm.conf",
      setting_lines(options, folder) + node_lines(options) + partition_lines(options) + options.lines + '\n',
      0644);
  write_files(options, folder);
}

}  // namespace tutti::test
