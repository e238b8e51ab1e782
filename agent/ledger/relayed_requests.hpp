// What users and administrators ask of one cluster: its bookings, and to drain or resume its nodes.
#pragma once

#include <vector>

#include "agent/ledger/bookings.hpp"
#include "agent/ledger/holds.hpp"
#include "core/protocol/client.hpp"

namespace tutti::agent {

client::Bookings list_bookings(const std::string& cluster, const Holds& holds, const Bookings& bookings,
                               const BookingCalendar& diary, const client::ListBookings& request);

// Both throw InputError for a host that the cluster lacks. `drain` adds nothing on a dry run.
client::Done drain(const client::Drain& request, const BookingCalendar& diary, std::vector<DrainView>& drains,
                   Instant now);
client::Done resume(const client::Resume& request, const BookingCalendar& diary,
                    std::vector<DrainView>& drains);

}  // namespace tutti::agent
