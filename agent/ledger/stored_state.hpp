// What a ledger stores, and the records that hold it.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "agent/ledger/booking.hpp"
#include "core/model/record.hpp"
#include "core/protocol/peer.hpp"

namespace tutti::agent {

struct LedgerHeader {
  peer::HistoryPosition last_seen;
  JobId highest_job{};
  std::vector<DrainView> drains;

  TUTTI_FIELDS(last_seen, highest_job, drains)
};

struct LedgerArchive {
  LedgerHeader header;
  std::vector<Booking> bookings;
  std::map<JobId, Attempt> started;
};

LedgerArchive read_archive(std::span<const Record> records);

Record header_record(const LedgerHeader& header);

// Each deletes the record if given nothing to put in it.
Record booking_record(BookingKey key, const Booking* booking);
Record started_record(JobId job, std::optional<Attempt> attempt);

}  // namespace tutti::agent
