// The results of `tutti doctor` that read alike for every batch system.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "agent/ledger/site_view.hpp"
#include "core/command/diagnosis.hpp"

namespace tutti::agent {

// `release` is the site's, and `tried` the one that Tutti was run on.
Diagnosis version_diagnosis(const std::string& release, std::string_view tried, bool is_tried);

// `usable` describes each partition or queue that the account may use. `refusal` says why another may not be.
Diagnosis limits_diagnosis(const std::string& account, std::span<const std::string> usable,
                           const std::string& refusal, std::string remedy);

// Each of `others` names one of the site's reservations, and says why it is not offered.
Diagnosis granted_diagnosis(std::span<const GrantedReservation> granted, std::span<const std::string> others);

// A node's clock showed `node_time` at some time between `asked` and now.
Diagnosis node_clock_diagnosis(Time node_time, Instant asked);

}  // namespace tutti::agent
