// Reads a batch script as a job, whichever scheduler's directives it has.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/formats/submitter.hpp"
#include "core/model/job.hpp"

namespace tutti {

// A note has these words if the script seems to expect the folder that it was submitted from.
inline constexpr std::string_view home_folder_note = "starts in your home folder";

bool looks_like_script(std::string_view text);

// Throws InputError, naming the option, if an option cannot be honoured. Whatever Tutti does differently from
// the script's own scheduler adds a sentence to `notes`. A `workdir` replaces the script's own.
JobSpec read_script(std::string_view text, std::string_view origin, const Submitter& submitter,
                    std::vector<std::string>& notes, std::string_view workdir = {});

}  // namespace tutti
