// A job's commands, scripts and environments can take megabytes, and are needed only to send its commits. So
// a large description is written to a record of its own, once, and the broker keeps the rest of it in memory.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/jobs/job.hpp"
#include "core/model/record.hpp"

namespace tutti::broker {

inline constexpr std::string_view description_kind = "description";

// These estimate how many bytes each takes, in memory or in a message. A job's include those on disk.
std::size_t estimated_bytes(const Launch& launch);
std::size_t estimated_bytes(const JobSpec& spec);
std::size_t estimated_bytes(const Job& job);

// The description with only what planning and starting need of each launch, such as its account and QOS.
JobSpec without_launches(const JobSpec& spec);

// Call before a job is stored. If its launches are large, this takes them from the job and returns the record
// that has them. Once the job has ended, it returns the deletion of that record.
std::optional<Record> description_write(Job& job);

// A description that has all of the job's launches. Its times may be out of date.
std::shared_ptr<const JobSpec> with_launches(const Job& job, const RecordReader& read);

// The migration from version 1 of the store, which has every description in its job's record.
void store_descriptions_apart(std::vector<Record>& records);

}  // namespace tutti::broker
