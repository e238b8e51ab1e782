// Works out which reservations to ask sites for, so that a job could run at a given place and time.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "broker/clusters/federation.hpp"
#include "broker/placement/search_request.hpp"
#include "core/protocol/client.hpp"

namespace tutti::broker {

// Has the search treat these clusters as if they would grant any reservation that their own load leaves room
// for.
void assume_granted(const Federation& federation, const std::set<std::string>& clusters,
                    SearchRequest& request);

// One reservation for each of those clusters that the placement uses, and for each that only estimates. They
// are in whole minutes, with the time that starting and stopping take.
std::vector<client::ReservationToRequest> reservations_to_request(const Federation& federation,
                                                                  const SearchRequest& request,
                                                                  const Placement& placement);

}  // namespace tutti::broker
