// Parses the #SBATCH lines of a script into options, as sbatch does, without interpreting the options.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/formats/value.hpp"

namespace tutti {

// Returns a map from each option's full name, such as "--nodes", to its last value. A line that looks like a
// directive but is not read adds a sentence to `notes`. Throws InputError.
Value read_sbatch_directives(std::string_view script, std::string_view origin,
                             std::vector<std::string>& notes);

}  // namespace tutti
