// The part of `tutti timeline` that `tutti demo` also uses.
#pragma once

#include "core/report/timeline.hpp"

namespace tutti::cli {

// Draws the timeline as wide as the terminal, and in colour unless NO_COLOR is set.
void print_timeline(const report::Timeline& timeline);

}  // namespace tutti::cli
