#include "core/formats/cluster_source.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <fstream>

#include "core/formats/flux_config.hpp"
#include "core/formats/flux_r.hpp"
#include "core/formats/toml.hpp"
#include "core/process/scratch_folder.hpp"
#include "tests/support/input_error.hpp"

namespace tutti {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view sample_r =
    R"({"version":1,"execution":{"R_lite":[{"rank":"0,5","children":{"core":"0-3"}},)"
    R"({"rank":"1","children":{"core":"0-7","gpu":"0"}}],"nodelist":["a[1-2],b"],"properties":{"ib":"1,5"},)"
    R"("starttime":100,"expiration":900}})";

// The vertices of this graph leave out every key that is optional.
constexpr std::string_view sample_graph = R"({"nodes": [
  {"id": "0", "metadata": {"type": "cluster", "paths": {"containment": "/c"}}},
  {"id": "1", "metadata": {"type": "node", "rank": 0, "exclusive": true, "paths": {"containment": "/c/n7"}}},
  {"id": 2, "metadata": {"type": "core", "id": 0}},
  {"id": "3", "metadata": {"type": "ssd", "size": 500, "unit": "GiB", "paths": {"containment": "/c/ssd0"}}}],
 "edges": [{"source": "0", "target": "1"}, {"source": "0", "target": "3"},
  {"source": "1", "target": "2", "metadata": {"name": {"containment": "contains"}}},
  {"source": "2", "target": "1", "metadata": {"name": {"containment": "in"}}},
  {"source": "3", "target": "1", "metadata": {"subsystem": "power"}}]})";

class ClusterFile : public testing::Test {
 protected:
  void save(const std::string& name, std::string_view text) { std::ofstream(folder_.path() / name) << text; }

  std::shared_ptr<const ResourceGraph> load(std::string_view text) {
    save("cluster", text);
    return load_cluster("cluster", "", folder_.path());
  }

  std::string error_of(std::string_view text) {
    return test::input_error_of([&] { load(text); });
  }

 private:
  ScratchFolder folder_;
};

TEST(Shorthand, GivesUniformNodes) {
  const auto graph = load_cluster("16x32x4", "alpha");
  EXPECT_EQ(graph->size(), (Size{16, 512, 64}));
  EXPECT_EQ(graph->hosts(), "alpha[0-15]");
  for (const auto* source : {"0x4", "4x0", "99999999999999999999x1", "1x99999", "4x", "4x4x4x4"}) {
    EXPECT_THROW(load_cluster(source, "n"), InputError) << source;
  }
}

TEST(FluxR, NamesRanksInOrder) {
  const auto cluster = read_flux_r(sample_r);
  EXPECT_THAT(cluster.nodes,
              ElementsAre(NodeSpec{"a1", 0, 0, "0-3"}, NodeSpec{"a2", 1, 0, "0-7", "0", 0, {"ib"}},
                          NodeSpec{"b", 5, 0, "0-3", "", 0, {"ib"}}));
  EXPECT_EQ(cluster.lifetime, (Interval{Time{Seconds{100}}, Time{Seconds{900}}}));
}

TEST(FluxR, IsWrittenAsItWasRead) { EXPECT_EQ(write_flux_r(read_flux_r(sample_r)), sample_r); }

TEST(FluxR, RefusesWhatDoesNotAddUp) {
  const auto error_of = [](std::string_view ranks, std::string_view hosts) {
    return test::input_error_of([&] {
      read_flux_r(fmt::format(R"({{"execution": {{"R_lite": [{{"rank": "0", "children": {{}}}},
        {{"rank": "{}", "children": {{}}}}], "nodelist": ["{}"]}}}})",
                              ranks, hosts));
    });
  };
  EXPECT_EQ(error_of("1-2", "a,b"), "R:2: 'nodelist' names 2 hosts, but 'R_lite' has 3 ranks");
  EXPECT_THAT(error_of("0", "a,b"), HasSubstr("rank 0 is in more than one entry"));
  EXPECT_THAT(error_of("1-999999", "a"), HasSubstr("R:2: the cluster has more than 262144 nodes"));
}

TEST(FluxConfig, EntriesAddUpAndExcludedHostsAreDropped) {
  const auto cluster = read_flux_config(load_toml(R"(
    bootstrap.hosts = [{host = "admin"}, {host = "n[1-3]"}]
    [resource]
    exclude = "0-1"
    config = [{hosts = "n[1-3]", cores = "0-3"}, {hosts = "n3", cores = "4-7", gpus = "0", properties = ["big"]}]
  )",
                                                  "f"));
  EXPECT_THAT(cluster.nodes,
              ElementsAre(NodeSpec{"n2", 2, 0, "0-3"}, NodeSpec{"n3", 3, 0, "0-7", "0", 0, {"big"}}));
}

TEST_F(ClusterFile, IsRecognisedByItsContent) {
  EXPECT_EQ(load(fmt::format("\xEF\xBB\xBF\r\n{}", sample_r))->hosts(), "a[1-2],b");
  EXPECT_EQ(load("# resource.\nNodeName=s[1-2]")->hosts(), "s[1-2]");
  EXPECT_EQ(load("# NodeName=x\n[[ resource.config ]]\nhosts = 't[1-2]'\ncores = '0'")->hosts(), "t[1-2]");
  EXPECT_EQ(load(fmt::format(R"({{"graph": {}}})", sample_graph))->hosts(), "n7");
}

TEST_F(ClusterFile, MayReferToOthers) {
  save("R", sample_r);
  EXPECT_EQ(load("[resource]\npath = 'R'\nexclude = 'a1'")->hosts(), "a2,b");
  save("1.nodes", "NodeName=a");
  save("2.nodes", "NodeName=b");
  EXPECT_EQ(load("Include *.nodes")->hosts(), "a,b");
}

TEST_F(ClusterFile, AnRsSchedulingGraphIsUsedWhenItHasTheSameNodes) {
  const auto with_rank = [&](int rank) {
    return load(fmt::format(
        R"({{"execution": {{"R_lite": [{{"rank": "{}", "children": {{"core": "0"}}}}], "nodelist": ["n7"]}},
      "scheduling": {{"graph": {}}}}})",
        rank, sample_graph));
  };
  EXPECT_TRUE(with_rank(0)->find_type("ssd"));
  EXPECT_FALSE(with_rank(1)->find_type("ssd"));
}

std::string r_with(std::string_view entry, std::string_view more = "") {
  return fmt::format(R"({{"execution": {{"R_lite": [{{"rank": "0"{}}}], "nodelist": ["a"]{}}}}})", entry,
                     more);
}

TEST_F(ClusterFile, AnRWithAMisspeltOrMissingKeyIsRefused) {
  EXPECT_THAT(error_of(r_with("")), HasSubstr("cluster:1: 'children' is missing"));
  EXPECT_THAT(error_of(r_with(R"(, "children": {"cores": "0-3"})")),
              HasSubstr("cluster:1: unknown key 'cores' in 'children'; did you mean 'core'?"));
  EXPECT_THAT(error_of(r_with(R"(, "children": {"core": "0-3", "GPUs": "0"})")),
              HasSubstr("did you mean 'gpu'?"));
  EXPECT_THAT(error_of(r_with(R"(, "children": {})")), HasSubstr("has no 'core'"));
  EXPECT_THAT(error_of(r_with(R"(, "children": {"cpu": "0-3", "gpu": "0"})")), HasSubstr("'core'"));
  EXPECT_THAT(error_of(r_with(R"(, "children": {"core": "0"})", R"(, "expiraton": 60)")),
              HasSubstr("did you mean 'expiration'?"));
  save("R", r_with(R"(, "children": {"cores": "0-3"})"));
  EXPECT_THAT(error_of("[resource]\npath = 'R'"), HasSubstr("R:1: unknown key 'cores'"));
}

TEST_F(ClusterFile, AnRMayHaveExtensionsOrOnlyGpus) {
  EXPECT_EQ(load(r_with(R"(, "children": {"core": "0-3", "tpu": "0"})", R"(, "nslots": 4)"))->size(),
            (Size{1, 4, 0}));
  EXPECT_EQ(load(r_with(R"(, "children": {"gpu": "0-1"})"))->size(), (Size{1, 0, 2}));
}

TEST_F(ClusterFile, ErrorsNameTheFileAndThePlace) {
  EXPECT_THAT(error_of(""), HasSubstr("cluster: no nodes found"));
  EXPECT_THAT(error_of(std::string_view("N\0o\0", 4)), HasSubstr("not UTF-8"));
  EXPECT_THAT(error_of("{\n\"graph\": {\n\"nodes\": [1,,]}}"), HasSubstr("cluster:3: not valid JSON"));
  EXPECT_THAT(error_of("{}"), HasSubstr("neither Flux R"));
  EXPECT_THAT(error_of(R"({"graph": {"nodes": [{"id": "0", "metadata": {}}]}})"),
              HasSubstr("cluster: graph.nodes[0]: 'type' is missing"));
  EXPECT_THAT(error_of(R"({"graph": {"nodes": [], "edges": [{"source": "9", "target": "9"}]}})"),
              HasSubstr("graph.edges[0]: no vertex has the id '9'"));
  EXPECT_THAT(error_of("[[resource.config]]\nhosts = 'a'\ncore = '0'"), HasSubstr("cluster:3: "));
  EXPECT_THAT(error_of("[resource]\nnorestrict = true"), HasSubstr("lists no hosts"));
}

}  // namespace
}  // namespace tutti
