#include "tests/differential/lanes.hpp"

#include <fmt/core.h>

#include <stdexcept>
#include <vector>

#include "tests/differential/patience.hpp"

namespace tutti::test {
namespace {

void add_node(SlurmClusterOptions& cluster, int threads_per_core, const std::string& gpu_type) {
  const bool typed = !gpu_type.empty();
  cluster.each_node.push_back(fmt::format("ThreadsPerCore={} Gres=gpu{}:{},nvme:{}", threads_per_core,
                                          typed ? ':' + gpu_type : "", gpus_per_node, nvme_per_node));
  cluster.files["gres.conf"] += fmt::format(
      "NodeName={0}{1} Name=gpu{2} File={{folder}}/gpu[0-1]\n"
      "NodeName={0}{1} Name=nvme Count={3} Flags=CountOnly\n",
      cluster.name, ++cluster.nodes, typed ? " Type=" + gpu_type : "", nvme_per_node);
}

void add_lane(SlurmClusterOptions& cluster, const Lane& lane) {
  const int first = cluster.nodes + 1;
  for (const std::string& gpu_type : lane.gpu_types) add_node(cluster, lane.threads_per_core, gpu_type);
  cluster.lines += fmt::format("PartitionName={} Nodes={}[{}-{}] {}\n", lane.partition, cluster.name, first,
                               cluster.nodes, lane.settings);
}

}  // namespace

// A set spends most of its time waiting, so the commonest kinds of partition come more than once.
std::span<const Lane> all_lanes() {
  static const std::vector<Lane> lanes{{.partition = "shared1"},
                                       {.partition = "shared2"},
                                       {.partition = "shared3"},
                                       {.partition = "exclusive1", .settings = exclusive_partition},
                                       {.partition = "exclusive2", .settings = exclusive_partition},
                                       {.partition = "typed1", .gpu_types = {"v100", "a100", "a100"}},
                                       {.partition = "typed2", .gpu_types = {"a100", "v100", "a100"}},
                                       {.partition = "unthreaded", .threads_per_core = 1},
                                       {.partition = "defmem", .settings = "DefMemPerNode=3000"},
                                       {.partition = "maxmem", .settings = "MaxMemPerCPU=1000"}};
  return lanes;
}

const Lane& lane_of(int set) { return all_lanes()[set % all_lanes().size()]; }

SlurmClusterOptions cluster_of_lanes() {
  SlurmClusterOptions cluster{.nodes = 0,
                              .node = fmt::format("Sockets={} CoresPerSocket={} RealMemory={}",
                                                  sockets_per_node, cores_per_socket, megabytes_per_node),
                              .settings = {{"SelectTypeParameters", "CR_Core_Memory"},
                                           {"DefMemPerCPU", "500"},
                                           {"GresTypes", "gpu,nvme"},
                                           {"AllowSpecResourcesUsage", "YES"},  // or --core-spec is ignored
                                           {"MessageTimeout", "10"}}};
  // The nodes share a munged, which takes a credential that reaches two of them for a replay. Unless Slurm
  // was built with --enable-multiple-slurmd, that would break forwarded messages and steps on several nodes.
  cluster.settings.insert({{"CredType", "cred/none"}, {"TreeWidth", "1000"}});
  for (const Lane& lane : all_lanes()) add_lane(cluster, lane);
  return cluster;
}

// A node that is still reserved has the state `resv`.
void await_idle(const TestSlurmCluster& slurm, const Lane& lane) {
  std::string states;
  std::string jobs;
  const bool idle = comes_true(Seconds{30}, [&] {
    states = slurm.run({"sinfo", "-h", "-p", lane.partition, "-o%t"});
    jobs = slurm.run({"squeue", "-h", "-p", lane.partition});
    return states == "idle" && jobs.empty();
  });
  if (!idle) throw std::runtime_error(fmt::format("the lane did not become idle:\n{}\n{}", states, jobs));
}

}  // namespace tutti::test
