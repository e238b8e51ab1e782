// What users and administrators ask of one cluster: its bookings, and to drain or resume its nodes.
#pragma once

#include <vector>

#include "core/ledger/bookings.hpp"
#include "core/ledger/holds.hpp"
#include "core/protocol/client.hpp"

namespace tutti {

client::Bookings list_bookings(const std::string& cluster, const Holds& holds, const Bookings& bookings,
                               const Diary& diary, const client::ListBookings& request);

// Both throw InputError for a host that the cluster lacks. `drain` adds nothing on a dry run.
client::Done drain(const client::Drain& request, const Diary& diary, std::vector<DrainView>& drains,
                   Instant now);
client::Done resume(const client::Resume& request, const Diary& diary, std::vector<DrainView>& drains);

}  // namespace tutti
