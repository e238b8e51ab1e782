// The bodies of the latest records that were written or read, up to a total size. A job's description is
// mostly needed soon after it was written, and an array's again for every member. Each would cost a round
// trip.
#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <string>
#include <utility>

#include "core/model/record.hpp"

namespace tutti::broker {

class RecordCache {
 public:
  explicit RecordCache(std::size_t most_bytes) : most_bytes_(most_bytes) {}

  // Null if it is not kept.
  [[nodiscard]] const std::string* find(const std::string& kind, const std::string& key);
  // As in a store, an empty body deletes the record.
  void put(const Record& record);

 private:
  using Name = std::pair<std::string, std::string>;

  void erase(const Name& name);

  std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::list<Record> records_;  // the most recently used first
  std::map<Name, std::list<Record>::iterator> places_;
};

}  // namespace tutti::broker
