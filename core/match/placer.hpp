// Chooses one demand's resources, greedily, from the top of its request down.
//
// Every count is first met at its minimum. Ranges grow afterwards, so that none starves what comes after it.
#pragma once

#include <compare>
#include <cstdint>
#include <list>
#include <set>
#include <span>

#include "core/match/outlook.hpp"
#include "core/match/stock.hpp"
#include "core/match/term.hpp"

namespace tutti::match {

class Placer {
 public:
  Placer(const Availability& outlook, const Bits& eligible, MatchPolicy policy,
         std::int64_t max_nodes = most_nodes);

  // Takes the minimum of a term at the top of a request, or as much as there is, and says how much that was.
  // It shares a node in `wanted_whole` only when the others have run out.
  std::int64_t place(const Term& term, const Bits* wanted_whole = nullptr);

  // Meets a term of whole nodes with the idle ones given.
  void place(const Term& term, const Bits& nodes);

  // Raises every range as far as its steps allow, outermost first.
  void grow();

  // Takes all the copies of the term that one node holds, and says how many.
  std::int64_t fill(const Term& term, Index node);

  [[nodiscard]] bool within_max_nodes() const;
  FreePool& stock() { return stock_; }

 private:
  // One vertex: a unit of a node or of the frame.
  struct Spot {
    Index node = 0;
    Index unit = 0;

    auto operator<=>(const Spot&) const = default;
  };

  // One occurrence of a term, and what it has so far.
  struct Site {
    const Term* term = nullptr;
    Spot scope;
    std::int64_t count = 0;
    std::set<Spot> shared;  // the vertices that it counts without having taken them
  };

  struct Mark {
    FreePool::Mark stock = 0;
    std::size_t ranges = 0;
  };

  [[nodiscard]] Mark mark() const { return {stock_.mark(), ranges_.size()}; }
  void undo_to(Mark mark);

  std::int64_t meet(const Term& term, Spot scope);
  bool meet_all(std::span<const Term> terms, Spot scope);

  // Each raises site.count towards `goal`.
  void raise(Site& site, std::int64_t goal);
  void raise_by_whole_nodes(Site& site, std::int64_t goal, const Bits& candidates);
  void raise_across(Site& site, std::int64_t goal, const Bits& nodes);
  void raise_by_tightest_cores(Site& site, std::int64_t goal, const Bits& nodes);
  void raise_in_node(Site& site, std::int64_t goal, Index node);
  void raise_by_count(Site& site, std::int64_t goal, Index node, const Bits* cores);
  void raise_by_slots(Site& site, std::int64_t goal, Spot scope);
  void raise_beneath(Site& site, std::int64_t goal, Spot scope);

  bool take_vertex(const Term& term, Spot spot);
  bool share_vertex(Site& site, Spot spot);
  std::int64_t copies_in_room(const Term& term, Index node, const Bits* cores);
  Bits roomiest(const Term& term, std::int64_t copies, const Bits& nodes);

  const ResourceGraph& graph_;
  MatchPolicy policy_;
  std::int64_t max_nodes_;
  FreePool stock_;
  std::list<Site> ranges_;
  const Bits* wanted_whole_ = nullptr;
  std::int64_t slots_left_ = 4'000'000;  // bounds the work on a request of absurd counts
};

// How many copies of a term a node holds when nothing else is on it.
std::int64_t copies_on_idle(const ResourceGraph& graph, const Term& term, Index node);

}  // namespace tutti::match
