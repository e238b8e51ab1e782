// Checks that the containment edges of a GraphSpec form a tree, and walks that tree. It keeps Boost.Graph
// out of the other files.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "core/match/graph_spec.hpp"

namespace tutti::match {

class Containment {
 public:
  struct Visit {
    std::size_t vertex = 0;
    std::size_t end = 0;  // the visits after this one and before `end` are beneath it
  };

  // Throws InputError for a cycle, a vertex with two parents, or too many levels.
  explicit Containment(const GraphSpec& spec);
  ~Containment();

  // An extra vertex, which contains every vertex of the spec that has no parent.
  [[nodiscard]] std::size_t root() const;

  // Lists `top` and what it contains, parents first and siblings by type and id. Nodes beneath `top` are
  // listed, but their contents are not.
  [[nodiscard]] std::vector<Visit> walk(std::size_t top) const;

 private:
  struct Tree;
  std::unique_ptr<Tree> tree_;
};

}  // namespace tutti::match
