// What a site's own scheduler would say to a job, as far as that can be read beforehand.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>

#include "core/model/request.hpp"
#include "core/model/size.hpp"

namespace tutti::agent {

struct RuleVerdict {
  std::optional<std::string> refusal;  // it would never start: "needs 8 nodes, and QOS debug allows a job 4"
  bool too_small = false;              // and a larger job might

  std::optional<std::string> closed;  // why its partition takes no jobs for now
  bool stopped = false;               // nor starts those that it has

  Seconds longest = forever;  // of the time limit that it may ask for
  std::string longest_by;     // who says so: "partition debug"

  // The first refusal stands, except that any other comes before one for being too small.
  void refuse(std::string why, bool for_being_too_small = false) {
    if (refusal && (for_being_too_small || !too_small)) return;
    refusal = std::move(why);
    too_small = for_being_too_small;
  }
  void limit_time(Seconds most, std::string by) {
    if (most >= longest) return;
    longest = most;
    longest_by = std::move(by);
  }
};

// A snapshot that never changes, so any thread may ask it.
class SiteRules {
 public:
  virtual ~SiteRules() = default;

  // On a part of that local account which is given `size`.
  [[nodiscard]] virtual RuleVerdict check_part(const std::string& account, const Demand& demand,
                                               Size size) const = 0;

  // Why parts that each pass could never all run, if so: a limit on running jobs, say. A size for each
  // demand.
  [[nodiscard]] virtual std::optional<std::string> check_parts_together(
      const std::string& /*account*/, std::span<const Demand> /*demands*/,
      std::span<const Size> /*sizes*/) const {
    return std::nullopt;
  }

  // Set if a job in the partition needs nodes to itself: the most cores that it can have on each.
  [[nodiscard]] virtual std::optional<std::int64_t> cores_on_exclusive_node(
      const std::string& /*partition*/) const {
    return std::nullopt;
  }
};

}  // namespace tutti::agent
