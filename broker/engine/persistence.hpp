// The broker's records.
#pragma once

#include <span>
#include <vector>

#include "broker/engine/world.hpp"
#include "core/model/record.hpp"

namespace tutti::broker {

Job read_job(const Record& record);

class Persistence {
 public:
  explicit Persistence(World& world) : world_(world) {}

  // Returns whether the store is a backup.
  bool load(std::span<const Record> records, std::uint64_t life);

  // Everything that has changed since the last call.
  std::vector<Record> take_writes();

 private:
  World& world_;

  bool is_backup_ = false;
};

}  // namespace tutti::broker
