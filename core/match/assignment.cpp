#include "core/match/assignment.hpp"

#include <algorithm>
#include <vector>

namespace tutti::match {
namespace {

class NodeAssignment {
 public:
  NodeAssignment(std::span<WholeNodeRequest> requests, MatchPolicy policy)
      : requests_(requests), policy_(policy), taken_(requests.size()) {}

  bool satisfy(WholeNodeRequest& request) {
    for (auto missing = request.count; missing > 0;) {
      visited_.assign(requests_.size(), false);
      const auto gained = augment(request, missing);
      if (gained == 0) return false;
      missing -= gained;
    }
    return true;
  }

 private:
  [[nodiscard]] std::size_t position(const WholeNodeRequest& request) const {
    return static_cast<std::size_t>(&request - requests_.data());
  }

  static bool compete(const WholeNodeRequest& left, const WholeNodeRequest& right) {
    return &left != &right && left.interval.overlaps(right.interval);
  }

  // The request's candidates that neither it nor any competing request has. Nodes of
  // `except` count as available.
  [[nodiscard]] Bits available_to(const WholeNodeRequest& request, const WholeNodeRequest* except) const {
    SearchBudget& budget = request.availability.budget();
    budget.spend(2 * request.availability.graph().steps_for_node_set() + 3 * std::ssize(requests_));
    Bits nodes = request.candidates - request.nodes;
    for (const auto& other : requests_) {
      if (&other == except || !compete(request, other)) continue;
      budget.spend(std::ssize(taken_[position(other)]));
      for (const auto [word, taken] : taken_[position(other)]) nodes[word] &= ~taken;
    }
    return nodes;
  }

  void note_nodes_of(const WholeNodeRequest& request) {
    if (requests_.size() == 1) return;
    request.availability.budget().spend(request.availability.graph().steps_for_node_set());
    taken_[position(request)] = request.nodes.sparse();
  }

  // Adds up to `wanted` nodes to the request, and returns how many. Every other request keeps
  // as many nodes as it had.
  std::int64_t augment(WholeNodeRequest& request, std::int64_t wanted) {
    const Bits found = request.availability.choose(available_to(request, nullptr), wanted, policy_);
    request.nodes |= found;
    note_nodes_of(request);
    auto gained = found.count();
    visited_[position(request)] = gained < wanted;
    for (auto& other : requests_) {
      if (gained == wanted) break;
      if (!compete(request, other) || visited_[position(other)]) continue;
      request.availability.budget().spend(3 + Steps{other.nodes.words()});
      if (!other.nodes.intersects(request.candidates)) continue;
      const Bits desired = available_to(request, &other) & other.nodes;
      if (desired.none()) continue;
      const auto substitutes = augment(other, std::min(wanted - gained, desired.count()));
      const Bits given_up = request.availability.choose(desired, substitutes, policy_);
      other.nodes -= given_up;
      note_nodes_of(other);
      // Where the intervals overlap only in a chain, a third request may have taken one of
      // these nodes meanwhile.
      const Bits moved = available_to(request, nullptr) & given_up;
      request.nodes |= moved;
      note_nodes_of(request);
      gained += moved.count();
    }
    return gained;
  }

  std::span<WholeNodeRequest> requests_;
  MatchPolicy policy_;
  std::vector<SparseBits> taken_;  // each request's `nodes` again, in a form that is quick to subtract
  std::vector<bool> visited_;      // by request, in the current search for an augmenting path
};

}  // namespace

const WholeNodeRequest* assign_nodes(std::span<WholeNodeRequest> requests, MatchPolicy policy) {
  for (auto& request : requests) request.nodes = Bits(request.availability.graph().node_count());
  NodeAssignment assignment(requests, policy);
  for (auto& request : requests) {
    if (!assignment.satisfy(request)) return &request;
  }
  return nullptr;
}

}  // namespace tutti::match
