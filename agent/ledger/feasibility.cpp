// Whether the site would ever run a user's demands: its agent's file, its nodes and its scheduler's rules.
#include <fmt/format.h>

#include <algorithm>

#include "agent/ledger/probe_handler.hpp"
#include "core/model/error.hpp"

namespace tutti::agent {
namespace {

peer::Obstacle permanent(ReasonCode code, std::string text, std::size_t demand = 0) {
  return {code, std::move(text), static_cast<std::int64_t>(demand), {}, {}, true};
}

}  // namespace

std::optional<peer::Obstacle> ProbeHandler::vet(const std::string& user, std::vector<Demand>& demands,
                                                LastDemand last) const {
  if (!diary_.knows_site())
    return peer::Obstacle{ReasonCode::cluster_down, "its scheduler has not answered yet"};
  if (const auto refused = settings_.forbidden.find(user); refused != settings_.forbidden.end()) {
    return permanent(ReasonCode::user_refused, refused->second);
  }
  if (!settings_.accounts.contains(user)) {
    return permanent(ReasonCode::user_refused,
                     fmt::format("the user {} has no account there; the site can add one under "
                                 "[users] in its agent's file",
                                 user));
  }
  for (std::size_t index = 0; index < demands.size(); ++index) {
    if (auto obstacle = vet_partition(demands[index].request)) {
      obstacle->demand = static_cast<std::int64_t>(index);
      return obstacle;
    }
  }
  try {
    if (auto shortfall = diary_.site_matcher(demands).unsatisfiable()) {
      return permanent(ReasonCode::too_big, std::move(shortfall->text), shortfall->demand);
    }
  } catch (const InputError& error) {
    return permanent(ReasonCode::too_big, error.what());
  }
  for (std::size_t index = 0; index < demands.size(); ++index) {
    const bool may_grow = last == LastDemand::elastic && index + 1 == demands.size();
    if (auto refusal = vet_against_rules(settings_.accounts.at(user), demands[index], may_grow))
      return permanent(ReasonCode::site_limit, *std::move(refusal), index);
  }
  if (demands.size() > 1 && diary_.site().rules) {
    if (auto refusal = vet_together(settings_.accounts.at(user), demands))
      return permanent(ReasonCode::site_limit, *std::move(refusal));
  }
  const SiteLimits& limits = settings_.limits;
  if (limits.nodes && footprint(demands).nodes > *limits.nodes) {
    return permanent(ReasonCode::site_limit,
                     fmt::format("needs {} nodes, and the site's limit on nodes is {}",
                                 footprint(demands).nodes, *limits.nodes));
  }
  return std::nullopt;
}

std::optional<peer::Obstacle> ProbeHandler::vet_partition(Request& request) const {
  const auto& allowed = settings_.limits.partitions;
  const auto is_allowed = [&](const std::string& name) {
    return std::ranges::find(allowed, name) != allowed.end();
  };
  if (request.partition.empty()) {
    const auto& usual = diary_.site().default_partition;
    request.partition = allowed.empty() || is_allowed(usual) ? usual : allowed.front();
  }
  if (allowed.empty()) return std::nullopt;
  if (!is_allowed(request.partition)) {
    return permanent(ReasonCode::site_limit,
                     fmt::format("needs the partition {}, and the site's limit on partitions is {}",
                                 request.partition, fmt::join(allowed, ", ")));
  }
  // On a cluster that is not divided, the name that the site gave stands for all of it.
  if (diary_.matcher().graph().partitions().empty()) request.partition.clear();
  return std::nullopt;
}

// A demand that passes only at its smallest is kept so.
std::optional<std::string> ProbeHandler::vet_against_rules(const std::string& account, Demand& demand,
                                                           bool may_grow) const {
  if (!diary_.site().rules) return check_length(account, demand, {});
  const auto objection_to = [&](Size size) {
    const RuleVerdict ruling = ruling_on(account, demand, size);
    return ruling.refusal && !(ruling.too_small && may_grow) ? ruling.refusal
                                                             : check_length(account, demand, size);
  };
  const auto [least, most] = diary_.matcher().charge(demand);
  if (auto objection = objection_to(least)) return objection;
  if (most != least && objection_to(most)) demand.smallest_nodes = true;
  return std::nullopt;
}

std::optional<std::string> ProbeHandler::vet_together(const std::string& account,
                                                      std::vector<Demand> demands) const {
  std::vector<Size> sizes;
  for (Demand& demand : demands) {
    sizes.push_back(diary_.matcher().charge(demand).least);
    // A placeholder for a later stage holds its nodes from the job's start.
    if (settings_.guarantee == Guarantee::estimated) demand.offset = Seconds{0};
  }
  return diary_.site().rules->check_parts_together(account, demands, sizes);
}

std::optional<std::string> ProbeHandler::check_length(const std::string& account, const Demand& demand,
                                                      Size size) const {
  if (const auto& limit = settings_.limits.duration; limit && demand.length > *limit) {
    return fmt::format("needs {}, and the site's limit on duration is {}", to_text(demand.length),
                       to_text(*limit));
  }
  const RuleVerdict ruling = ruling_on(account, demand, size);
  const Seconds overhead = limit_overhead(demand);
  if (ruling.longest >= forever || demand.length + overhead <= ruling.longest) return std::nullopt;
  std::string text = fmt::format("needs {}, and {} allows {}", to_text(demand.length), ruling.longest_by,
                                 to_text(ruling.longest));
  if (overhead == Seconds{0}) return text;
  return fmt::format("{}; starting and stopping take {} of that, so {} would fit", text, to_text(overhead),
                     overhead < ruling.longest ? to_text(ruling.longest - overhead) : "no job");
}

RuleVerdict ProbeHandler::closure(const std::string& user, std::span<const Demand> demands) const {
  if (!diary_.site().rules) return {};
  for (const Demand& demand : demands) {
    if (RuleVerdict ruling = ruling_on(settings_.accounts.at(user), demand, {}); ruling.closed) return ruling;
  }
  return {};
}

RuleVerdict ProbeHandler::ruling_on(const std::string& account, const Demand& demand, Size size) const {
  const auto& rules = diary_.site().rules;
  RuleVerdict ruling = rules ? rules->check_part(account, demand, size) : RuleVerdict{};
  if (!diary_.knows_site()) return ruling;
  for (const PartitionSpec& partition : diary_.matcher().graph().partitions()) {
    if (partition.name == demand.request.partition && partition.max_duration < ruling.longest)
      ruling.limit_time(partition.max_duration, "partition " + partition.name);
  }
  return ruling;
}

// A placeholder for a later stage holds its nodes from the job's start.
Seconds ProbeHandler::limit_overhead(const Demand& demand) const {
  return settings_.limit_overhead + diary_.extra_grace() +
         (settings_.guarantee == Guarantee::estimated ? demand.offset : Seconds{0});
}

Seconds ProbeHandler::longest_allowed(const std::string& user, std::span<const Demand> demands) const {
  Seconds longest = settings_.limits.duration.value_or(forever);
  for (const Demand& demand : demands) {
    const Size size = diary_.site().rules ? diary_.matcher().charge(demand).most : Size{};
    const Seconds allowed = ruling_on(settings_.accounts.at(user), demand, size).longest;
    if (allowed < forever) longest = std::min(longest, allowed - limit_overhead(demand));
  }
  return longest;
}

}  // namespace tutti::agent
