#include "broker/jobs/stored_description.hpp"

#include <fmt/format.h>

#include <utility>

#include "broker/jobs/stored_job.hpp"
#include "core/model/invariant.hpp"
#include "core/protocol/codec.hpp"

namespace tutti::broker {
namespace {

// Launches of up to this size cost less in the job's own record than in a second one.
constexpr std::size_t most_bytes_in_memory = 4096;

std::size_t text_bytes(const std::string& text) { return sizeof(std::string) + text.size(); }

std::size_t launch_bytes(const JobSpec& spec) {
  std::size_t bytes = 0;
  for (const PartSpec& part : spec.parts) {
    bytes += estimated_bytes(part.launch);
    for (const auto& [cluster, overrides] : part.per_cluster) bytes += estimated_bytes(overrides.launch);
  }
  return bytes;
}

// A go needs to know only whether a part has an output file, so the first byte of its name will do.
Launch what_the_broker_needs(const Launch& launch) {
  Launch kept = what_placement_needs(launch);
  kept.output = launch.output.substr(0, 1);
  kept.error_output = launch.error_output.substr(0, 1);
  return kept;
}

}  // namespace

std::size_t estimated_bytes(const Launch& launch) {
  std::size_t bytes = 0;
  for (const std::string* text : {&launch.script, &launch.jobspec, &launch.workdir, &launch.output,
                                  &launch.error_output, &launch.account, &launch.qos})
    bytes += text->size();
  for (const auto* words : {&launch.command, &launch.arguments}) {
    for (const std::string& word : *words) bytes += text_bytes(word);
  }
  for (const Variables* variables : {&launch.env, &launch.sbatch_options, &launch.extra_options}) {
    for (const auto& [name, value] : *variables) bytes += text_bytes(name) + text_bytes(value);
  }
  return bytes;
}

std::size_t estimated_bytes(const JobSpec& spec) {
  std::size_t bytes = sizeof spec + spec.name.size() + launch_bytes(spec) +
                      spec.links.size() * sizeof(LinkSpec) + spec.dependencies.size() * sizeof(Dependency);
  for (const PartSpec& part : spec.parts) {
    bytes += sizeof part + estimated_bytes(part.request) + part.files.estimated_bytes();
    for (const BackendFeature& feature : part.features) bytes += sizeof feature + feature.name.size();
    for (const std::string& cluster : part.clusters) bytes += text_bytes(cluster);
    for (const auto& [cluster, overrides] : part.per_cluster)
      bytes +=
          text_bytes(cluster) + sizeof overrides + overrides.partition.size() + overrides.reservation.size();
  }
  return bytes;
}

std::size_t estimated_bytes(const Job& job) {
  return estimated_bytes(*job.spec) + static_cast<std::size_t>(job.bytes_on_disk);
}

JobSpec without_launches(const JobSpec& spec) {
  JobSpec rest = spec;
  for (PartSpec& part : rest.parts) {
    // Assigning alone would keep the strings' memory.
    std::exchange(part.launch, what_the_broker_needs(part.launch));
    for (auto& [cluster, overrides] : part.per_cluster)
      std::exchange(overrides.launch, what_the_broker_needs(overrides.launch));
  }
  return rest;
}

std::optional<Record> description_write(Job& job) {
  const auto record = [&](std::string body) {
    return Record{std::string(description_kind), fmt::format("{}", job.id), std::move(body)};
  };
  if (job.is_over())
    return std::exchange(job.bytes_on_disk, 0) > 0 ? std::optional{record("")} : std::nullopt;
  const std::size_t bytes = launch_bytes(*job.spec);
  if (job.bytes_on_disk > 0 || bytes <= most_bytes_in_memory) return std::nullopt;
  job.bytes_on_disk = static_cast<std::int64_t>(bytes);
  return record(
      encode(*std::exchange(job.spec, std::make_shared<const JobSpec>(without_launches(*job.spec)))));
}

std::shared_ptr<const JobSpec> with_launches(const Job& job, const RecordReader& read) {
  if (job.bytes_on_disk == 0) return job.spec;
  const std::string body = read(std::string(description_kind), fmt::format("{}", job.id));
  invariant(!body.empty(), "a job's description is stored until the job has ended");
  return std::make_shared<const JobSpec>(decode<JobSpec>(body));
}

void store_descriptions_apart(std::vector<Record>& records) {
  std::vector<Record> descriptions;
  for (Record& record : records) {
    if (record.kind != "job") continue;
    Job job = read_job(record);
    auto description = description_write(job);
    if (!description) continue;
    record.body = encode_job(job);
    descriptions.push_back(*std::move(description));
  }
  std::ranges::move(descriptions, std::back_inserter(records));
}

}  // namespace tutti::broker
