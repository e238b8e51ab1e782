#include <cassert>

#include "core/model/hostlist.hpp"
#include "tests/fuzz/readers/fuzz.hpp"

void try_input(std::string_view text) {
  const auto count = tutti::count_hosts(text);
  if (count > 1000) return;
  const auto hosts = tutti::expand_hostlist(text);
  assert(hosts.size() == count);
  assert(tutti::expand_hostlist(tutti::to_hostlist(hosts)) == hosts);
}
