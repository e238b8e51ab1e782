// A job's commands, scripts and environments can take megabytes, and are needed only to send its commits and
// to show what it ran. So a description is written to a record of its own, once: when the job is accepted if
// it is large or an array's, and otherwise when the job ends. The broker keeps the rest of it in memory.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/clusters/settings.hpp"
#include "broker/jobs/job.hpp"
#include "core/model/record.hpp"

namespace tutti::broker {

inline constexpr std::string_view description_kind = "description";

// These estimate how many bytes each takes, in memory or in a message. A job's include those on disk.
std::size_t estimated_bytes(const Launch& launch);
std::size_t estimated_bytes(const JobSpec& spec);
std::size_t estimated_bytes(const Job& job);
std::size_t estimated_bytes(const JobArray& array);

// The description with only what planning and starting need of each launch, such as its account and QOS.
JobSpec without_launches(const JobSpec& spec);

class DescriptionStore {
 public:
  explicit DescriptionStore(const Settings& settings, RecordReader read = {})
      : settings_(settings), read_(std::move(read)) {}

  // Call when a job, or the first member of an array, is accepted.
  void store_if_large(Job& job);
  // Call before anything is taken out of the job's parts. It does nothing if they are stored already.
  void store(Job& job);

  void erase(JobId job);
  void erase_array(JobId array);

  // A description that has all of the job's launches. Its times may be out of date.
  [[nodiscard]] std::shared_ptr<const JobSpec> with_launches(const Job& job) const;
  // The job's present settings, with its parts as they were submitted. Nothing if those are no longer kept.
  [[nodiscard]] std::optional<JobSpec> whole(const Job& job) const;
  [[nodiscard]] std::shared_ptr<JobArray> read_array(const Record& record) const;

  std::vector<Record> take_writes();

 private:
  [[nodiscard]] JobSpec read(const std::string& key) const;

  const Settings& settings_;
  RecordReader read_;
  std::map<std::string, std::string> unwritten_;  // bodies, by key
};

// The migration from version 1 of the store, which has every description in its job's record.
void store_descriptions_apart(std::vector<Record>& records);

}  // namespace tutti::broker
