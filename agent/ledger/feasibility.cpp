// The feasibility check: whether the site would ever run a user's demands, whatever is booked now. It goes by
// the agent's file, the cluster's nodes and the batch system's rules.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "agent/ledger/probe_handler.hpp"
#include "agent/ledger/site_fitting.hpp"
#include "core/match/compiled_request.hpp"
#include "core/model/error.hpp"

namespace tutti::agent {
namespace {

peer::Obstacle permanent_obstacle(ReasonCode code, std::string text, std::size_t demand = 0) {
  return {code, std::move(text), static_cast<std::int64_t>(demand), {}, {}, true};
}

}  // namespace

std::optional<peer::Obstacle> ProbeHandler::check_feasible(const std::string& user,
                                                           std::vector<Demand>& demands,
                                                           LastDemand last) const {
  if (!calendar_.knows_site())
    return peer::Obstacle{ReasonCode::cluster_down, "its scheduler has not answered yet"};
  if (const auto refused = settings_.forbidden.find(user); refused != settings_.forbidden.end()) {
    return permanent_obstacle(ReasonCode::user_refused, refused->second);
  }
  if (!settings_.accounts.contains(user)) {
    return permanent_obstacle(ReasonCode::user_refused,
                              fmt::format("the user {} has no account there; the site can add one under "
                                          "[users] in its agent's file",
                                          user));
  }
  const std::string& account = settings_.accounts.at(user);
  if (auto obstacle = check_cluster(account, demands)) return obstacle;
  for (Demand& demand : demands) {
    if (settings_.granted && !demand.as_if_granted)
      demand.reservations = choose_reservations(account, demand);
  }

  for (std::size_t index = 0; index < demands.size(); ++index) {
    const bool may_grow = last == LastDemand::elastic && index + 1 == demands.size();
    if (auto refusal = check_site_rules(account, demands[index], may_grow))
      return permanent_obstacle(ReasonCode::site_limit, *std::move(refusal), index);
  }
  if (demands.size() > 1 && calendar_.site().rules) {
    if (auto refusal = check_parts_together(account, demands))
      return permanent_obstacle(ReasonCode::site_limit, *std::move(refusal));
  }
  const SiteLimits& limits = settings_.limits;
  if (limits.nodes && footprint(demands).nodes > *limits.nodes) {
    return permanent_obstacle(ReasonCode::site_limit,
                              fmt::format("needs {} nodes, and the site's limit on nodes is {}",
                                          footprint(demands).nodes, *limits.nodes));
  }
  return std::nullopt;
}

// Fits the demands to the cluster, and checks that its nodes could ever hold them.
std::optional<peer::Obstacle> ProbeHandler::check_cluster(const std::string& account,
                                                          std::vector<Demand>& demands) const {
  for (std::size_t index = 0; index < demands.size(); ++index) {
    Demand& demand = demands[index];
    demand.reservations.reset();
    if (demand.as_if_granted) demand.request.reservation.clear();
    if (auto refusal =
            demand.request.reservation.empty() ? std::nullopt : check_named_reservation(account, demand))
      return permanent_obstacle(ReasonCode::site_limit, *std::move(refusal), index);
    if (settings_.granted && !demand.as_if_granted) choose_partition_of_a_reservation(account, demand);
    if (auto obstacle = choose_partition(demand.request)) {
      obstacle->demand = static_cast<std::int64_t>(index);
      return obstacle;
    }
  }
  if (auto lack = fit_to_site(calendar_, settings_, demands))
    return permanent_obstacle(ReasonCode::too_big, std::move(lack->text), lack->demand);
  for (Demand& demand : demands) demand.fewest_nodes |= could_spread_past_a_limit(account, demand);
  try {
    if (auto shortfall = calendar_.site_matcher(demands).unsatisfiable()) {
      return permanent_obstacle(ReasonCode::too_big, std::move(shortfall->text), shortfall->demand);
    }
  } catch (const InputError& error) {
    return permanent_obstacle(ReasonCode::too_big, error.what());
  }
  return std::nullopt;
}

// Fills in a partition if the request names none, and checks it against the site's limit on partitions.
std::optional<peer::Obstacle> ProbeHandler::choose_partition(ResourceRequest& request) const {
  const auto& allowed = settings_.limits.partitions;
  const auto is_allowed = [&](const std::string& name) {
    return std::ranges::find(allowed, name) != allowed.end();
  };
  if (request.partition.empty()) {
    const auto& usual = calendar_.site().default_partition;
    request.partition = allowed.empty() || is_allowed(usual) ? usual : allowed.front();
  }
  if (allowed.empty()) return std::nullopt;
  if (!is_allowed(request.partition)) {
    return permanent_obstacle(ReasonCode::site_limit,
                              fmt::format("needs the partition {}, and the site's limit on partitions is {}",
                                          request.partition, fmt::join(allowed, ", ")));
  }
  // On a cluster that has no partitions, the name in the site's limits stands for the whole cluster.
  if (calendar_.matcher().graph().partitions().empty()) request.partition.clear();
  return std::nullopt;
}

// Cores on shared nodes are charged as the fewest nodes that could hold them, but may be spread as thinly as
// one to a node. The matcher keeps to a partition's limit on nodes by itself.
bool ProbeHandler::could_spread_past_a_limit(const std::string& account, const Demand& demand) const {
  const auto is_node = [](const Resource& resource) { return resource.type == "node"; };
  if (std::ranges::all_of(demand.request.resources, is_node)) return false;
  if (settings_.limits.nodes) return true;
  if (!calendar_.site().rules) return false;

  const ResourceGraph& graph = calendar_.matcher().graph();
  const auto [least, most] = calendar_.matcher().charge(demand);
  Size spread = least;
  spread.nodes = std::min(std::max(most.nodes, most.cores + most.gpus), graph.size().nodes);
  const auto partition =
      std::ranges::find(graph.partitions(), demand.request.partition, &PartitionSpec::name);
  if (partition != graph.partitions().end())
    spread.nodes = std::min(spread.nodes, partition->max_nodes.value_or(most_nodes));
  if (spread.nodes <= least.nodes) return false;
  const RuleVerdict verdict = verdict_on(account, demand, spread);
  return (verdict.refusal && !verdict.too_small) || check_length(account, demand, spread);
}

// A demand's size can depend on which nodes it gets. If the rules allow its smallest size but not its
// largest, the demand is restricted to the smallest nodes.
std::optional<std::string> ProbeHandler::check_site_rules(const std::string& account, Demand& demand,
                                                          bool may_grow) const {
  if (!calendar_.site().rules) return check_length(account, demand, {});
  const auto refusal_at = [&](Size size) {
    const RuleVerdict verdict = verdict_on(account, demand, size);
    return verdict.refusal && !(verdict.too_small && may_grow) ? verdict.refusal
                                                               : check_length(account, demand, size);
  };
  const auto [least, most] = calendar_.matcher().charge(demand);
  if (auto refusal = refusal_at(least)) return refusal;
  if (most != least && refusal_at(most)) demand.smallest_nodes = true;
  return std::nullopt;
}

std::optional<std::string> ProbeHandler::check_parts_together(const std::string& account,
                                                              std::vector<Demand> demands) const {
  std::vector<Size> sizes;
  for (Demand& demand : demands) {
    calendar_.budget().spend(steps_for_a_verdict + match::steps_to_copy(demand.request));
    sizes.push_back(calendar_.matcher().charge(demand).least);
    // A placeholder for a later stage holds its nodes from the job's start.
    if (settings_.guarantee == Guarantee::estimated) demand.offset = Seconds{0};
  }
  return calendar_.site().rules->check_parts_together(account, demands, sizes);
}

std::optional<std::string> ProbeHandler::check_length(const std::string& account, const Demand& demand,
                                                      Size size) const {
  if (const auto& limit = settings_.limits.duration; limit && demand.length > *limit) {
    return fmt::format("needs {}, and the site's limit on duration is {}", to_text(demand.length),
                       to_text(*limit));
  }
  const RuleVerdict verdict = verdict_on(account, demand, size);
  const Seconds overhead = limit_overhead(demand);
  if (verdict.longest >= forever || demand.length + overhead <= verdict.longest) return std::nullopt;
  std::string text = fmt::format("needs {}, and {} allows {}", to_text(demand.length), verdict.longest_by,
                                 to_text(verdict.longest));
  if (overhead == Seconds{0}) return text;
  return fmt::format("{}; starting and stopping take {} of that, so {} would fit", text, to_text(overhead),
                     overhead < verdict.longest ? to_text(verdict.longest - overhead) : "no job");
}

RuleVerdict ProbeHandler::find_closed_partition(const std::string& user,
                                                std::span<const Demand> demands) const {
  if (!calendar_.site().rules) return {};
  for (const Demand& demand : demands) {
    if (RuleVerdict verdict = verdict_on(settings_.accounts.at(user), demand, {}); verdict.closed)
      return verdict;
  }
  return {};
}

RuleVerdict ProbeHandler::verdict_on(const std::string& account, const Demand& demand, Size size) const {
  const auto& rules = calendar_.site().rules;
  if (rules) calendar_.budget().spend(steps_for_a_verdict + match::steps_to_copy(demand.request) / 8);
  RuleVerdict verdict = rules ? rules->check_part(account, demand, size) : RuleVerdict{};
  if (!calendar_.knows_site()) return verdict;
  for (const PartitionSpec& partition : calendar_.matcher().graph().partitions()) {
    if (partition.name == demand.request.partition && partition.max_duration < verdict.longest)
      verdict.limit_time(partition.max_duration, "partition " + partition.name);
  }
  return verdict;
}

// How much longer the time limit of a part's job is than the part. A placeholder for a later stage holds its
// nodes from the job's start, so its offset counts too.
Seconds ProbeHandler::limit_overhead(const Demand& demand) const {
  return settings_.limit_overhead + calendar_.extra_grace() +
         (settings_.guarantee == Guarantee::estimated ? demand.offset : Seconds{0});
}

Seconds ProbeHandler::longest_idle(const std::string& user, std::span<const Demand> demands) const {
  Seconds longest = settings_.longest_idle;
  for (const Demand& demand : demands) {
    const Seconds allowed =
        verdict_on(settings_.accounts.at(user), demand, calendar_.matcher().charge(demand).most).longest;
    longest = std::min(longest, settings_.idle_limit +
                                    std::max(allowed - limit_overhead(demand) - demand.length, Seconds{0}));
  }
  return longest;
}

Seconds ProbeHandler::longest_allowed(const std::string& user, std::span<const Demand> demands) const {
  Seconds longest = settings_.limits.duration.value_or(forever);
  for (const Demand& demand : demands) {
    const Size size = calendar_.site().rules ? calendar_.matcher().charge(demand).most : Size{};
    const Seconds allowed = verdict_on(settings_.accounts.at(user), demand, size).longest;
    if (allowed < forever) longest = std::min(longest, allowed - limit_overhead(demand));
  }
  return longest;
}

}  // namespace tutti::agent
