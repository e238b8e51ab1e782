// Small operations on text, for parsing input and for quoting it in messages.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tutti {

// Returns the text without the white space around it.
std::string_view trimmed(std::string_view text);

// Empty text gives no fields, rather than one empty field.
std::vector<std::string_view> split(std::string_view text, char separator);

std::string lower_case(std::string_view text);

// Reads decimal digits. Returns nothing if the text has anything else, or if the number is too large.
std::optional<std::int64_t> parse_digits(std::string_view text);

// Prepares text to be shown in a message: shortens it, replaces control characters, and adds single quotes.
std::string excerpt(std::string_view text);

// Returns the text as one word of a POSIX shell.
std::string quoted_for_shell(std::string_view text);

// Escapes control characters and invalid UTF-8, as in "\x1b", so that the text cannot control a terminal.
std::string printable(std::string_view text);

}  // namespace tutti
