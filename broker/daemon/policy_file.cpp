#include "broker/daemon/policy_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/formats/suggestion.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/job.hpp"
#include "core/model/text.hpp"

namespace tutti::broker {
namespace {

constexpr std::int64_t max_limit_value = 1'000'000'000'000;

// Returns the table `name` inside `parent`, or null if either is absent. Refuses any key but
// `keys` in the table.
const Value* subtable(const Value* parent, std::string_view name,
                      std::initializer_list<std::string_view> keys) {
  const auto* table = parent ? parent->find(name) : nullptr;
  if (table) allow_keys(*table, keys);
  return table;
}

const Value* entry_of(const Value* table, std::string_view name) {
  return table ? table->find(name) : nullptr;
}

void refuse_key(const Value* table, std::string_view name, std::string_view why) {
  if (const auto* value = entry_of(table, name))
    value->fail(fmt::format("'{}' cannot be honoured here: {}", name, why));
}

const Value* system_defaults(const Value* policy) {
  return subtable(subtable(subtable(policy, "jobspec", {"defaults"}), "defaults", {"system"}), "system",
                  {"duration", "queue"});
}

// As in Flux, a bare number is seconds, and 0 lifts the limit.
std::optional<Seconds> as_flux_duration(const Value& value) {
  return as_optional_limit(value, BareNumber::seconds);
}

// As in Flux, -1 lifts the limit.
void read_bound(const Value* table, std::string_view name, std::optional<std::int64_t>& bound) {
  if (const auto* value = entry_of(table, name)) bound = value->as_integer(-1, max_limit_value);
  if (bound == -1) bound.reset();
}

void read_job_size(const Value* sizes, std::string_view name, Limits& limits) {
  const auto* table = subtable(sizes, name, {"nnodes", "ncores", "ngpus"});
  read_bound(table, "nnodes", limits.nodes);
  read_bound(table, "ncores", limits.cores);
  read_bound(table, "ngpus", limits.gpus);
}

void read_fixed_starts(const Value* policy, FixedStartRules& rules) {
  const auto* table = subtable(policy, "fixed-starts", {"allow-user", "lead-time", "node-hours-per-user"});
  if (const auto* users = entry_of(table, "allow-user")) rules.allowed_users = users->as_texts();
  if (const auto* value = entry_of(table, "lead-time")) {
    rules.lead_time = as_duration(*value);
    if (rules.lead_time == forever) rules.lead_time.reset();
  }
  read_bound(table, "node-hours-per-user", rules.node_hours_per_user);
}

// The `policy` table of the file or of one queue, or null.
const Value* policy_table(const Value& owner) {
  return subtable(&owner, "policy",
                  {"jobspec", "limits", "access", "fixed-starts", "scheduler", "preemption"});
}

// Returns `rules`, changed by whatever the `policy` table sets.
QueueRules with_overrides(QueueRules rules, const Value* policy) {
  if (const auto* value = entry_of(system_defaults(policy), "duration"))
    rules.default_duration = as_flux_duration(*value);
  const auto* limits = subtable(policy, "limits", {"duration", "job-size"});
  if (const auto* value = entry_of(limits, "duration")) rules.max_duration = as_flux_duration(*value);
  const auto* sizes = subtable(limits, "job-size", {"min", "max"});
  read_job_size(sizes, "min", rules.min_size);
  read_job_size(sizes, "max", rules.max_size);
  for (const auto unit : {&Limits::nodes, &Limits::cores, &Limits::gpus}) {
    if (rules.max_size.*unit && rules.min_size.*unit > rules.max_size.*unit)
      sizes->fail("job-size.min is above job-size.max");
  }
  const auto* access = subtable(policy, "access", {"allow-user", "allow-group"});
  refuse_key(access, "allow-group", "a federation's users have no UNIX groups; list them in allow-user");
  if (const auto* users = entry_of(access, "allow-user")) rules.allowed_users = users->as_texts();
  read_fixed_starts(policy, rules.fixed_starts);
  return rules;
}

const Value& named_queue(const Value* queues, const Value& name) {
  if (const auto* queue = entry_of(queues, name.as_text())) return *queue;
  std::vector<std::string_view> names;
  for (const auto& queue : queues ? queues->as_map() : std::span<const Value>{}) names.push_back(queue.key);
  name.fail(fmt::format("there is no queue {}; {}", excerpt(name.text),
                        names.empty() ? "define it under [queues]" : suggestion(name.text, names)));
}

QueueRules read_queue(const Value& queue, const Value& queues, const QueueRules& common,
                      std::size_t depth = 0) {
  allow_keys(queue, {"parent", "policy", "requires"});
  const auto* parent = queue.find("parent");
  if (depth > max_nesting_depth)
    queue.fail(fmt::format("the queue {} is its own ancestor; remove a `parent`", queue.key));
  const auto* policy = policy_table(queue);
  for (const auto* shared : {"scheduler", "preemption"})
    refuse_key(policy, shared, "all queues share one; set it under [policy]");
  refuse_key(system_defaults(policy), "queue", "set the default queue under [policy]");

  auto rules = with_overrides(
      parent ? read_queue(named_queue(&queues, *parent), queues, common, depth + 1) : common, policy);
  if (const auto* properties = queue.find("requires")) {
    for (auto& property : properties->as_texts()) {
      if (std::ranges::count(rules.properties, property) == 0)
        rules.properties.push_back(std::move(property));
    }
  }
  return rules;
}

Limits read_limits(const Value& bank, std::string_view name) {
  const auto* table = subtable(&bank, name, {"running-jobs", "nodes", "cores", "gpus"});
  Limits limits;
  read_bound(table, "running-jobs", limits.running_jobs);
  read_bound(table, "nodes", limits.nodes);
  read_bound(table, "cores", limits.cores);
  read_bound(table, "gpus", limits.gpus);
  return limits;
}

BankRules read_bank(const Value& bank) {
  allow_keys(bank, {"users", "shares", "guarantee", "limits", "user-limits"});
  refuse_key(bank.find("guarantee"), "running-jobs", "a guarantee is of nodes, cores or gpus");
  const auto* shares = bank.find("shares");
  return {.name = bank.key,
          .users = bank.at("users").as_texts(),
          .shares = shares ? shares->as_integer(1, max_limit_value) : 1,
          .guarantee = read_limits(bank, "guarantee"),
          .limits = read_limits(bank, "limits"),
          .user_limits = read_limits(bank, "user-limits")};
}

LinkRules read_link(const Value& link) {
  allow_keys(link, {"between", "bandwidth", "latency"});
  const auto ends = link.at("between").as_texts();
  if (ends.size() != 2 || ends[0] == ends[1])
    link.at("between").fail(R"(between names two clusters, as in ["alpha", "beta"])");
  const auto* latency = link.find("latency");
  return {.from = ends[0],
          .to = ends[1],
          .bits_per_second = parsed(link.at("bandwidth"), parse_bandwidth),
          .latency = latency ? as_fine_duration(*latency) : std::chrono::microseconds{0}};
}

Seconds as_finite_duration(const Value& value) { return std::chrono::ceil<Seconds>(as_fine_duration(value)); }

void read_scheduling(const Value* table, Policy& policy) {
  const auto* scheduler = subtable(
      table, "scheduler",
      {"queue-policy", "reservation-depth", "fixed-starts-per-user", "max-misses", "usage-half-life"});
  if (const auto* value = entry_of(scheduler, "queue-policy"))
    policy.queue_policy = as_word<QueuePolicy>(*value);
  if (const auto* value = entry_of(scheduler, "reservation-depth"))
    policy.reservation_depth = value->as_integer(1, max_limit_value);
  if (const auto* value = entry_of(scheduler, "fixed-starts-per-user"))
    policy.fixed_starts_per_user = value->as_integer(0, max_limit_value);
  if (const auto* value = entry_of(scheduler, "max-misses"))
    policy.max_misses = value->as_integer(1, max_limit_value);
  if (const auto* value = entry_of(scheduler, "usage-half-life")) {
    policy.usage_half_life = as_finite_duration(*value);
    if (policy.usage_half_life == Seconds{0}) value->fail("usage-half-life must be at least 1s");
  }
  const auto* preemption = subtable(table, "preemption", {"delay", "grace"});
  if (preemption) policy.preemption.emplace();
  if (const auto* value = entry_of(preemption, "delay"))
    policy.preemption->delay = as_finite_duration(*value);
  if (const auto* value = entry_of(preemption, "grace")) policy.grace = as_finite_duration(*value);
}

std::span<const Value> named_tables(const Value& file, std::string_view name) {
  const auto tables = file.find(name) ? file.at(name).as_map() : std::span<const Value>{};
  for (const auto& table : tables) {
    if (!is_plain_name(table.key))
      table.fail(excerpt(table.key) + " cannot be a name; use letters, digits, '_' and '-'");
  }
  return tables;
}

}  // namespace

Policy read_policy(const Value& file) {
  const auto* table = policy_table(file);
  Policy policy{.federation_rules = with_overrides({}, table)};
  read_scheduling(table, policy);
  for (const auto& queue : named_tables(file, "queues")) {
    policy.queues[queue.key] = read_queue(queue, file.at("queues"), policy.federation_rules);
  }
  if (const auto* name = entry_of(system_defaults(table), "queue")) {
    policy.default_queue = named_queue(file.find("queues"), *name).key;
  } else if (policy.queues.size() == 1) {
    policy.default_queue = policy.queues.begin()->first;
  }
  for (const auto& bank : named_tables(file, "banks")) policy.banks.push_back(read_bank(bank));
  if (const auto* links = file.find("links")) {
    for (const auto& link : links->as_list()) policy.links.push_back(read_link(link));
  }
  return policy;
}

std::vector<std::string> find_policy_warnings(const Value& file, const Policy& policy) {
  if (policy.queue_policy != QueuePolicy::conservative || policy.banks.size() < 2) return {};
  return {
      fmt::format("{}: fair share has no effect under the queue policy conservative, where every job is "
                  "booked as it arrives and only a higher priority displaces a booking; use hybrid for the "
                  "banks' shares to count",
                  file.at("policy").at("scheduler").at("queue-policy").place())};
}

}  // namespace tutti::broker
