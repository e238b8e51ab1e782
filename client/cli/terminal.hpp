// Prints the commands' output. Tables, lines and notices have their control characters escaped, so that text
// from another user, such as a job's name, cannot take over the terminal.
#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <vector>

#include "core/command/json_output.hpp"
#include "core/model/time.hpp"
#include "core/report/json.hpp"

namespace tutti::cli {

using TableRow = std::vector<std::string>;

// Prints the rows in aligned columns. An empty cell is shown as "-".
void print_table(const std::vector<TableRow>& rows);

void print_line(std::string_view text);

// Prints "tutti: " and the text on standard error. A failure to write there is ignored.
void print_notice(std::string_view text);

template <class T>
void print_json(const T& value) {
  print_json_text(report::json_of(value) + '\n');
}

// Writes a file that an option such as --svg names. The path "-" is standard output.
void write_output(const std::string& path, const std::string& text);

// Formats a time in the local zone. The result is empty for an unknown time and for `never`.
std::string local_time_text(std::optional<Time> time);

std::string duration_text(std::optional<Seconds> duration);

// Returns a text such as "4 nodes, 128 cores".
std::string size_text(const Size& size);

// Quotes the text if CSV requires that, and keeps a spreadsheet from reading it as a formula.
std::string csv_field(std::string_view text);

}  // namespace tutti::cli
