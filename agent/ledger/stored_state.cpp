#include "agent/ledger/stored_state.hpp"

#include <fmt/format.h>

#include <utility>

#include "core/protocol/codec.hpp"

namespace tutti::agent {
namespace {

struct StoredBooking {
  BookingSpec spec;
  BookingRecord state;

  TUTTI_FIELDS(spec, state)
  TUTTI_WIRE_NAMES({"spec", "contract"})
};

}  // namespace

StoredLedger read_stored_ledger(std::span<const Record> records) {
  StoredLedger ledger;
  for (const auto& [kind, key, body] : records) {
    if (kind == "ledger") {
      ledger.header = decode<LedgerHeader>(body);
    } else if (kind == "booking") {
      auto [spec, state] = decode<StoredBooking>(body);
      ledger.bookings.push_back({std::move(state), std::make_shared<BookingSpec>(std::move(spec))});
    } else if (kind == "started") {
      const auto [job, attempt] = decode<BookingKey>(body);
      ledger.started[job] = attempt;
    }
  }
  return ledger;
}

Record header_record(const LedgerHeader& header) { return {"ledger", "header", encode(header)}; }

Record booking_record(BookingKey key, const Booking* booking) {
  return {"booking", fmt::format("{}.{}", key.job, key.attempt),
          booking != nullptr ? encode(StoredBooking{*booking->spec, *booking}) : ""};
}

Record started_record(JobId job, std::optional<Attempt> attempt) {
  return {"started", fmt::format("{}", job), attempt ? encode(BookingKey{job, *attempt}) : ""};
}

}  // namespace tutti::agent
