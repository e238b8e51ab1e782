// Parses Slurm's expressions over node features into a constraint.
#pragma once

#include <string_view>

#include "core/model/request.hpp"

namespace tutti {

// Reads the value of sbatch's --constraint, such as "ib&(a100|h100)". Throws InputError.
Constraint parse_features(std::string_view text);

}  // namespace tutti
