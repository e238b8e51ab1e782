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

std::string key_of_array(JobId array) { return fmt::format("{}[]", array); }
std::string description_key(const Job& job) {
  return job.array ? key_of_array(job.array->id) : fmt::format("{}", job.id);
}

// Takes the launches out of a job's or an array's description if they are large, and returns whether they
// are.
bool drop_large_launches(auto& owner) {
  const std::size_t bytes = launch_bytes(*owner.spec);
  if (bytes <= most_bytes_in_memory) return false;
  owner.bytes_on_disk = static_cast<std::int64_t>(bytes);
  owner.spec = std::make_shared<const JobSpec>(without_launches(*owner.spec));
  return true;
}

}  // namespace

std::size_t estimated_bytes(const Launch& launch) {
  std::size_t bytes = 0;
  for (const std::string* text : {&launch.script, &launch.jobspec, &launch.workdir, &launch.output,
                                  &launch.error_output, &launch.account, &launch.qos, &launch.image})
    bytes += text->size();
  for (const auto* words : {&launch.command, &launch.arguments, &launch.saved_files}) {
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
  for (const auto& [key, value] : spec.labels) bytes += text_bytes(key) + text_bytes(value);
  if (spec.array) bytes += spec.array->ranges.size() * sizeof(IndexRange);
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

std::size_t estimated_bytes(const JobArray& array) {
  return estimated_bytes(*array.spec) + static_cast<std::size_t>(array.bytes_on_disk) +
         array.indexes.size() * sizeof(std::int64_t);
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

void DescriptionStore::store_if_large(Job& job) {
  if (!settings_.durable) return;
  const std::shared_ptr<const JobSpec> whole = job.spec;
  if (!job.array) {
    if (drop_large_launches(job)) unwritten_[description_key(job)] = encode(*whole);
    return;
  }
  JobSpec described = *whole;
  described.array = job.array->array_spec();
  unwritten_[description_key(job)] = encode(described);
  drop_large_launches(*job.array);
  job.spec = job.array->spec;
  job.bytes_on_disk = job.array->bytes_on_disk;
}

void DescriptionStore::store(Job& job) {
  if (!settings_.durable || job.array || job.bytes_on_disk > 0) return;
  job.bytes_on_disk = std::ssize(unwritten_[description_key(job)] = encode(*job.spec));
}

void DescriptionStore::erase(JobId job) { unwritten_[fmt::format("{}", job)] = ""; }
void DescriptionStore::erase_array(JobId array) { unwritten_[key_of_array(array)] = ""; }

JobSpec DescriptionStore::read(const std::string& key) const {
  const auto unwritten = unwritten_.find(key);
  const std::string body =
      unwritten != unwritten_.end() ? unwritten->second : read_(std::string(description_kind), key);
  invariant(!body.empty(), "a description is stored for as long as a job refers to it");
  return decode<JobSpec>(body);
}

std::shared_ptr<const JobSpec> DescriptionStore::with_launches(const Job& job) const {
  return job.bytes_on_disk == 0 ? job.spec : std::make_shared<const JobSpec>(read(description_key(job)));
}

std::optional<JobSpec> DescriptionStore::whole(const Job& job) const {
  if (!settings_.durable || (!job.array && job.bytes_on_disk == 0))
    return job.is_over() ? std::nullopt : std::optional{*job.spec};
  JobSpec stored = read(description_key(job));
  JobSpec spec = *job.spec;
  spec.parts = std::move(stored.parts);
  spec.links = std::move(stored.links);
  return spec;
}

std::shared_ptr<JobArray> DescriptionStore::read_array(const Record& record) const {
  auto stored = decode<ArrayRecord>(record.body);
  JobSpec description = read(key_of_array(stored.id));
  const auto array = std::make_shared<JobArray>(std::move(stored), std::move(description));
  array->is_accepted = true;
  drop_large_launches(*array);
  return array;
}

std::vector<Record> DescriptionStore::take_writes() {
  std::vector<Record> writes;
  for (auto& [key, body] : std::exchange(unwritten_, {}))
    writes.push_back({std::string(description_kind), key, std::move(body)});
  return writes;
}

void store_descriptions_apart(std::vector<Record>& records) {
  std::vector<Record> descriptions;
  for (Record& record : records) {
    if (record.kind != "job") continue;
    Job job = read_job(record);
    const std::shared_ptr<const JobSpec> whole = job.spec;
    if (job.is_over() || !drop_large_launches(job)) continue;
    record.body = encode_job(job);
    descriptions.push_back({std::string(description_kind), description_key(job), encode(*whole)});
  }
  std::ranges::move(descriptions, std::back_inserter(records));
}

}  // namespace tutti::broker
