// Turns the resource options of an sbatch script, such as --nodes, --ntasks and --gres, into a part's
// request.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/formats/value.hpp"
#include "core/model/job.hpp"

namespace tutti {

// Whether read_sbatch_request() reads this option.
bool is_sbatch_resource_option(std::string_view option);

// Sets a part's request and its launcher's defaults from a script's options.
void read_sbatch_request(const Value& options, PartSpec& part, std::vector<std::string>& notes);

}  // namespace tutti
