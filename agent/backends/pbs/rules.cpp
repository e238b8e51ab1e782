#include "agent/backends/pbs/rules.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "agent/backends/batch/resource_totals.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {

// Whose a job is, and what it counts for, by PBS's names for resources.
struct PbsRules::Job {
  std::string user;
  std::vector<std::string> groups;
  std::string project;
  Amounts amounts;

  // The lowest of the limits in lines such as "[u:PBS_GENERIC=6]" that apply to this job. A limit that names
  // its user, group or project replaces the generic one.
  [[nodiscard]] std::optional<std::int64_t> limit_in(const PbsObject& limits,
                                                     const std::string& attribute) const {
    std::map<std::string, std::int64_t> by_entity;
    for (auto [line, end] = limits.attributes.equal_range(attribute); line != end; ++line) {
      for (const std::string_view entry : split(line->second, ']')) {
        const std::size_t open = entry.find('[');
        const std::size_t equals = entry.rfind('=');
        if (open >= equals || equals == std::string_view::npos) continue;
        if (const auto amount = read_pbs_amount(trimmed(entry.substr(equals + 1))))
          by_entity[std::string(trimmed(entry.substr(open + 1, equals - open - 1)))] = *amount;
      }
    }
    std::optional<std::int64_t> lowest;
    for (const std::string& entity : {std::string("o:PBS_ALL"), "u:" + user,
                                      "g:" + (groups.empty() ? "" : groups.front()), "p:" + project}) {
      auto found = by_entity.find(entity);
      if (found == by_entity.end()) found = by_entity.find(entity.substr(0, 2) + "PBS_GENERIC");
      if (found != by_entity.end()) lowest = std::min(lowest.value_or(found->second), found->second);
    }
    return lowest;
  }
};

namespace {

constexpr int most_routing_hops = 4;
constexpr auto limits_on_all_jobs = std::to_array<const char*>({"max_run_res", "max_queued_res"});

// The first entry that matches decides, and one with "-" refuses. Hosts are left for PBS to check.
bool is_admitted(const std::vector<std::string>& acl, const std::vector<std::string>& names) {
  for (std::string_view entry : acl) {
    const bool refuses = entry.starts_with('-');
    if (refuses || entry.starts_with('+')) entry.remove_prefix(1);
    const std::string name = account_in(entry);
    if (name.empty() || name == "*" || std::ranges::count(names, name) > 0) return !refuses;
  }
  return false;
}

bool admits(const PbsObject& limits, const std::string& user, const std::vector<std::string>& groups) {
  return (limits.flag("acl_user_enable") != true || is_admitted(limits.list("acl_users"), {user})) &&
         (limits.flag("acl_group_enable") != true || is_admitted(limits.list("acl_groups"), groups));
}

std::string pbs_amount_text(const std::string& resource, std::int64_t amount) {
  return fmt::format("{}={}{}", resource, amount, resource == "mem" ? "mb" : "");
}

bool routes(const PbsObject& queue) { return lower_case(queue.text("queue_type")).starts_with('r'); }

}  // namespace

PbsLimits::PbsLimits(PbsObject object) : PbsObject(std::move(object)) {
  std::erase_if(attributes, [](const auto& attribute) {
    const std::string& key = attribute.first;
    return key == "total_jobs" || key == "server_state" || key.ends_with("_count") ||
           key.starts_with("resources_assigned.");
  });
}

RuleVerdict PbsRules::check_part(const std::string& account, const Demand& demand, Size size) const {
  RuleVerdict verdict;
  const Job job = job_of(account, demand, size);
  check_limits(policy_.server, job, verdict);
  if (policy_.server.flag("scheduling") == false) {
    verdict.closed = "its PBS server has scheduling turned off";
    verdict.stopped = true;
  }
  if (const auto queue = policy_.queues.find(demand.request.partition); queue != policy_.queues.end()) {
    check_queue(queue->second, job, 0, verdict);
  } else if (demand.request.partition.empty() && !demand.reservations && demand.request.reservation.empty() &&
             !demand.as_if_granted) {
    verdict.refuse("needs a queue, since the server has no default; name one with `partition`");
  }
  return verdict;
}

// Of a routing queue's destinations, the one that suits the job best counts.
void PbsRules::check_queue(const PbsLimits& queue, const Job& job, int hops, RuleVerdict& verdict) const {
  check_limits(queue, job, verdict);
  if (hops == 0 && queue.flag("from_route_only") == true)
    verdict.refuse(fmt::format("needs {}, which takes jobs only from a routing queue", describe(queue)));
  const bool is_started = queue.flag("started") == true;
  if (queue.flag("enabled") != true || !is_started)
    verdict.closed = fmt::format("its {} is {}", describe(queue), is_started ? "disabled" : "stopped");
  verdict.stopped |= !is_started;
  if (!routes(queue) || hops == most_routing_hops) return;

  std::optional<RuleVerdict> best;
  const auto merit = [](const RuleVerdict& each) {
    return std::tuple{!each.refusal, !each.closed, each.longest};
  };
  for (const std::string& name : queue.list("route_destinations")) {
    const auto destination = policy_.queues.find(account_in(name));
    if (destination == policy_.queues.end()) continue;
    RuleVerdict there = verdict;
    check_queue(destination->second, job, hops + 1, there);
    if (!best || merit(there) > merit(*best)) best = std::move(there);
  }
  if (best) verdict = *std::move(best);
}

void PbsRules::check_limits(const PbsLimits& limits, const Job& job, RuleVerdict& verdict) const {
  const std::string where = describe(limits);
  if (!admits(limits, job.user, job.groups))
    verdict.refuse(fmt::format("needs {}, which does not admit the account {}", where, job.user));
  if (const auto longest = limits.count("resources_max.walltime"))
    verdict.limit_time(Seconds{*longest}, where);
  for (const auto& amount : job.amounts) {
    const auto& [resource, wanted] = amount;
    const auto refuse = [&](const char* attribute, std::int64_t bound) {
      verdict.refuse(fmt::format("needs {}, and {} of {} is {}", pbs_amount_text(amount.first, amount.second),
                                 attribute, where, bound),
                     amount.second < bound);
    };
    if (const auto most = limits.count("resources_max." + resource); most && wanted > *most)
      refuse("resources_max", *most);
    if (const auto least = limits.count("resources_min." + resource); wanted > 0 && least > wanted)
      refuse("resources_min", *least);
    for (const char* attribute : limits_on_all_jobs) {
      const auto most = job.limit_in(limits, fmt::format("{}.{}", attribute, resource));
      if (policy_.foresee_limits && most && wanted > *most) refuse(attribute, *most);
    }
  }
  for (const char* attribute : limits_on_all_jobs) {
    const auto longest = job.limit_in(limits, fmt::format("{}.walltime", attribute));
    if (policy_.foresee_limits && longest)
      verdict.limit_time(Seconds{*longest}, fmt::format("{} of {}", attribute, where));
  }
}

// Each part is a job of its own, and those that overlap in time count together.
std::optional<std::string> PbsRules::check_parts_together(const std::string& account,
                                                          std::span<const Demand> demands,
                                                          std::span<const Size> sizes) const {
  if (!policy_.foresee_limits) return std::nullopt;
  for (std::size_t index = 0; index < demands.size(); ++index) {
    const Demand& demand = demands[index];
    const Job job = job_of(account, demand, sizes[index]);
    const auto queue = policy_.queues.find(demand.request.partition);
    for (const PbsLimits* limits :
         {&policy_.server, queue == policy_.queues.end() ? nullptr : &queue->second}) {
      if (limits == nullptr) continue;
      Amounts together;
      for (std::size_t other = 0; other < demands.size(); ++other) {
        const Interval runs = demands[other].interval_at({});
        if (Time{demand.offset} < runs.start || Time{demand.offset} >= runs.end ||
            demands[other].billing != demand.billing ||
            (limits != &policy_.server && demands[other].request.partition != limits->name))
          continue;
        ++together["max_run"];
        together["max_run_res.nodect"] += sizes[other].nodes;
        together["max_run_res.ncpus"] += sizes[other].cores;
        together["max_run_res.ngpus"] += sizes[other].gpus;
      }
      for (const auto& [attribute, wanted] : together) {
        if (const auto most = job.limit_in(*limits, attribute); most && wanted > *most)
          return fmt::format("needs {} at once with the job's other parts, and {} of {} is {}", wanted,
                             attribute, describe(*limits), *most);
      }
    }
  }
  return std::nullopt;
}

std::optional<std::string> PbsRules::account_in_reservation(const std::string& account, const Demand& demand,
                                                            const std::string& reservation) const {
  const auto found = policy_.granted.find(reservation);
  if (found == policy_.granted.end() || !admits(found->second, account, groups_of(account)))
    return std::nullopt;
  return demand.billing.value_or(Billing{}).account;
}

std::vector<const PbsLimits*> PbsRules::destinations_of(const std::string& queue) const {
  std::vector<const PbsLimits*> found;
  std::set<std::string> seen;
  for (std::vector<std::string> next{queue}; !next.empty();) {
    const auto known = policy_.queues.find(account_in(next.back()));
    next.pop_back();
    if (known == policy_.queues.end() || !seen.insert(known->first).second) continue;
    if (!routes(known->second)) found.push_back(&known->second);
    std::ranges::copy(known->second.list("route_destinations"), std::back_inserter(next));
  }
  return found;
}

std::int64_t PbsRules::most_memory(const std::string& account, const Demand& demand) const {
  const Job job = job_of(account, demand, {});
  std::vector<const PbsLimits*> in_force = destinations_of(demand.request.partition);
  in_force.push_back(&policy_.server);
  std::int64_t most = largest_amount;
  for (const PbsLimits* limits : in_force) {
    most = std::min({most, limits->count("resources_max.mem").value_or(most),
                     job.limit_in(*limits, "max_run_res.mem").value_or(most)});
  }
  return most;
}

// PBS checks nothing when an operator raises a walltime.
std::optional<std::string> PbsRules::refusal_to_extend(const PbsObject& job, Seconds walltime) const {
  const std::string user = account_in(job.text("Job_Owner"));
  const Job whose{user, groups_of(user), job.text("project")};
  const auto queue = policy_.queues.find(job.text("queue"));
  for (const PbsLimits* limits :
       {&policy_.server, queue == policy_.queues.end() ? nullptr : &queue->second}) {
    if (limits == nullptr) continue;
    if (const auto longest = limits->count("resources_max.walltime"); longest && walltime.count() > *longest)
      return fmt::format("{} allows {}", describe(*limits), to_text(Seconds{*longest}));
    for (const char* attribute : limits_on_all_jobs) {
      if (whose.limit_in(*limits, fmt::format("{}.walltime", attribute)))
        return fmt::format("{} of {} limits the walltime of several jobs together", attribute,
                           describe(*limits));
    }
  }
  return std::nullopt;
}

PbsRules::Job PbsRules::job_of(const std::string& account, const Demand& demand, Size size) const {
  const std::string project = demand.billing.value_or(Billing{}).account;
  return {account,
          groups_of(account),
          project.empty() ? "_pbs_project_default" : project,
          {{"nodect", size.nodes},
           {"ncpus", size.cores},
           {"ngpus", size.gpus},
           {"mem", totals_of(demand.request).memory_mb}}};
}

std::vector<std::string> PbsRules::groups_of(const std::string& account) const {
  const auto found = policy_.groups.find(account);
  return found == policy_.groups.end() ? std::vector<std::string>{} : found->second;
}

std::string PbsRules::describe(const PbsLimits& limits) const {
  return &limits == &policy_.server ? "the server" : "queue " + limits.name;
}

}  // namespace tutti::agent
