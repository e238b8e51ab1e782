// What contains what, as a Boost.Graph, checked to be a tree.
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

  // An added vertex, above those that nothing contains.
  [[nodiscard]] std::size_t root() const;

  // `top` and what it contains, parents first and siblings by type and id, without entering further nodes.
  [[nodiscard]] std::vector<Visit> walk(std::size_t top) const;

 private:
  struct Tree;
  std::unique_ptr<Tree> tree_;
};

}  // namespace tutti::match
