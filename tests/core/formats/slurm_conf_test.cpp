#include "core/formats/slurm_conf.hpp"

#include <gmock/gmock.h>

#include <map>

#include "tests/support/input_error.hpp"

namespace tutti {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

ClusterSpec read_conf(std::string_view text, const std::map<std::string, std::string>& files = {}) {
  return read_slurm_conf(text, "etc/slurm.conf", [&](const std::filesystem::path& path) {
    if (!files.contains(path)) throw InputError(path.string() + ": no such file");
    return files.at(path);
  });
}

NodeSpec node_with(const std::string& settings) { return read_conf("NodeName=n " + settings).nodes.at(0); }

TEST(SlurmConf, CoresArePhysical) {
  EXPECT_EQ(node_with("").cores, "0");
  EXPECT_EQ(node_with("CPUs=24").cores, "0-23");
  EXPECT_EQ(node_with("Procs=24 ThreadsPerCore=2").cores, "0-11");
  EXPECT_EQ(node_with("CPUs=72 Sockets=2 CoresPerSocket=18 ThreadsPerCore=2").cores, "0-35");
  EXPECT_EQ(node_with("CPUs=36 Sockets=2 CoresPerSocket=18 ThreadsPerCore=2").cores, "0-35");
  EXPECT_EQ(node_with("Boards=2 SocketsPerBoard=2 CoresPerSocket=4").cores, "0-15");
  EXPECT_EQ(node_with("CPUs=32 CoresPerSocket=8 ThreadsPerCore=2").sockets, 2);
}

TEST(SlurmConf, GpusAreSummedOverTheirTypes) {
  EXPECT_EQ(node_with("Gres=gpu").gpus, "0");
  EXPECT_EQ(node_with("Gres=gpu:a100:4(S:0,1),mps:400,gpu:t4,gpu:2").gpus, "0-6");
  EXPECT_EQ(node_with("Gres=gpumem:80G").gpus, "");
}

TEST(SlurmConf, DefaultsAccumulate) {
  const auto cluster = read_conf(
      "NodeName=DEFAULT Sockets=2 CoresPerSocket=4 Feature=old\n"
      "NodeName=DEFAULT RealMemory=1000\n"
      "NodeName=a\n"
      "NodeName=b SocketsPerBoard=1 Features=ib,new\n");
  EXPECT_THAT(cluster.nodes, ElementsAre(NodeSpec{"a", 0, 2, "0-7", "", 1000, {"old"}},
                                         NodeSpec{"b", 1, 1, "0-3", "", 1000, {"ib", "new"}}));
}

TEST(SlurmConf, IsTheSameHoweverItIsTyped) {
  const auto clean = read_conf("NodeName=r[0-1]n[0-1] CPUs=4 Features=ib\n");
  EXPECT_EQ(clean.nodes.size(), 4);
  for (const auto* typed :
       {"nodename=r[0-1]n[0-1] cpus=4 FEATURES=ib",
        "  NodeName = r[0-1]n[0-1]\tCPUs= 4 Features=\"ib\" # rack\r\n",
        "NodeName=r[0-1]n[0-1] \\ # more\r\n  CPUs=4 \\\r\n Gres= Features=ib\r\n",
        "Prolog=/bin/a b \"\r#NodeName=old\rNodeName=r[0-1]n[0-1] CPUs=4 Features=ib Reason=\"a b=c\""}) {
    EXPECT_EQ(read_conf(typed), clean) << typed;
  }
}

TEST(SlurmConf, PartitionsHaveNodesAndLimits) {
  const auto cluster = read_conf(
      "PartitionName=DEFAULT MaxTime=1-00:00:00\n"
      "PartitionName=all Nodes=ALL MaxTime=UNLIMITED MaxNodes=UNLIMITED\n"
      "PartitionName=debug Nodes=n[0-1],retired MaxTime=30 MaxNodes=1\n"
      "PartitionName=fast Nodes=n0,fabric\n"
      "NodeSet=fabric Feature=ib\n"
      "NodeName=n[0-1]\n"
      "NodeName=n[2-3] Features=ib\n");
  EXPECT_THAT(cluster.partitions,
              ElementsAre(PartitionSpec{"all", "0-3"}, PartitionSpec{"debug", "0-1", Seconds{1800}, 1},
                          PartitionSpec{"fast", "0,2-3", Seconds{86'400}}));
}

TEST(SlurmConf, IncludesFilesBesideIt) {
  const auto cluster = read_conf("ClusterName=Alpha\nNodeName=DEFAULT CPUs=2\ninclude %c.conf\n",
                                 {{"etc/alpha.conf", "NodeName=n"}});
  EXPECT_THAT(cluster.nodes, ElementsAre(NodeSpec{.host = "n", .cores = "0-1"}));
}

TEST(SlurmConf, ErrorsGiveTheFileAndLine) {
  const auto error_of = [](std::string_view text) {
    return test::input_error_of(
        [&] { read_conf(text, {{"etc/self", "Include self"}, {"etc/bad", "\nNodeName=n CPUs=four"}}); });
  };
  EXPECT_THAT(error_of("Include bad"), testing::StartsWith("etc/bad:2: CPUs must be a whole number"));
  EXPECT_EQ(error_of("\nInclude gone"), "etc/slurm.conf:2: Include: etc/gone: no such file");
  EXPECT_THAT(error_of("Include self"), HasSubstr("does a file include itself?"));
  EXPECT_THAT(error_of("NodeName=a \\\n CPUs=1\nNodeName=a"), HasSubstr(":3: node 'a' is defined twice"));
  EXPECT_THAT(error_of("NodeName=a\nPartitionName=p MaxTime=soon"), HasSubstr(":2: MaxTime: "));
  EXPECT_THAT(error_of("NodeName=a\n  CPUs=4"), HasSubstr(":2: 'CPUs' belongs on a NodeName"));
  EXPECT_THAT(error_of("NodeName=\"a CPUs=4\""), HasSubstr(":1: 'a CPUs=4' is not a name"));
  EXPECT_THAT(error_of("NodeName=a,CPUs=4"), HasSubstr(":1: 'a,CPUs=4' is not a name"));
  EXPECT_THAT(error_of("NodeName=a 24"), HasSubstr("'24' is not Key=Value"));
  EXPECT_THAT(error_of("NodeName=a Features=\"ib"), HasSubstr("never closed"));
  EXPECT_THAT(error_of("NodeName=n[1-999999]"), HasSubstr("more than 262144 nodes"));
  EXPECT_THAT(error_of("NodeName=n Sockets=60000 CoresPerSocket=60000"), HasSubstr("16384 cores"));
}

}  // namespace
}  // namespace tutti
