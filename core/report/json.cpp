#include "core/report/json.hpp"

namespace tutti::report {

double hours_of(std::int64_t seconds) { return static_cast<double>(seconds) / 3600; }

std::string json_of_texts(const std::map<std::string, std::string>& texts) {
  std::string members;
  for (const auto& [name, text] : texts)
    members += fmt::format("{}{}:{}", members.empty() ? "" : ",", json_string(name), json_string(text));
  return "{" + members + "}";
}

JsonObject to_json_object(const BookingView& booking) {
  return JsonObject()
      .add("job", booking.job)
      .add("part", booking.part)
      .add("cluster", booking.cluster)
      .add("hosts", booking.hosts)
      .add_fields(booking.interval)
      .add("state", booking.committed ? "committed" : "held")
      .add("size", booking.size);
}

JsonObject to_json_object(const ClusterView& cluster) {
  return JsonObject()
      .add("name", cluster.name)
      .add("state", cluster.up ? "up" : "down")
      .add("reason", cluster.reason)
      .add("backend", cluster.backend)
      .add_fields(cluster.size)
      .add("guarantee", cluster.guarantee)
      .add("drains", cluster.drains)
      .add("last_heard", cluster.last_heard)
      .add("clock_offset", cluster.clock_offset);
}

JsonObject to_json_object(const DrainView& drain) {
  return JsonObject().add("hosts", drain.hosts).add_fields(drain.interval).add("reason", drain.reason);
}

JsonObject to_json_object(const Event& event) {
  return JsonObject()
      .add("cursor", event.cursor)
      .add("time", event.at)
      .add("job", event.job)
      .add("state", event.state)
      .add("text", event.text);
}

JsonObject to_json_object(const LoadView& load) {
  return JsonObject().add("cluster", load.cluster).add_fields(load.interval).add("nodes", load.nodes);
}

JsonObject to_json_object(const QueueView& queue) {
  return JsonObject()
      .add("name", queue.name)
      .add("default", queue.is_default)
      .add("default_duration", queue.default_duration)
      .add("max_duration", queue.max_duration)
      .add("min_size", queue.min_size)
      .add("max_size", queue.max_size)
      .add("requires", queue.properties)
      .add("use", queue.use);
}

JsonObject to_json_object(const UsageView& usage) {
  return JsonObject()
      .add("bank", usage.bank)
      .add("user", usage.user)
      .add("cluster", usage.cluster)
      .add("node_hours", hours_of(usage.seconds.nodes))
      .add("core_hours", hours_of(usage.seconds.cores))
      .add("gpu_hours", hours_of(usage.seconds.gpus));
}

JsonObject to_json_object(const client::Windows& found) {
  return JsonObject()
      .add("earliest", found.windows.empty() ? std::nullopt : std::optional{found.windows.front()})
      .add("longest", longest_of(found.windows))
      .add_fields(found);
}

}  // namespace tutti::report
