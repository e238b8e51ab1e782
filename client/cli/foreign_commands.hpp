// Points the users of other schedulers to the command of `tutti` that does what they typed.
#pragma once

#include <optional>
#include <string_view>

namespace tutti::cli {

// Returns "jobs" for "squeue", or nothing for a word that is not known from Slurm, Flux, PBS or LSF.
std::optional<std::string_view> counterpart_of(std::string_view command);

}  // namespace tutti::cli
