#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace tutti {

// Why demands do not fit.
struct Shortfall {
  std::size_t demand = 0;
  // "node", "core", "gpu", "memory"... or "duration", "partition", "property" or "request"
  std::string resource;
  std::int64_t wanted = 0;
  std::int64_t available = 0;
  std::string text;  // a clause with no subject: "needs 3 nodes with property ib, and 2 exist"
};

}  // namespace tutti
