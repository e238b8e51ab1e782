// Finds what a script's commands expect of the place where they run.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/formats/shell_commands.hpp"
#include "core/model/job.hpp"

namespace tutti {

// The commands and the first few variables that the script uses and only one batch system provides. Variables
// that are in `given`, or that the script sets itself, do not count.
std::vector<BackendFeature> backend_features_in(std::string_view script, const Variables& given);

// The first thing that shows that the script expects the folder that it was submitted from: a path that
// starts with "./" or "../", or the variable in which its scheduler names that folder.
std::optional<ShellWord> first_use_of_submit_folder(std::string_view script);

}  // namespace tutti
