// What the state machines hand to their daemons, besides messages.
#pragma once

#include <optional>
#include <string>

#include "core/model/ids.hpp"

namespace tutti {

// One entry of a store. As a write, an empty body deletes the entry.
struct Record {
  std::string kind;
  std::string key;
  std::string body;

  bool operator==(const Record&) const = default;
};

struct LogLine {
  enum class Level { debug, info, warning };

  Level level = Level::info;
  std::optional<JobId> job;
  std::string cluster;
  std::string text;
};

}  // namespace tutti
