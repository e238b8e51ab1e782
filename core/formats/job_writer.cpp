#include "core/formats/job_writer.hpp"

#include <algorithm>

#include "core/formats/quantities.hpp"
#include "core/formats/value_builder.hpp"

namespace tutti {
namespace {

template <class T>
std::string text_if_any(const std::optional<T>& value) {
  return value ? to_text(*value) : "";
}

std::string warning_key_text(const WarningSignal& warning) {
  const bool is_usual = warning.target == WarningSignal::Target::handlers;
  return fmt::format("{}{}{}@{}", is_usual ? "" : to_word(warning.target), is_usual ? "" : ":",
                     warning.signal, to_text(warning.before));
}

Value link_entry(const LinkSpec& link) {
  std::string bandwidth = bandwidth_text(link.bits_per_second);
  if (link.bits_per_second > 0 && parse_bandwidth(bandwidth) != link.bits_per_second)
    bandwidth = fmt::format("{}b/s", link.bits_per_second);
  return MapBuilder()
      .texts("between", std::array{link.from, link.to})
      .text("bandwidth", link.bits_per_second > 0 ? bandwidth : "")
      .text("max-latency", link.max_latency ? fmt::format("{}us", link.max_latency->count()) : "")
      .map;
}

void put_campaign_keys(MapBuilder& file, const JobSpec& job) {
  file.text("array", text_if_any(job.array))
      .pairs("labels", job.labels)
      .flag("same-clusters", job.same_clusters);
  if (job.restarts) {
    std::vector<std::string> causes;
    if (job.restarts->on_timeout) causes.emplace_back("timeout");
    if (job.restarts->on_failure) causes.emplace_back("failed");
    for (const int code : job.restarts->on_exit_codes) causes.push_back(fmt::to_string(code));
    file.put("restarts", MapBuilder().texts("when", causes).count("max", job.restarts->max).map);
  }
  if (job.notify) {
    std::vector<std::string_view> when(job.notify->when.size());
    std::ranges::transform(job.notify->when, when.begin(), to_word<Notify::When>);
    file.put("notify", MapBuilder()
                           .texts("when", when)
                           .text("to", job.notify->to)
                           .flag("each-member", job.notify->each_member)
                           .map);
  }
}

// Those on jobs whose outputs it takes follow from its inputs.
std::vector<std::string> stated_dependencies(const JobSpec& job) {
  JobSpec implied{.parts = job.parts};
  add_implied_settings(implied);
  if (implied.dependencies != job.dependencies) implied.dependencies.clear();
  std::vector<std::string> stated;
  for (const Dependency& dependency : job.dependencies) {
    if (std::ranges::count(implied.dependencies, dependency) == 0) stated.push_back(to_text(dependency));
  }
  return stated;
}

}  // namespace

Value job_file_of(const JobSpec& job) {
  MapBuilder file;
  file.words("name", job.name)
      .text("duration", text_if_any(job.duration))
      .text("max-duration", text_if_any(job.max_duration))
      .text("not-before", text_if_any(job.not_before))
      .text("start", text_if_any(job.start))
      .text("late-start", job.late_start > Seconds{0} ? to_text(job.late_start) : "")
      .text("deadline", text_if_any(job.deadline))
      .text("prefer", job.prefer == Preference::earliest ? "" : std::string(to_word(job.prefer)))
      .text("queue", job.queue)
      .text("bank", job.bank)
      .flag("preemptible", job.preemptible)
      .text("on-failure", job.on_failure == OnFailure::stop_all ? "" : std::string(to_word(job.on_failure)))
      .text("signal", job.warning ? warning_key_text(*job.warning) : "")
      .text("idle-budget", text_if_any(job.idle_budget))
      .texts("dependency", stated_dependencies(job));

  // A script's own directives may say otherwise.
  const bool has_script =
      std::ranges::any_of(job.parts, [](const PartSpec& part) { return !part.launch.script.empty(); });
  if (has_script || job.priority != default_priority) file.text("priority", fmt::to_string(job.priority));
  if (has_script || job.requeue) file.text("requeue", fmt::to_string(job.requeue));
  put_campaign_keys(file, job);

  Value parts = MapBuilder::list();
  std::ranges::transform(job.parts, std::back_inserter(parts.items), job_file_part_of);
  Value links = MapBuilder::list();
  std::ranges::transform(job.links, std::back_inserter(links.items), link_entry);
  return file.nested("parts", std::move(parts)).nested("links", std::move(links)).map;
}

}  // namespace tutti
