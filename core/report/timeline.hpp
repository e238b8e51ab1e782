// Draws the clusters' bookings against time, as text for a terminal or as SVG.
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
  std::vector<Window> windows;  // the windows in which some job could run, if one was given

  TUTTI_FIELDS(span, clusters, bookings, load, windows)
};

// Returns the span from `start` until a little after the last booking or window.
Interval natural_span(const Timeline& timeline, Time start);

// No line is longer than `width` characters. A width below 40 is taken as 40.
std::string draw_text(const Timeline& timeline, int width, bool colour);

// A note goes beside the title.
std::string draw_svg(const Timeline& timeline, const std::string& note = {});

}  // namespace tutti::report
