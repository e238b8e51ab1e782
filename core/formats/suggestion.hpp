// Finds what a user probably meant by a misspelt name, for error messages.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tutti {

// The known name that `written` most likely misspells, if any is close.
std::optional<std::string_view> nearest_name(std::string_view written,
                                             std::span<const std::string_view> known);

// Returns the end of an error message: "did you mean 'nodes'?", or else "expected one of: a, b, c".
std::string suggestion(std::string_view written, std::span<const std::string_view> known);

}  // namespace tutti
