// Small operations on text that readers share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tutti {

// Without the white space around it.
std::string_view trimmed(std::string_view text);

// Empty text has no pieces.
std::vector<std::string_view> split(std::string_view text, char separator);

std::string lower_case(std::string_view text);

// Decimal digits and nothing else. Empty also when the number does not fit.
std::optional<std::int64_t> parse_digits(std::string_view text);

// In single quotes, shortened and with control characters replaced, to be shown in a message.
std::string excerpt(std::string_view text);

// With control characters and invalid UTF-8 spelt out, as in "\x1b", so that it cannot drive a terminal.
std::string printable(std::string_view text);

}  // namespace tutti
