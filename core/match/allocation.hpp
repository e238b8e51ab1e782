#pragma once

#include <cstdint>
#include <vector>

namespace tutti {

// Some of one graph's resources. It means nothing on another graph: Matcher::describe gives the names.
struct Allocation {
  std::vector<std::uint64_t> whole;

  bool operator==(const Allocation&) const = default;
};

}  // namespace tutti
