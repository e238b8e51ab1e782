// A job's record in the broker's store.
#pragma once

#include <string>

#include "broker/jobs/job.hpp"
#include "core/model/record.hpp"

namespace tutti::broker {

std::string encode_job(const Job& job);

// `arrays` must have the job's array, if it is a member of one. Throws DecodeError if the record is damaged.
Job read_job(const Record& record, const JobArrays& arrays = {});

}  // namespace tutti::broker
