// The matcher's explanation of why demands do not fit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace tutti {

struct Shortfall {
  std::size_t demand = 0;  // the index of the demand that is left short
  // What is short: a type such as "node", "core", "gpu" or "memory", or else "duration", "partition",
  // "property" or "request".
  std::string resource;
  std::int64_t wanted = 0;
  std::int64_t available = 0;
  std::string text;  // a clause with no subject: "needs 3 nodes with property ib, and 2 exist"
};

}  // namespace tutti
