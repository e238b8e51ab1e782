// Parses the #SBATCH lines of a script into options, as sbatch does, without interpreting the options.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/formats/value.hpp"

namespace tutti {

// Returns a map for each component of a heterogeneous job, or just one. It leads from each option's full
// name, such as "--nodes", to its last value. An option that sbatch does not have is kept if it can be one of
// a site's plugin. A line that looks like a directive but is not read adds a sentence to `notes`. Throws
// InputError.
std::vector<Value> read_sbatch_directives(std::string_view script, std::string_view origin,
                                          std::vector<std::string>& notes);

// Whether sbatch itself has an option of this name, or one that it abbreviates.
bool is_sbatch_option(std::string_view name);

}  // namespace tutti
