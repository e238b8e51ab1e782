// Flux as it is deployed: the agent is not on the management node, and the graph has more levels.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tests/site_fixture/site_test.hpp"

namespace tutti::test {
namespace {

// An R whose graph is made from the paths of its vertices. A parent comes before its children.
std::string resources_with(const Words& paths) {
  Words vertices;
  Words edges;
  for (const std::string& path : paths) {
    const std::string name = path.substr(path.rfind('/') + 1);
    const std::size_t node = path.find("/node");
    vertices.push_back(fmt::format(
        R"({{"id":"{}","metadata":{{"type":"{}","name":"{}","id":{},"rank":{},"paths":{{"containment":"{}"}}}}}})",
        vertices.size(), name.substr(0, name.size() - 1), name, name.back(),
        node == std::string::npos ? "-1" : path.substr(node + 5, 1), path));
    const auto parent = std::ranges::find(paths, path.substr(0, path.rfind('/')));
    if (parent != paths.end())
      edges.push_back(
          fmt::format(R"({{"source":"{}","target":"{}"}})", parent - paths.begin(), vertices.size() - 1));
  }
  return fmt::format(R"({{"version":1,
"execution":{{"R_lite":[{{"rank":"0-1","children":{{"core":"0-1"}}}}],"nodelist":["node[0-1]"]}},
"scheduling":{{"graph":{{"nodes":[{}],"edges":[{}]}}}}}})",
                     fmt::join(vertices, ","), fmt::join(edges, ","));
}

class FluxLayout : public FluxSite {
 protected:
  // The job's start is far enough ahead to need a reservation.
  void expect_reservations_on(const Words& paths) {
    const std::filesystem::path file = folder_.path() / "R";
    create_file(file, resources_with(paths), 0644);
    flux.emplace(fmt::format("[resource]\nnoverify = true\npath = '{}'\n", file.string()),
                 Words{"--test-hosts=node[0-1]"});
    ASSERT_THAT(flux->run({"ion-resource", "find", "--format=jgf", "status=up"}), HasSubstr(paths.back()));
    federate();
    expect_first_try(submit(job_of("1m", "nodes: 2, command: 'true'", "not-before: +30s")));
  }

 private:
  ScratchFolder folder_;
};

TEST_F(FluxLayout, AnAgentOnRank1) {
  flux.emplace();
  federate_through(flux->source_on_rank_1());
  expect_first_try(submit(job_of("1m", "nodes: 2, command: 'true'")));
}

TEST_F(FluxLayout, AGraphWithRacks) {
  expect_reservations_on({"/cluster0", "/cluster0/rack0", "/cluster0/rack0/node0",
                          "/cluster0/rack0/node0/core0", "/cluster0/rack0/node0/core1", "/cluster0/rack1",
                          "/cluster0/rack1/node1", "/cluster0/rack1/node1/core0",
                          "/cluster0/rack1/node1/core1"});
}

TEST_F(FluxLayout, AGraphWithSockets) {
  expect_reservations_on({"/cluster0", "/cluster0/node0", "/cluster0/node0/socket0",
                          "/cluster0/node0/socket0/core0", "/cluster0/node0/socket1",
                          "/cluster0/node0/socket1/core1", "/cluster0/node1", "/cluster0/node1/socket0",
                          "/cluster0/node1/socket0/core0", "/cluster0/node1/socket1",
                          "/cluster0/node1/socket1/core1"});
}

}  // namespace
}  // namespace tutti::test
