#pragma once

#include <cstdint>

namespace tutti {

constexpr std::int64_t divide_up(std::int64_t amount, std::int64_t by) { return (amount + by - 1) / by; }

}  // namespace tutti
