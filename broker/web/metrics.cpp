#include "broker/web/metrics.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "core/formats/json.hpp"
#include "core/model/text.hpp"

namespace tutti::web {
namespace {

double in_seconds(Span span) { return span.count(); }

std::string family(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP tutti_{0} {2}\n# TYPE tutti_{0} {1}\n", name, type, help);
}

std::string counter(std::string_view name, std::string_view help, std::int64_t count) {
  return family(name, "counter", help) + fmt::format("tutti_{} {}\n", name, count);
}

std::string flag_gauge(std::string_view name, std::string_view help, bool is_set) {
  return family(name, "gauge", help) + fmt::format("tutti_{} {:d}\n", name, is_set);
}

// A cluster's name needs no escaping: enrolment admits only letters, digits, '_' and '-'.
template <class Reading>
std::string cluster_gauge(std::span<const ClusterView> clusters, std::string_view name, std::string_view help,
                          Reading reading) {
  auto text = family(name, "gauge", help);
  for (const auto& cluster : clusters)
    text += fmt::format("tutti_{}{{cluster=\"{}\"}} {}\n", name, cluster.name, reading(cluster));
  return text;
}

}  // namespace

// Without control characters, a JSON string is a label's value.
std::string role_metrics(bool leads, bool store_is_up, std::string_view leader_url) {
  return flag_gauge("leader", "Whether this broker leads.", leads) +
         flag_gauge("store_up", "Whether this broker's store answers.", store_is_up) +
         family("leader_info", "gauge", "The leader's address, as far as this broker knows.") +
         (leader_url.empty()
              ? ""
              : fmt::format("tutti_leader_info{{address={}}} 1\n", json_string(printable(leader_url))));
}

void Histogram::observe(Span span) {
  ++counts_[std::ranges::lower_bound(bounds_, in_seconds(span)) - bounds_.begin()];
  sum_ += span;
}

std::string Histogram::text(std::string_view name, std::string_view help) const {
  auto text = family(name, "histogram", help);
  std::int64_t total = 0;
  for (std::size_t index = 0; index < counts_.size(); ++index) {
    total += counts_[index];
    text += fmt::format("tutti_{}_bucket{{le=\"{}\"}} {}\n", name,
                        index < bounds_.size() ? fmt::format("{}", bounds_[index]) : "+Inf", total);
  }
  return text + fmt::format("tutti_{0}_sum {1}\ntutti_{0}_count {2}\n", name, in_seconds(sum_), total);
}

void Metrics::record(const broker::Measurement& measurement) {
  const std::scoped_lock lock(mutex_);
  using Kind = broker::Measurement::Kind;
  switch (measurement.kind) {
    case Kind::wait:
      return wait_.observe(measurement.span);
    case Kind::commit_latency:
      return commit_latency_.observe(measurement.span);
    case Kind::start_skew:
      return start_skew_.observe(measurement.span);
    case Kind::refusal:
      ++refusals_;
      return;
    case Kind::preemption:
      ++preemptions_;
      return;
  }
}

void Metrics::record_write(Span taken) {
  const std::scoped_lock lock(mutex_);
  store_write_.observe(taken);
}

std::string Metrics::text(const LeaderStatus& status) const {
  const auto& [store_is_up, url, jobs_by_state, clusters] = status;
  const std::scoped_lock lock(mutex_);
  auto text = family("jobs", "gauge", "Jobs that the broker keeps, by state.");
  for (const auto word : words(JobState{})) {
    const auto counted = jobs_by_state.find(*from_word<JobState>(word));
    text += fmt::format("tutti_jobs{{state=\"{}\"}} {}\n", word,
                        counted == jobs_by_state.end() ? 0 : counted->second);
  }
  return text + role_metrics(true, store_is_up, url) +
         store_write_.text("store_write_seconds",
                           "From the start of a write to the store until it is durable.") +
         wait_.text("wait_seconds", "From a job's submission to its start.") +
         commit_latency_.text("commit_latency_seconds",
                              "From submission to reserved, for jobs booked at their first try.") +
         start_skew_.text("start_skew_seconds", "From the start of a job's first part to that of its last.") +
         counter("refusals_total", "Jobs refused at submission.", refusals_) +
         counter("preemptions_total", "Jobs preempted.", preemptions_) +
         cluster_gauge(clusters, "cluster_up", "Whether the cluster can take bookings.",
                       [](auto& cluster) { return int{cluster.up}; }) +
         cluster_gauge(clusters, "cluster_nodes", "The cluster's nodes.",
                       [](auto& cluster) { return cluster.size.nodes; }) +
         cluster_gauge(clusters, "cluster_last_heard_timestamp_seconds",
                       "When its agent was last heard; 0 for never.",
                       [](auto& cluster) {
                         return in_seconds(cluster.last_heard.value_or(Instant{}).time_since_epoch());
                       }) +
         cluster_gauge(clusters, "cluster_clock_offset_seconds",
                       "How far its agent's clock is from the broker's.",
                       [](auto& cluster) { return in_seconds(cluster.clock_offset); });
}

}  // namespace tutti::web
