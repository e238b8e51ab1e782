#include "client/cli/terminal.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <fstream>

#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti::cli {
namespace {

std::string cell_text(const std::string& cell) { return cell.empty() ? "-" : printable(cell); }

std::size_t characters_in(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

void print_table(const std::vector<TableRow>& rows) {
  constexpr std::size_t widest_padding = 40;  // one long cell should not push every row aside
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::clamp(characters_in(cell_text(row[column])), widths[column], widest_padding);
    }
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t column = 0; column + 1 < row.size(); ++column)
      line += fmt::format("{:{}}  ", cell_text(row[column]), widths[column]);
    fmt::print("{}{}\n", line, cell_text(row.back()));
  }
}

void print_line(std::string_view text) { fmt::print("{}\n", printable(text)); }

void print_notice(std::string_view text) {
  std::fflush(stdout);
  std::fputs(fmt::format("tutti: {}\n", printable(text)).c_str(), stderr);
}

void write_output(const std::string& path, const std::string& text) {
  if (path == "-") return fmt::print("{}", text);
  if (!(std::ofstream(path) << text << std::flush))
    throw InputError(fmt::format("cannot write {}: {}", path, std::generic_category().message(errno)));
}

std::string local_time_text(std::optional<Time> time) {
  if (!time || *time >= never) return "";
  return fmt::format("{:%F %T}", local_fields(*time));
}

std::string duration_text(std::optional<Seconds> duration) { return duration ? to_text(*duration) : ""; }

std::string size_text(const Size& size) {
  std::string text;
  for (const auto& [count, unit] :
       {std::pair{size.nodes, "node"}, {size.cores, "core"}, {size.gpus, "GPU"}}) {
    if (count > 0)
      text += fmt::format("{}{} {}{}", text.empty() ? "" : ", ", count, unit, count == 1 ? "" : "s");
  }
  return text;
}

std::string csv_field(std::string_view text) {
  auto field = printable(text);
  if (field.find_first_of("=+-@") == 0) field.insert(0, "'");
  if (field.find_first_of(",\"") == std::string::npos) return field;
  std::string quoted = "\"";
  for (const char letter : field) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace tutti::cli
