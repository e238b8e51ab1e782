#include "agent/backends/kubernetes/rules.hpp"

#include <fmt/core.h>

#include "agent/backends/batch/resource_totals.hpp"
#include "agent/backends/kubernetes/objects.hpp"
#include "agent/backends/kubernetes/settings.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

// "requests.cpu" and "limits.cpu" both count "cpu", and "requests.nvidia.com/gpu" counts "gpu". A pod's
// limits equal its requests.
std::string resource_counted_by(const std::string& key) {
  if (key == "count/pods") return "pods";
  if (key == "count/jobs.batch" || key == "count/secrets" || key == "secrets") return "parts";
  if (key.starts_with("count/")) return "";
  const std::size_t slash = key.find('/');
  return lower_case(key.substr(slash != std::string::npos ? slash + 1 : key.find('.') + 1));
}

std::string quantity_text(const std::string& resource, std::int64_t amount) {
  if (resource == "cpu") return fmt::format("{}", static_cast<double>(amount) / milli);
  return resource == "memory" ? fmt::format("{}Mi", amount >> 20) : std::to_string(amount);
}

}  // namespace

RuleVerdict KubernetesRules::check_part(const std::string& account, const Demand& demand, Size size) const {
  Amounts use;
  add_use(use, demand, size);
  return {.refusal = find_excess(account, use)};
}

std::optional<std::string> KubernetesRules::check_parts_together(const std::string& account,
                                                                 std::span<const Demand> demands,
                                                                 std::span<const Size> sizes) const {
  for (const Demand& starting : demands) {
    Amounts use;
    for (std::size_t index = 0; index < demands.size(); ++index) {
      const Interval runs = demands[index].interval_at({});
      if (runs.start <= Time{starting.offset} && Time{starting.offset} < runs.end)
        add_use(use, demands[index], sizes[index]);
    }
    if (const auto excess = find_excess(account, use)) return *excess + "; the job's other parts count too";
  }
  return std::nullopt;
}

AllocationRules KubernetesRules::allocation_rules(const std::string& /*partition*/) const {
  return {.shares_nodes = true, .counts_memory = true, .def_mem_per_cpu = policy_.memory_per_core};
}

void KubernetesRules::add_use(Amounts& use, const Demand& demand, Size size) const {
  constexpr std::int64_t most_mb = std::int64_t{1} << 34;
  const ResourceTotals totals = totals_of(demand.request);
  ++use["parts"];
  use["pods"] += size.nodes;
  use["cpu"] += size.cores * milli;
  use["gpu"] += size.gpus;
  use["memory"] +=
      std::min(totals.memory_mb > 0 ? totals.memory_mb : size.cores * policy_.memory_per_core, most_mb) << 20;
  for (const auto& [name, amount] : totals.gres) use[name] += amount;
}

std::optional<std::string> KubernetesRules::find_excess(const std::string& account,
                                                        const Amounts& use) const {
  const auto quotas = policy_.quotas.find(ServiceAccount(account).in_namespace);
  if (quotas == policy_.quotas.end()) return std::nullopt;
  for (const auto& [name, hard] : quotas->second) {
    for (const auto& [key, most] : hard) {
      const std::string resource = resource_counted_by(key);
      if (const std::int64_t wanted = amount_of(use, resource); wanted > most) {
        return fmt::format("needs {} of {}, and the quota {} of the namespace {} allows {}",
                           quantity_text(resource, wanted), key, name, quotas->first,
                           quantity_text(resource, most));
      }
    }
  }
  return std::nullopt;
}

}  // namespace tutti::agent
