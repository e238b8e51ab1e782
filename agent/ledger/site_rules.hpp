// The interface through which a back end tells the ledger what its batch system would refuse, as far as that
// can be read beforehand from partitions, queues and accounting limits.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "core/model/request.hpp"
#include "core/model/size.hpp"
#include "core/model/task_layout.hpp"

namespace tutti::agent {

// What the site's rules say about one part.
struct RuleVerdict {
  // Why the part would never start, as in "needs 8 nodes, and QOS debug allows a job 4".
  std::optional<std::string> refusal;
  bool too_small = false;  // the refusal is for being below a minimum, so a larger part might start

  std::optional<std::string> closed;  // why the part's partition takes no new jobs for now
  bool stopped = false;               // the partition does not start the jobs that it has either

  Seconds longest = forever;  // the longest time limit that the part may ask for
  std::string longest_by;     // what sets that limit, as in "partition debug"

  // Keeps the first refusal, except that a refusal for being too small gives way to one of any other kind.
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

// A snapshot of the rules. It never changes, so any thread may use it.
class SiteRules {
 public:
  virtual ~SiteRules() = default;

  // Judges a part that would run as this local account, and be given `size`.
  [[nodiscard]] virtual RuleVerdict check_part(const std::string& account, const Demand& demand,
                                               Size size) const = 0;

  // Says why parts that each pass check_part() could never all run, if so: for example, because of a limit on
  // running jobs. `sizes` has one entry for each demand.
  [[nodiscard]] virtual std::optional<std::string> check_parts_together(
      const std::string& /*account*/, std::span<const Demand> /*demands*/,
      std::span<const Size> /*sizes*/) const {
    return std::nullopt;
  }

  // The site's account under which the part could run in that granted reservation: the one that the demand is
  // billed to or, if it names none, another of its user's. Empty stands for the user's default.
  [[nodiscard]] virtual std::optional<std::string> account_in_reservation(
      const std::string& /*account*/, const Demand& demand, const std::string& /*reservation*/) const {
    return demand.billing.value_or(Billing{}).account;
  }

  // What the site gives a job in the partition. By default, the agent's jobs share no node.
  [[nodiscard]] virtual AllocationRules allocation_rules(const std::string& /*partition*/) const {
    return {.shares_nodes = false};
  }

  // If jobs in the partition cannot share nodes, returns the most cores that a job can have on each node.
  [[nodiscard]] virtual std::optional<std::int64_t> cores_on_exclusive_node(
      const std::string& /*partition*/) const {
    return std::nullopt;
  }
};

}  // namespace tutti::agent
