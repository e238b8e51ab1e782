#include "core/report/timeline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/report/chart.hpp"

namespace tutti::report {
namespace {

// A name in a label comes from a peer, so replace every character that is unsafe in a terminal or in XML.
std::string label_text(std::string text, std::size_t length) {
  text.resize(std::min(text.size(), length));
  std::ranges::replace_if(
      text,
      [](char letter) {
        return letter < ' ' || letter > '~' || letter == '<' || letter == '>' || letter == '&';
      },
      '?');
  return text;
}

// Leaves the label out if the whole job id does not fit, since a shortened id would look like another job's.
std::string bar_label(const Bar& bar, std::size_t length) {
  return std::min(bar.text.find(' '), bar.text.size()) <= length ? label_text(bar.text, length) : "";
}

std::string bar_cells(const Bar& bar, bool colour) {
  const auto width = static_cast<std::size_t>(bar.to - bar.from);
  if (colour)
    return fmt::format("\x1b[30;{}m{:{}}\x1b[0m", 41 + (bar.hue + 1) % 6, bar_label(bar, width), width);
  if (width < 3) return width == 1 ? "|" : "[]";
  return fmt::format("[{:=<{}}]", bar_label(bar, width - 2), width - 2);
}

std::string row_cells(const ChartRow& row, bool colour) {
  constexpr std::array blocks{"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::string cells;
  for (const double level : row.levels) cells += blocks[static_cast<std::size_t>(std::ceil(level * 8))];
  int column = 0;
  for (const auto& bar : row.bars) {
    cells.append(bar.from - column, ' ').append(bar_cells(bar, colour));
    column = bar.to;
  }
  return cells;
}

constexpr int svg_margin = 150;
constexpr int svg_columns = 800;
constexpr int svg_row_height = 22;

std::string svg_text(int x, int y, const std::string& text, std::size_t length = 64) {
  return fmt::format("<text x='{}' y='{}'>{}</text>\n", x, y, label_text(text, length));
}

std::string svg_of_row(const ChartRow& row, int top) {
  constexpr std::array hues{"#8fd19e", "#f2cf7e", "#9ec5fe", "#d8b4e2",
                            "#8edbd6", "#f1a9a0", "#c5cbd3", "#fdb777"};
  constexpr int height = svg_row_height - 4;
  auto svg = svg_text(row.label.starts_with(' ') ? 20 : 8, top + 14, row.label, 19);
  if (!row.levels.empty()) {
    svg += fmt::format("<path fill='#6c757d' stroke='#6c757d' d='M{} {}", svg_margin, top + height);
    for (auto run = row.levels.begin(); run != row.levels.end();) {
      const double level = *run;
      run = std::find_if(run, row.levels.end(), [level](double other) { return other != level; });
      svg += fmt::format("V{:.1f}H{}", top + height * (1 - level), svg_margin + (run - row.levels.begin()));
    }
    svg += fmt::format("V{}Z'/>\n", top + height);
  }
  for (const auto& bar : row.bars) {
    svg += fmt::format("<rect x='{}' y='{}' width='{}' height='{}' rx='3' fill='{}' stroke='white'/>\n",
                       svg_margin + bar.from, top, bar.to - bar.from, height, hues[bar.hue % hues.size()]);
    svg += svg_text(svg_margin + bar.from + 4, top + 14, bar_label(bar, (bar.to - bar.from) / 8));
  }
  return svg;
}

}  // namespace

std::string draw_text(const Timeline& timeline, int width, bool colour) {
  constexpr int margin = 16;
  const int columns = std::max(width, 40) - margin;
  const auto chart = lay_out(timeline, columns, columns / 11);
  std::string axis(columns, ' ');
  for (const auto& tick : chart.ticks) {
    if (tick.column + std::ssize(tick.text) < columns)
      axis.replace(tick.column, tick.text.size() + 1, "|" + tick.text);
  }
  auto text = fmt::format("{}\n{:{}}{}\n", chart.title, "", margin, axis);
  for (const auto& row : chart.rows)
    text += fmt::format("{:{}}{}\n", label_text(row.label, margin - 1), margin, row_cells(row, colour));
  return text;
}

std::string draw_svg(const Timeline& timeline, const std::string& note) {
  const auto chart = lay_out(timeline, svg_columns, 9);
  int top = 2 * svg_row_height + 4;
  const auto height = top + std::ssize(chart.rows) * svg_row_height + 4;
  auto svg = fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{}' height='{}' font-family='monospace' "
      "font-size='12'>\n"
      "<rect width='100%' height='100%' fill='white'/>\n{}",
      svg_margin + svg_columns + 60, height, svg_text(8, 16, chart.title));
  if (!note.empty()) svg += svg_text(svg_margin + svg_columns / 2, 16, note);
  for (const auto& tick : chart.ticks) {
    svg += fmt::format("<path d='M{} {}V{}' stroke='#dee2e6'/>\n", svg_margin + tick.column,
                       svg_row_height + 4, height);
    svg += svg_text(svg_margin + tick.column + 3, svg_row_height + 16, tick.text);
  }
  for (const auto& row : chart.rows) svg += svg_of_row(row, std::exchange(top, top + svg_row_height));
  return svg + "</svg>\n";
}

}  // namespace tutti::report
