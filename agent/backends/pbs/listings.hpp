// Reads what `qstat -f`, `pbsnodes -av` and `pbs_rstat -f` print: objects, each with lines of NAME = VALUE.
//
// The JSON that some of them offer is not used. It repeats keys, one user's job can make it invalid, and
// pbs_rstat has none.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/time.hpp"

namespace tutti::agent {

// A server, queue, vnode, job or reservation. An attribute that is absent or unreadable gives nothing.
struct PbsObject {
  std::string name;
  std::multimap<std::string, std::string, std::less<>> attributes;  // only limits come more than once

  [[nodiscard]] std::string text(std::string_view attribute) const;
  [[nodiscard]] std::vector<std::string> list(std::string_view attribute) const;  // with commas between
  [[nodiscard]] std::optional<bool> flag(std::string_view attribute) const;
  [[nodiscard]] std::optional<std::int64_t> count(std::string_view attribute) const;
  [[nodiscard]] std::optional<Time> time(std::string_view attribute) const;  // printed under TZ=UTC
  // Those that begin with "ATTRIBUTE.", by the rest of their names.
  [[nodiscard]] std::map<std::string, std::string> resources(std::string_view attribute) const;
};

// Each object begins with `heading` and its name. A user can put line breaks into a reservation's values, and
// so fake the lines after them. Hence the first value of an attribute counts.
std::vector<PbsObject> read_pbs_objects(std::string_view listing, std::string_view heading);

// An amount of a resource: a number, a time such as "01:30:00" in seconds, or a size such as "4gb" in whole
// MB.
std::optional<std::int64_t> read_pbs_amount(std::string_view text);

// The vnodes in "(a:ncpus=1+b:ncpus=1)+(c:ncpus=2)".
std::vector<std::string> read_pbs_vnodes(std::string_view exec_vnode);

// The account in "alice@login1".
std::string account_in(std::string_view owner);

// A time as qsub and pbs_rsub take it under TZ=UTC.
std::string pbs_time(Time time);

}  // namespace tutti::agent
