#include "core/match/assignment.hpp"

#include <algorithm>
#include <vector>

namespace tutti::match {
namespace {

class Assignment {
 public:
  Assignment(std::span<Claim> claims, MatchPolicy policy) : claims_(claims), policy_(policy) {}

  bool satisfy(Claim& claim) {
    for (auto missing = claim.count; missing > 0;) {
      asked_.assign(claims_.size(), false);
      const auto gained = gain(claim, missing);
      if (gained == 0) return false;
      missing -= gained;
    }
    return true;
  }

 private:
  [[nodiscard]] std::size_t position(const Claim& claim) const {
    return static_cast<std::size_t>(&claim - claims_.data());
  }

  static bool compete(const Claim& left, const Claim& right) {
    return &left != &right && left.stretch.overlaps(right.stretch);
  }

  // The claim's candidates that neither it nor any competitor has, other than `except`.
  [[nodiscard]] Bits unclaimed(const Claim& claim, const Claim* except) const {
    Bits nodes = claim.candidates - claim.nodes;
    for (const auto& other : claims_) {
      if (&other != except && compete(claim, other)) nodes -= other.nodes;
    }
    return nodes;
  }

  // Adds up to `wanted` nodes to the claim, leaving every other with as many as it had.
  std::int64_t gain(Claim& claim, std::int64_t wanted) {
    const Bits found = claim.outlook.choose(unclaimed(claim, nullptr), wanted, policy_);
    claim.nodes |= found;
    auto gained = found.count();
    asked_[position(claim)] = gained < wanted;
    for (auto& other : claims_) {
      if (gained == wanted) break;
      if (!compete(claim, other) || asked_[position(other)]) continue;
      if (!other.nodes.intersects(claim.candidates)) continue;
      const Bits desired = unclaimed(claim, &other) & other.nodes;
      if (desired.none()) continue;
      const auto substitutes = gain(other, std::min(wanted - gained, desired.count()));
      const Bits given_up = claim.outlook.choose(desired, substitutes, policy_);
      other.nodes -= given_up;
      // Where stretches form a chain, a third claim may have taken one of them meanwhile.
      const Bits moved = unclaimed(claim, nullptr) & given_up;
      claim.nodes |= moved;
      gained += moved.count();
    }
    return gained;
  }

  std::span<Claim> claims_;
  MatchPolicy policy_;
  std::vector<bool> asked_;  // on this search for a path
};

}  // namespace

const Claim* assign_nodes(std::span<Claim> claims, MatchPolicy policy) {
  for (auto& claim : claims) claim.nodes = Bits(claim.outlook.graph().node_count());
  Assignment assignment(claims, policy);
  for (auto& claim : claims) {
    if (!assignment.satisfy(claim)) return &claim;
  }
  return nullptr;
}

}  // namespace tutti::match
