// Lays a timeline out as rows of bars on a grid of columns. The text and the SVG drawings both
// start from this layout.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/report/timeline.hpp"

namespace tutti::report {

struct Bar {
  int from = 0;  // the first column
  int to = 0;    // one past the last column
  std::string text;
  std::size_t hue = 0;  // chooses the colour, and is the same for all of a job's parts
};

struct ChartRow {
  std::string label;
  std::vector<Bar> bars;       // in order
  std::vector<double> levels;  // instead of bars: the share of the cluster in use in each column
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

// How much of a cluster that is. A cluster that has yet to report has a size of 0.
double share_of(std::int64_t some, std::int64_t all);

Chart lay_out(const Timeline& timeline, int columns, int max_ticks);

}  // namespace tutti::report
