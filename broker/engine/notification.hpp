// Something that a job's owner has asked to be told.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "core/protocol/views.hpp"

namespace tutti::broker {

struct ArraySummary {
  std::int64_t members = 0;
  std::map<std::string, std::int64_t> counts;  // by state
  std::string not_completed;  // the indexes of members that have ended so, as `--array` takes them

  TUTTI_FIELDS(members, counts, not_completed)
};

// The administrator's command gets these fields as JSON.
struct Notification {
  std::int64_t id = 0;  // the same if it is delivered twice
  Instant time{};
  JobId job{};  // for a summary, the array's
  JobState state = JobState::pending;
  std::string to;
  std::string user;
  std::string name;
  Labels labels;
  int attempt = 1;
  std::string text;
  std::optional<ArrayMember> array;
  std::optional<ArraySummary> summary;

  TUTTI_FIELDS(id, time, job, state, to, user, name, labels, attempt, text, array, summary)
};

}  // namespace tutti::broker
