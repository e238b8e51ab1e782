#include "core/report/chart.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/report/drains.hpp"

namespace tutti::report {
namespace {

constexpr std::size_t max_job_rows = 6;  // for one cluster

class Grid {
 public:
  Grid(Interval span, int columns) : span_(span), columns_(columns) {}

  // An interval that overlaps the span gets a bar at least one column wide. Any other gets an empty bar.
  [[nodiscard]] Bar bar(Interval interval, std::string text = {}, std::size_t hue = 0) const {
    if (!interval.overlaps(span_)) return {};
    const int from = std::min(column(interval.start), columns_ - 1);
    return {from, std::max(from + 1, column(interval.end)), std::move(text), hue};
  }

  [[nodiscard]] std::vector<Tick> ticks(int most) const {
    constexpr std::array steps{1,   2,   5,    10,   15,   30,    60,    120,  300,
                               600, 900, 1800, 3600, 7200, 10800, 21600, 43200};
    const auto least = span_.length().count() / most + 1;
    const auto* const round = std::ranges::lower_bound(steps, least);
    const Seconds step =
        round == steps.end() ? std::chrono::ceil<std::chrono::days>(Seconds{least}) : Seconds{*round};
    const auto* const format = step < Seconds{60}            ? "{:%T}"
                               : step < std::chrono::days{1} ? "{:%R}"
                                                             : "{:%b %d}";
    const auto past_round =
        (span_.start.time_since_epoch() + Seconds{local_fields(span_.start).tm_gmtoff}) % step;
    std::vector<Tick> ticks;
    for (auto time = span_.start + (step - past_round) % step; time < span_.end; time += step) {
      const std::tm fields = local_fields(time);
      const bool begins_day = step >= std::chrono::hours{1} && fields.tm_hour == 0;
      ticks.push_back({column(time), fmt::format(fmt::runtime(begins_day ? "{:%b %d}" : format), fields)});
    }
    return ticks;
  }

  void add_level(ChartRow& row, Interval interval, double share) const {
    row.levels.resize(columns_);
    const auto covered = bar(interval);
    for (int at = covered.from; at < covered.to; ++at) row.levels[at] = std::min(1.0, row.levels[at] + share);
  }

 private:
  [[nodiscard]] int column(Time time) const {
    const std::chrono::duration<double> offset = std::clamp(time, span_.start, span_.end) - span_.start;
    return static_cast<int>(std::lround(offset / span_.length() * columns_));
  }

  Interval span_;
  int columns_;
};

// Puts each bar in the first row that has room. Bars that fit in no row are only counted, in a last
// row such as "3 more".
std::vector<ChartRow> pack_into_rows(std::vector<Bar> bars) {
  std::erase_if(bars, [](const Bar& bar) { return bar.from == bar.to; });
  std::ranges::sort(bars, {}, [](const Bar& bar) { return std::tie(bar.from, bar.hue); });
  std::vector<ChartRow> rows;
  int hidden = 0;
  for (auto& bar : bars) {
    const auto row_with_room =
        std::ranges::find_if(rows, [&](const ChartRow& row) { return row.bars.back().to <= bar.from; });
    if (row_with_room != rows.end()) {
      row_with_room->bars.push_back(std::move(bar));
    } else if (rows.size() < max_job_rows) {
      rows.push_back({.bars = {std::move(bar)}});
    } else {
      ++hidden;
    }
  }
  if (hidden > 0) rows.push_back({.label = fmt::format("  {} more", hidden)});
  return rows;
}

Seconds rounded(Seconds span) {
  return span < std::chrono::hours{1} ? span : std::chrono::round<std::chrono::minutes>(span);
}

void add_cluster_rows(const Timeline& timeline, const ClusterView& cluster, const Grid& grid,
                      std::vector<ChartRow>& rows) {
  ChartRow use{.label = cluster.name + (cluster.up ? "" : " (down)")};
  ChartRow site{.label = "  site"};
  std::vector<Bar> bars;
  grid.add_level(use, timeline.span, 0);
  // An agent's load includes its drains. One that is down reports none, but the broker knows its drains.
  std::vector<LoadView> loads;
  std::ranges::copy_if(timeline.load, std::back_inserter(loads),
                       [&](const LoadView& load) { return load.cluster == cluster.name; });
  if (loads.empty()) loads = drained_spans(cluster);
  for (const auto& load : loads) {
    for (auto* row : {&use, &site})
      grid.add_level(*row, load.interval, share_of(load.nodes, cluster.size.nodes));
  }
  for (const auto& booking : timeline.bookings) {
    if (booking.cluster != cluster.name) continue;
    grid.add_level(use, booking.interval, share_of(booking.size.cores, cluster.size.cores));
    bars.push_back(grid.bar(booking.interval, fmt::format("{} {}", booking.job, booking.part),
                            static_cast<std::size_t>(booking.job)));
  }
  rows.push_back(std::move(use));
  if (!site.levels.empty()) rows.push_back(std::move(site));
  std::ranges::move(pack_into_rows(std::move(bars)), std::back_inserter(rows));
}

}  // namespace

double share_of(std::int64_t some, std::int64_t all) {
  return static_cast<double>(some) / static_cast<double>(std::max<std::int64_t>(all, 1));
}

Interval natural_span(const Timeline& timeline, Time start) {
  Time last = start;
  const auto reach = [&](Interval interval) {
    last = std::max(last, interval.end < never ? interval.end : interval.start);
  };
  for (const auto& booking : timeline.bookings) reach(booking.interval);
  for (const auto& window : timeline.windows) reach(window);
  if (last == start) last += std::chrono::hours{20};
  return {start, last + (last - start) / 5 + Seconds{1}};
}

Chart lay_out(const Timeline& timeline, int columns, int max_ticks) {
  const Grid grid(timeline.span, columns);
  Chart chart{.title = fmt::format("{:%F %T %Z}, and the next {}", local_fields(timeline.span.start),
                                   to_text(rounded(timeline.span.length()))),
              .ticks = grid.ticks(max_ticks)};
  for (const auto& cluster : timeline.clusters) add_cluster_rows(timeline, cluster, grid, chart.rows);
  std::vector<Bar> windows;
  windows.reserve(timeline.windows.size());
  for (const auto& window : timeline.windows) windows.push_back(grid.bar(window, to_text(window.length())));
  auto rows = pack_into_rows(std::move(windows));
  if (!rows.empty()) rows.front().label = "windows";
  std::ranges::move(rows, std::back_inserter(chart.rows));
  return chart;
}

}  // namespace tutti::report
