// Where each run of a job's parts left its log. A requeued part may run on another cluster each time.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/model/ids.hpp"

namespace tutti::broker {

struct LogLocations {
  struct Entry {
    int run = 1;
    Attempt attempt{};
    std::string part;
    std::string cluster;

    TUTTI_FIELDS(run, attempt, part, cluster)
  };

  void note_go(int run, Attempt attempt, const std::string& part, const std::string& cluster) {
    entries.push_back({run, attempt, part, cluster});
  }

  // The part's first run that has at least this number, or null. A go that started nothing is followed by
  // another with the same number, so the last of those counts.
  [[nodiscard]] const Entry* first_from(const std::string& part, std::int64_t run) const {
    const Entry* found = nullptr;
    for (const Entry& entry : entries) {
      if (entry.part == part && entry.run >= run && (found == nullptr || entry.run == found->run))
        found = &entry;
    }
    return found;
  }

  std::vector<Entry> entries;  // in the order in which the parts were given their go

  TUTTI_FIELDS(entries)
};

}  // namespace tutti::broker
