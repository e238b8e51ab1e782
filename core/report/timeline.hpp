// Clusters against time, for a terminal or as SVG.
#pragma once

#include <string>
#include <vector>

#include "core/model/window.hpp"
#include "core/protocol/views.hpp"

namespace tutti::report {

struct Timeline {
  Interval span;
  std::vector<ClusterView> clusters;
  std::vector<BookingView> bookings;
  std::vector<LoadView> load;
  std::vector<Window> windows;  // of a job that is being planned

  TUTTI_FIELDS(span, clusters, bookings, load, windows)
};

// From `start` until just after the last thing that happens.
Interval natural_span(const Timeline& timeline, Time start);

// No line is longer than `width` characters, given at least 40.
std::string draw_text(const Timeline& timeline, int width, bool colour);

std::string draw_svg(const Timeline& timeline);

}  // namespace tutti::report
