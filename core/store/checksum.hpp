// A database notices damage to its own structures but not to the values in them, so each record has a
// checksum.
#pragma once

#include <cstdint>

#include "core/model/record.hpp"

namespace tutti {

std::int64_t checksum(const Record& record);

}  // namespace tutti
