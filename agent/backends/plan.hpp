#pragma once

#include <string>
#include <string_view>

#include "agent/ledger/backend_messages.hpp"
#include "agent/shepherd/folder.hpp"

namespace tutti::agent {

// How a part runs anywhere: its command or script, once. A back end adds its launcher.
LaunchSpec plan_for(const BookingSpec& contract, std::size_t part, const Account& account);

// Fills in sbatch's patterns: %j or %A the job's id, %x its name, %u the account, %N the part's first host,
// and %p the part. A width, as in %4j, pads with zeros.
std::string output_name(std::string_view pattern, const BookingSpec& contract, std::size_t part);

}  // namespace tutti::agent
