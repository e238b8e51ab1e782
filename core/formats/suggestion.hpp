// Finds what a user probably meant by a name that is not known, for error messages.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tutti {

// The known name that `written` most likely misspells or shortens, if any is close. Close is one slip of the
// keyboard, or two in a long name. Letter case does not count, and neither does '_' for '-'.
std::optional<std::string_view> nearest_name(std::string_view written,
                                             std::span<const std::string_view> known);

// The known name for what other schedulers call `written`, or else the nearest name.
std::optional<std::string_view> meant_name(std::string_view written, std::span<const std::string_view> known);

// Returns the end of an error message: "did you mean 'nodes'?", or else "expected one of: a, b, c".
std::string suggestion(std::string_view written, std::span<const std::string_view> known);

}  // namespace tutti
