// A cluster with any hierarchy of resources, as Flux's JSON Graph Format (JGF) describes one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "core/model/task_request.hpp"
#include "core/model/time.hpp"

namespace tutti {

struct VertexSpec {
  std::string type;
  std::string name;
  std::int64_t id = -1;    // among vertices of its type; negative if it has none
  std::int64_t rank = -1;  // of a node
  std::int64_t size = 1;   // a pool's amount
  std::string unit;
  std::vector<std::string> properties;  // of a node
  std::string subtype;                  // of a GPU, such as "a100"
};

struct GraphSpec {
  std::vector<VertexSpec> vertices;
  std::vector<std::pair<std::size_t, std::size_t>> contains;  // positions in `vertices`: parent, child
  Interval lifetime;
  Amounts licenses;
};

}  // namespace tutti
