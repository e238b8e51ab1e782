// How a private Slurm cluster is configured.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tests/federation/host.hpp"

namespace tutti::test {

struct SlurmClusterOptions {
  std::string name = "east";  // its nodes are east1, east2...
  int nodes = 2;
  bool fast_scheduling = true;  // false for Slurm's own scheduling intervals
  bool accounting = false;      // a slurmdbd, whose associations and limits are enforced
  int absent_nodes = 0;         // further nodes, whose slurmds never start

  std::string node;       // settings of every node, such as "CoreSpecCount=1"
  std::string last_node;  // further settings of the last
  std::string partition;  // settings of `main`, such as "MaxTime=5"
  std::string lines;      // the end of slurm.conf

  // By default every daemon is on this host, at own_address().
  std::string controller_address;
  std::vector<std::pair<const Host*, std::string>> node_hosts;  // with their addresses

  std::vector<std::string> each_node;  // further settings of the first node, the second...

  std::map<std::string, std::string> settings;  // these replace the usual ones; "" leaves one to Slurm
  std::map<std::string, std::string> scripts;   // by a setting such as Epilog: bash, run beside slurm.conf
  std::map<std::string, std::string> files;     // beside slurm.conf, for whose folder "{folder}" stands
};

// Slurm's daemons listen on whatever the host's name resolves to.
std::string own_address();

// The year in the installed Slurm's version, such as 22.
int slurm_release(const std::filesystem::path& conf);

// Writes slurm.conf and all that belongs beside it.
void write_slurm_conf(const SlurmClusterOptions& options, const std::filesystem::path& folder);

}  // namespace tutti::test
