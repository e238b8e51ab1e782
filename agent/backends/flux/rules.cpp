#include "agent/backends/flux/rules.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/formats/quantities.hpp"

namespace tutti::agent {
namespace {

Limits size_limits(const Json& queue, const Json& config, const std::string& bound) {
  const auto count = [&](const char* name) -> std::optional<std::int64_t> {
    const Json limit = flux_limit(queue, config, fmt::format("job-size/{}/{}", bound, name));
    return limit.is_number_integer() && limit >= 0 ? std::optional{limit.get<std::int64_t>()} : std::nullopt;
  };
  return {{}, count("nnodes"), count("ncores"), count("ngpus")};
}

Seconds duration_limit(const Json& queue, const Json& config) {
  const Json limit = flux_limit(queue, config, "duration");
  if (limit.is_null()) return forever;
  const Seconds longest =
      parse_duration(limit.is_string() ? limit.get<std::string>() : limit.dump(), BareNumber::seconds);
  return longest > Seconds{0} ? longest : forever;
}

std::string queue_in_words(const std::string& name) {
  return name.empty() ? "its queue" : "its queue " + name;
}

// Flux counts what a jobspec names, and not the rest of a node that it takes whole.
Size as_flux_counts(const ResourceRequest& request, Size size) {
  const ResourceTotals totals = totals_of(request);
  if (!totals.whole) return {totals.nodes, size.cores, size.gpus};
  return {size.nodes, size.nodes * std::max<std::int64_t>(totals.each(totals.cores), 1),
          size.nodes * totals.each(totals.gpus)};
}

}  // namespace

Json flux_limit(const Json& queue, const Json& config, const std::string& path) {
  const Json::json_pointer pointer("/policy/limits/" + path);
  return queue.value(pointer, config.value(pointer, Json()));
}

FluxRules::FluxRules(const Json& config, const std::function<Json(const Json&)>& status_of) {
  Json queues = config.value("queues", Json::object());
  if (queues.empty()) queues[""] = Json::object();
  for (const auto& queue : queues.items()) {
    const Json status = status_of(queue.key().empty() ? Json::object() : Json{{"name", queue.key()}});
    queues_[queue.key()] = {duration_limit(queue.value(), config), size_limits(queue.value(), config, "min"),
                            size_limits(queue.value(), config, "max"), status.at("enable"),
                            status.at("start")};
  }
}

RuleVerdict FluxRules::check_part(const std::string& /*account*/, const Demand& demand, Size size) const {
  RuleVerdict verdict;
  const auto found = queues_.find(queues_.contains("") ? "" : demand.request.partition);
  if (found == queues_.end()) {
    verdict.refuse("needs a queue, since the instance has no default; name one with `partition`");
    return verdict;
  }
  const FluxQueue& queue = found->second;
  const std::string name = queue_in_words(found->first);
  if (!queue.enabled || !queue.started)
    verdict.closed = name + (queue.started ? " is disabled" : " is stopped");
  verdict.stopped = !queue.started;
  verdict.limit_time(queue.duration, name);

  const auto check = [&](std::int64_t wanted, auto limit, std::string_view what, std::string_view key) {
    const auto refuse = [&](std::string_view bound, std::int64_t amount) {
      verdict.refuse(
          fmt::format("needs {} {}, and the {} on {} of {} is {}", wanted, what, bound, key, name, amount),
          wanted < amount);
    };
    if (const auto most = queue.most.*limit; most && wanted > *most) refuse("limit", *most);
    if (const auto least = queue.least.*limit; least && wanted < *least) refuse("minimum", *least);
  };
  const Size counted = as_flux_counts(demand.request, size);
  check(counted.nodes, &Limits::nodes, "nodes", "nnodes");
  check(counted.cores, &Limits::cores, "cores", "ncores");
  check(counted.gpus, &Limits::gpus, "GPUs", "ngpus");
  return verdict;
}

std::string FluxRules::describe() const {
  std::vector<std::string> queues;
  queues.reserve(queues_.size());
  for (const auto& [name, queue] : queues_) {
    queues.push_back(
        fmt::format("{} has {}{}", queue_in_words(name),
                    queue.duration < forever ? "a time limit of " + to_text(queue.duration) : "no time limit",
                    queue.least == Limits{} && queue.most == Limits{} ? "" : " and limits on size"));
  }
  return fmt::to_string(fmt::join(queues, "; "));
}

}  // namespace tutti::agent
