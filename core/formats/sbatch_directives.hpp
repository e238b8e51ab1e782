// The syntax of #SBATCH lines.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/formats/value.hpp"

namespace tutti {

// A map from each option's full name, such as "--nodes", to its last value. Lines that look like directives
// and are not read get a sentence in `notes`. Throws InputError.
Value read_sbatch_directives(std::string_view script, std::string_view origin,
                             std::vector<std::string>& notes);

}  // namespace tutti
