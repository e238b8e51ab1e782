#include "core/model/invariant.hpp"

#include <fmt/core.h>

#include <filesystem>

namespace tutti {

BrokenInvariant::BrokenInvariant(std::string_view statement, const std::source_location& where)
    : std::logic_error(fmt::format(
          "internal error at {}:{}: it should hold that {}; please report this, with the log",
          std::filesystem::path(where.file_name()).filename().string(), where.line(), statement)) {}

}  // namespace tutti
