// Turns a booked part into the launch spec that its shepherd runs.
#pragma once

#include <string>
#include <string_view>

#include "agent/ledger/backend_messages.hpp"
#include "agent/shepherd/messages.hpp"
#include "core/process/account.hpp"

namespace tutti::agent {

// The launch spec that works on any cluster: the part's command or script, run once. A back end then adds its
// own launcher, such as srun.
LaunchSpec launch_spec_for(const BookingSpec& booking, std::size_t part, const Account& account);

// Fills in the patterns of sbatch's --output: %j or %A is the job's id, %x its name, %u the account, %N the
// part's first host and %p the part's name. A width, as in %4j, pads with zeros.
std::string output_name(std::string_view pattern, const BookingSpec& booking, std::size_t part);

// The path that a part's `workdir` means for this account.
std::string workdir_of(std::string_view workdir, const Account& account);

}  // namespace tutti::agent
