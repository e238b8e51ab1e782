// Chooses one demand's resources, greedily, from the top of its request down.
//
// Every count is first met at its minimum. Ranges grow only afterwards, so that a range never takes
// what a later term needs.
#pragma once

#include <compare>
#include <cstdint>
#include <list>
#include <set>
#include <span>

#include "core/match/availability.hpp"
#include "core/match/free_pool.hpp"
#include "core/match/term.hpp"

namespace tutti::match {

class Placer {
 public:
  Placer(const Availability& availability, const Bits& eligible, MatchPolicy policy,
         std::int64_t max_nodes = most_nodes);

  // Takes the minimum count of a term at the top of a request, or as much as there is, and returns how
  // much that was. `wanted_whole` has the nodes that other terms may need whole, which are shared only
  // when the rest have run out.
  std::int64_t place(const Term& term, const Bits* wanted_whole = nullptr);

  // Meets a term of whole nodes with the given nodes, which must be idle.
  void place(const Term& term, const Bits& nodes);

  // Raises every range as far as its steps allow, outermost first.
  void grow();

  // Takes all the copies of the term that one node holds, and returns how many.
  std::int64_t fill(const Term& term, Index node);

  [[nodiscard]] bool within_max_nodes() const { return pool_.nodes_used() <= max_nodes_; }
  FreePool& pool() { return pool_; }

 private:
  // Identifies one vertex: a unit of a node or of the outer tree.
  struct VertexRef {
    Index node = 0;
    Index unit = 0;

    auto operator<=>(const VertexRef&) const = default;
  };

  // One occurrence of a term beneath the vertex `scope`, and how much it has so far. In a request for 2 nodes
  // of 4 cores each, the term for the cores has two instances.
  struct TermInstance {
    const Term* term = nullptr;
    VertexRef scope;
    std::int64_t count = 0;
    std::set<VertexRef> shared;  // vertices that count towards it but are not exclusive
  };

  struct Checkpoint {
    FreePool::UndoMark pool = 0;
    std::size_t ranges = 0;
  };

  [[nodiscard]] Checkpoint mark() const { return {pool_.mark(), ranges_.size()}; }
  void undo_to(Checkpoint mark);

  std::int64_t meet(const Term& term, VertexRef scope);
  bool meet_all(std::span<const Term> terms, VertexRef scope);

  // Each of these raises instance.count towards `goal`, as far as the free resources allow.
  void raise(TermInstance& instance, std::int64_t goal);
  void raise_by_whole_nodes(TermInstance& instance, std::int64_t goal, const Bits& candidates);
  void raise_on_few_nodes(TermInstance& instance, std::int64_t goal, Bits nodes);
  void raise_across(TermInstance& instance, std::int64_t goal, const Bits& nodes);
  void raise_by_tightest_cores(TermInstance& instance, std::int64_t goal, const Bits& nodes);
  void raise_in_node(TermInstance& instance, std::int64_t goal, Index node);
  void raise_by_count(TermInstance& instance, std::int64_t goal, Index node, const Bits* cores);
  void raise_by_slots(TermInstance& instance, std::int64_t goal, VertexRef scope);
  void raise_beneath(TermInstance& instance, std::int64_t goal, VertexRef scope);

  bool take_vertex(const Term& term, VertexRef vertex);
  bool share_vertex(TermInstance& instance, VertexRef vertex);
  std::int64_t room_for(const Term& term, Index node);
  std::int64_t copies_in_free_space(const Term& term, Index node, const Bits* cores);
  Bits nodes_with_most_room(const Term& term, std::int64_t copies, const Bits& nodes);

  const ResourceGraph& graph_;
  SearchBudget& budget_;
  MatchPolicy policy_;
  std::int64_t max_nodes_;
  FreePool pool_;
  // The instances whose count is a range, for grow().
  std::list<TermInstance> ranges_;
  const Bits* wanted_whole_ = nullptr;
};

// How many copies of a term a node holds when nothing else is on it.
std::int64_t copies_on_idle(const ResourceGraph& graph, const Term& term, Index node, SearchBudget& budget);

}  // namespace tutti::match
