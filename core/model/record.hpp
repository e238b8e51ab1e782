// What the broker's engine and the agent's ledger, which do no I/O, hand to their daemons besides messages:
// records to store and lines to log.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/model/ids.hpp"

namespace tutti {

// One entry of a store. Writing a record with an empty body deletes the entry.
struct Record {
  std::string kind;
  std::string key;
  std::string body;

  bool operator==(const Record&) const = default;
};

// Returns the body of a record that has been stored.
using RecordReader = std::function<std::string(const std::string& kind, const std::string& key)>;

struct LogLine {
  enum class Level { debug, info, warning };

  Level level = Level::info;
  std::optional<JobId> job;
  std::string cluster;
  std::string text;
};

}  // namespace tutti
