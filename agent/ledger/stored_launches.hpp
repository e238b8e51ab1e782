// A part's command, script and environment can take megabytes, and are needed only to hand the part to its
// shepherd. So a large launch is written to a record of its own, once, and is not kept in memory.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "agent/ledger/booking.hpp"
#include "core/model/record.hpp"

namespace tutti::agent {

inline constexpr std::string_view launch_kind = "launch";

class StoredLaunches {
 public:
  // Without a reader, every launch stays in memory.
  explicit StoredLaunches(RecordReader read) : read_(std::move(read)) {}

  // Call for a booking that has just been committed. Its large launches move to `writes`.
  void add(Booking& booking, std::vector<Record>& writes);
  // Call for a booking that was read from the store.
  void restore(Booking& booking);
  // Call for a booking that is gone.
  void erase(BookingKey key, std::vector<Record>& writes);

 private:
  void attach_reader(BookingSpec& spec, std::size_t part);

  RecordReader read_;
  std::multimap<BookingKey, std::size_t> parts_;  // whose launches are on disk
};

}  // namespace tutti::agent
