#include "broker/placement/rules.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <tuple>
#include <utility>

namespace tutti::broker {
namespace {

bool lists(const std::vector<std::string>& users, const std::string& user) {
  return std::ranges::find(users, user) != users.end();
}

std::string owner_of_limits(const std::string& queue) {
  return queue.empty() ? "the federation" : "the queue " + queue;
}

template <class... Args>
Blocker violation(ReasonCode code, fmt::format_string<Args...> text, Args&&... args) {
  return {.code = code, .detail = fmt::format(text, std::forward<Args>(args)...)};
}

std::optional<Blocker> find_queue_violation(const JobSpec& job, const std::string& user,
                                            const Policy& policy) {
  if (job.queue.empty() ? !policy.queues.empty() : !policy.queues.contains(job.queue)) {
    std::vector<std::string> names;
    names.reserve(policy.queues.size());
    for (const auto& [name, rules] : policy.queues) names.push_back(name);
    return violation(ReasonCode::queue, "{}; the queues are: {}",
                     job.queue.empty() ? "the job names no queue, and there is no default"
                                       : "there is no queue " + job.queue,
                     names.empty() ? "none" : fmt::to_string(fmt::join(names, ", ")));
  }
  const QueueRules& rules = queue_rules(policy, job.queue);
  if (rules.allowed_users && !lists(*rules.allowed_users, user)) {
    return violation(ReasonCode::queue, "{} does not give access to the user {}", owner_of_limits(job.queue),
                     user);
  }
  if (!job.duration) {
    return violation(ReasonCode::queue,
                     "the job has no duration, and {} has no default; give one in the file, or with -t",
                     owner_of_limits(job.queue));
  }
  if (rules.max_duration && *job.duration > *rules.max_duration) {
    return violation(ReasonCode::queue_limit, "the job needs {}, and {} limits duration to {}",
                     to_text(*job.duration), owner_of_limits(job.queue), to_text(*rules.max_duration));
  }
  return std::nullopt;
}

std::optional<Blocker> find_fixed_start_violation(const JobSpec& job, const std::string& user,
                                                  const Policy& policy, Instant now) {
  const FixedStartRules& rules = queue_rules(policy, job.queue).fixed_starts;
  if (rules.allowed_users && !lists(*rules.allowed_users, user)) {
    return violation(ReasonCode::queue, "{} does not let the user {} fix a start; use not-before",
                     owner_of_limits(job.queue), user);
  }
  if (!rules.lead_time || *job.start - *rules.lead_time <= next_second(now)) return std::nullopt;
  Blocker too_far =
      violation(ReasonCode::queue_limit,
                "{} lets a start be fixed at most {} ahead (fixed-starts.lead-time); use not-before",
                owner_of_limits(job.queue), to_text(*rules.lead_time));
  too_far.until = *job.start - *rules.lead_time;
  return too_far;
}

std::optional<Blocker> find_bank_violation(const JobSpec& job, const std::string& user,
                                           const Policy& policy) {
  if (job.bank.empty()) {
    if (policy.banks.empty()) return std::nullopt;
    return violation(ReasonCode::bank,
                     "the user {} is in no bank; an administrator can add them to one under [banks]", user);
  }
  const BankRules* bank = bank_rules(policy, job.bank);
  if (bank == nullptr)
    return violation(ReasonCode::bank, "there is no bank {}; `tutti banks` lists them", job.bank);
  if (!lists(bank->users, user))
    return violation(ReasonCode::bank, "the user {} is not in the bank {}", user, job.bank);
  return std::nullopt;
}

}  // namespace

void apply_defaults(JobSpec& job, const std::string& user, const Policy& policy) {
  if (job.queue.empty())
    job.queue = policy.queues.size() == 1 ? policy.queues.begin()->first : policy.default_queue;
  if (!job.duration) job.duration = queue_rules(policy, job.queue).default_duration;
  for (const BankRules& bank : policy.banks) {
    if (job.bank.empty() && lists(bank.users, user)) job.bank = bank.name;
  }
}

std::optional<Blocker> find_rule_violation(const JobSpec& job, const std::string& user, const Policy& policy,
                                           Instant now) {
  if (auto found = find_queue_violation(job, user, policy)) return found;
  if (auto found = find_bank_violation(job, user, policy)) return found;
  return job.start ? find_fixed_start_violation(job, user, policy, now) : std::nullopt;
}

std::optional<Blocker> find_node_hours_violation(const JobSpec& job, std::int64_t own, std::int64_t others,
                                                 const Policy& policy) {
  constexpr std::int64_t hour = 3600;
  const auto& most = queue_rules(policy, job.queue).fixed_starts.node_hours_per_user;
  if (!job.start || !most || own + others <= *most * hour) return std::nullopt;
  return violation(ReasonCode::user_limit,
                   "it takes {:.4g} node-hours, the user's other fixed starts take {:.4g}, and {} has "
                   "fixed-starts.node-hours-per-user = {}",
                   static_cast<double>(own) / hour, static_cast<double>(others) / hour,
                   owner_of_limits(job.queue), *most);
}

std::optional<Blocker> find_size_violation(const Size& size, const Limits& min, const Limits& max,
                                           const std::string& queue) {
  for (const auto& [unit, amount, least, most] : {std::tuple{"nodes", size.nodes, min.nodes, max.nodes},
                                                  {"cores", size.cores, min.cores, max.cores},
                                                  {"gpus", size.gpus, min.gpus, max.gpus}}) {
    const bool over = most && amount > *most;
    if (!over && amount >= least.value_or(0)) continue;
    return violation(ReasonCode::queue_limit,
                     "the job's parts count as {} {}, and {} has job-size.{}.n{} = {}", amount, unit,
                     owner_of_limits(queue), over ? "max" : "min", unit, over ? *most : *least);
  }
  return std::nullopt;
}

const QueueRules& queue_rules(const Policy& policy, const std::string& queue) {
  const auto found = policy.queues.find(queue);
  return found == policy.queues.end() ? policy.federation_rules : found->second;
}

const BankRules* bank_rules(const Policy& policy, const std::string& bank) {
  const auto found = std::ranges::find(policy.banks, bank, &BankRules::name);
  return found == policy.banks.end() ? nullptr : &*found;
}

}  // namespace tutti::broker
