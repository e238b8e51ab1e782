#include "client/replay/plot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>
#include <vector>

namespace tutti::replay {
namespace {

constexpr double plot_left = 60;
constexpr double plot_width = 560;
constexpr double plot_bottom = 320;
constexpr double plot_height = 280;
constexpr double longest_wait_shown = 30 * 86'400;

double x_of_wait(double seconds) {
  return plot_left + plot_width * std::log(seconds) / std::log(longest_wait_shown);
}
double y_of_share(double share) { return plot_bottom - plot_height * share; }

std::string plot_label(double x, double y, std::string_view anchor, std::string_view text,
                       std::string_view colour = "#333") {
  return fmt::format(R"(<text x="{:.0f}" y="{:.0f}" text-anchor="{}" fill="{}">{}</text>)", x, y, anchor,
                     colour, text);
}

std::string plot_axes() {
  std::string svg =
      plot_label(plot_left, 22, "start", "Share of jobs that had started, by time since submission");
  for (const auto& [seconds, text] : {std::pair(1.0, "1 s"),
                                      {60.0, "1 min"},
                                      {3600.0, "1 h"},
                                      {86'400.0, "1 day"},
                                      {604'800.0, "1 week"}}) {
    svg += fmt::format(R"(<path d="M{:.0f} {}v-{}" stroke="#ddd"/>)", x_of_wait(seconds), plot_bottom,
                       plot_height);
    svg += plot_label(x_of_wait(seconds), plot_bottom + 20, "middle", text);
  }
  for (const int percent : {0, 25, 50, 75, 100}) {
    const double y = y_of_share(percent / 100.0);
    svg += fmt::format(R"(<path d="M{} {:.0f}h{}" stroke="#ddd"/>)", plot_left, y, plot_width);
    svg += plot_label(plot_left - 8, y + 4, "end", fmt::format("{}%", percent));
  }
  return svg;
}

std::string plot_curve(const ReplayResult& result, bool crossing) {
  std::vector<double> waits;
  for (std::size_t index = 0; index < result.jobs.size(); ++index) {
    if (result.jobs[index].is_cross_cluster() == crossing)
      waits.push_back(static_cast<double>(result.waits[index].count()));
  }
  if (waits.empty()) return "";
  std::ranges::sort(waits);
  constexpr int samples = 140;
  std::string points;
  for (int sample = 0; sample <= samples; ++sample) {
    const double wait = std::pow(longest_wait_shown, static_cast<double>(sample) / samples);
    const auto started = static_cast<double>(std::ranges::upper_bound(waits, wait) - waits.begin());
    points += fmt::format("{:.1f},{:.1f} ", x_of_wait(wait),
                          y_of_share(started / static_cast<double>(waits.size())));
  }
  const auto* const colour = crossing ? "#d55e00" : "#0072b2";
  return fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="2"/>)", points, colour) +
         plot_label(plot_left + plot_width - 8, plot_bottom - (crossing ? 12 : 30), "end",
                    crossing ? "jobs across clusters" : "local jobs", colour);
}

}  // namespace

std::string waits_as_svg(const ReplayResult& result) {
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 350" font-family="sans-serif" font-size="13">)"
      R"(<rect width="640" height="350" fill="white"/>{}{}{}</svg>{})",
      plot_axes(), plot_curve(result, false), plot_curve(result, true), '\n');
}

}  // namespace tutti::replay
