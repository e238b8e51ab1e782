// A timeline laid out on a grid of columns, ready to be drawn in any medium.
#pragma once

#include <string>
#include <vector>

#include "core/report/timeline.hpp"

namespace tutti::report {

struct Bar {
  int from = 0;  // columns, half-open
  int to = 0;
  std::string text;
  std::size_t hue = 0;  // the same for all of a job's parts
};

struct ChartRow {
  std::string label;
  std::vector<Bar> bars;       // in order
  std::vector<double> levels;  // or, for each column, the share of the cluster in use
};

struct Tick {
  int column = 0;
  std::string text;
};

struct Chart {
  std::string title;
  std::vector<Tick> ticks;
  std::vector<ChartRow> rows;
};

Chart lay_out(const Timeline& timeline, int columns, int max_ticks);

}  // namespace tutti::report
