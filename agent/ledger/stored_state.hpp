// What a ledger keeps in the agent's store, and how that is turned into records and back.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "agent/ledger/booking.hpp"
#include "core/model/record.hpp"
#include "core/protocol/peer.hpp"

namespace tutti::agent {

// The one record that is about the cluster as a whole, rather than a booking or a job.
struct LedgerHeader {
  peer::HistoryPosition last_seen;
  JobId highest_job{};  // the highest id ever committed here, which a restored broker must not reuse
  std::vector<DrainView> drains;

  TUTTI_FIELDS(last_seen, highest_job, drains)
};

// Everything that a ledger reads from its store when it starts.
struct StoredLedger {
  LedgerHeader header;
  std::vector<Booking> bookings;
  std::map<JobId, Attempt> started;  // for each job, the latest attempt that got a go here
};

StoredLedger read_stored_ledger(std::span<const Record> records);

Record header_record(const LedgerHeader& header);

// Given a null booking or no attempt, these functions return a write that deletes the record.
Record booking_record(BookingKey key, const Booking* booking);
Record started_record(JobId job, std::optional<Attempt> attempt);

}  // namespace tutti::agent
