#include <cassert>

#include "core/formats/slurm_conf.hpp"
#include "core/match/resource_graph.hpp"
#include "tests/fuzz/readers/fuzz.hpp"

void try_input(std::string_view text) {
  // A pattern in an Include would list real folders.
  if (text.find('*') != std::string_view::npos) return;
  const auto cluster =
      tutti::read_slurm_conf(text, "slurm.conf", [](const auto&) { return "NodeName=included"; });
  assert(tutti::ResourceGraph(cluster).size().nodes == std::ssize(cluster.nodes));
}
