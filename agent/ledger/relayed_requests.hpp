// The requests of users and administrators that the broker relays to one cluster: listing its bookings, and
// draining or resuming its nodes.
#pragma once

#include <string>
#include <vector>

#include "agent/ledger/booking_table.hpp"
#include "agent/ledger/hold_table.hpp"
#include "core/protocol/client.hpp"

namespace tutti::agent {

client::Bookings list_bookings(const std::string& cluster, const HoldTable& holds,
                               const BookingTable& bookings, const BookingCalendar& calendar,
                               const client::ListBookings& request);

// These two edit `drains`, except on a dry run. Both throw InputError for a host that the cluster lacks.
client::Done drain(const client::Drain& request, const BookingCalendar& calendar,
                   std::vector<DrainView>& drains, Instant now);
client::Done resume(const client::Resume& request, const BookingCalendar& calendar,
                    std::vector<DrainView>& drains);

}  // namespace tutti::agent
