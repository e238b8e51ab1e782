// Output for people. Whatever passes through here cannot drive a terminal.
#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <vector>

#include "core/model/time.hpp"
#include "core/report/json.hpp"

namespace tutti::cli {

using TableRow = std::vector<std::string>;

// Aligned columns; an empty cell shows as "-".
void print_table(const std::vector<TableRow>& rows);

void print_line(std::string_view text);

// A message, on standard error.
void print_notice(std::string_view text);

template <class T>
void print_json(const T& value) {
  fmt::print("{}\n", report::json_of(value));
}

// A file that an option names. "-" is standard output.
void write_output(const std::string& path, const std::string& text);

// In the local zone; empty if it is unknown or never comes.
std::string local_time_text(std::optional<Time> time);

std::string duration_text(std::optional<Seconds> duration);

// "4 nodes, 128 cores"
std::string size_text(const Size& size);

// Quoted where need be, and never read by a spreadsheet as a formula.
std::string csv_field(std::string_view text);

}  // namespace tutti::cli
