// Reads a jobspec, and books it twice on a cluster with racks, sockets and pools.
#include <cassert>

#include "core/formats/jobspec.hpp"
#include "core/match/matcher.hpp"
#include "tests/core/match/clusters.hpp"
#include "tests/fuzz/readers/fuzz.hpp"

void try_input(std::string_view text) {
  using namespace tutti;
  static const auto racks = std::make_shared<const ResourceGraph>(two_racks());
  static const auto flat = std::make_shared<const ResourceGraph>(small_and_large());
  const Demand demand{.request = read_jobspec(text, "jobspec").request, .length = Seconds{10}};
  for (const auto& graph : {racks, flat}) {
    Matcher matcher(graph);
    bool satisfiable = false;
    matcher.budget().finishes(1'000'000, [&] { satisfiable = !matcher.unsatisfiable({&demand, 1}); });
    if (!satisfiable) continue;
    for (int booked = 0; booked < 2; ++booked) {
      const auto found = matcher.match_earliest({&demand, 1}, {}).value();
      const auto& allocation = found.allocations.front();
      const auto grant = matcher.describe(allocation);
      assert(!allocation.empty() && matcher.is_free(allocation, demand.interval_at(found.start)));
      assert(matcher.resolve(grant) == allocation);
      const auto [least, most] = matcher.charge(demand);
      assert(grant.size.cores >= least.cores && grant.size.cores <= most.cores &&
             grant.size.gpus <= most.gpus);
      matcher.occupy(allocation, demand.interval_at(found.start));
    }
  }
}
