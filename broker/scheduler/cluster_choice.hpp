// Narrows a search to the clusters that suit each part of its job.
#pragma once

#include "broker/clusters/federation.hpp"
#include "broker/placement/search_request.hpp"

namespace tutti::broker {

// Fills in the request's `unsuited`, and the `barred` and `lacks_features` of its clusters.
void keep_to_suitable_clusters(const Federation& federation, bool keeps_to_commands, SearchRequest& request);

}  // namespace tutti::broker
