#include "broker/web/timeline_layout.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/report/chart.hpp"
#include "core/report/drains.hpp"

namespace tutti::web {
namespace {

using report::share_of;
using Shares = std::vector<std::pair<Interval, double>>;

Shares shares_of(std::span<const LoadView> load, const ClusterView& cluster) {
  Shares shares;
  for (const LoadView& each : load) {
    if (each.cluster == cluster.name)
      shares.emplace_back(each.interval, share_of(each.nodes, cluster.size.nodes));
  }
  return shares;
}

}  // namespace

std::optional<Interval> time_on_cluster(const PartView& part) {
  if (!part.start || !part.end || (is_final(part.state) && !part.finished)) return std::nullopt;
  return Interval{*part.start, std::max(part.finished.value_or(*part.end), *part.start + Seconds{1})};
}

TimelineLayout::TimelineLayout(Interval span, int columns, std::span<const ClusterView> clusters,
                               std::span<const LoadView> load, std::span<const JobView> all_jobs)
    : span_(span), columns_(columns), rows_(clusters.size(), std::vector<Row>(most_rows, Row(columns))) {
  std::map<std::string_view, std::vector<const PartView*>> parts;
  for (const JobView& job : all_jobs) {
    for (const PartView& part : job.parts) parts[part.cluster].push_back(&part);
  }
  for (const ClusterView& cluster : clusters) {
    Shares booked;
    for (const PartView* part : parts[cluster.name]) {
      if (const auto time = time_on_cluster(*part))
        booked.emplace_back(*time, share_of(part->size.cores, cluster.size.cores));
    }
    TimelineLane& lane = lanes_.emplace_back(TimelineLane{
        cluster.name, levels_of(booked), levels_of(shares_of(report::drained_spans(cluster), cluster)),
        levels_of(shares_of(load, cluster))});
    // An agent counts drains among its site's load.
    for (int column = 0; column < columns; ++column)
      lane.site[column] = std::max(lane.site[column] - lane.drained[column], 0);
  }
}

double TimelineLayout::column_of(Time time) const {
  const std::chrono::duration<double> offset = std::clamp(time, span_.start, span_.end) - span_.start;
  return offset / span_.length() * columns_;
}

// A column's level is its mean. So a step within a column is shared between that column and the next.
std::vector<int> TimelineLayout::levels_of(std::span<const std::pair<Interval, double>> shares) const {
  std::vector<double> steps(columns_ + 2);
  const auto add_step = [&](Time time, double height) {
    const double at = column_of(time);
    const auto column = static_cast<std::size_t>(at);
    steps[column] += height * (std::floor(at) + 1 - at);
    steps[column + 1] += height * (at - std::floor(at));
  };
  for (const auto& [interval, share] : shares) {
    add_step(interval.start, share);
    add_step(interval.end, -share);
  }
  std::vector<int> levels;
  for (double level = 0; const double step : std::span(steps).first(columns_))
    levels.push_back(static_cast<int>(std::lround(100 * std::clamp(level += step, 0.0, 1.0))));
  return levels;
}

// A bar takes at least one column, which the page makes wide enough to click.
std::pair<int, int> TimelineLayout::columns_of(const TimelineBar& bar) const {
  const int from = std::min(static_cast<int>(std::lround(column_of(bar.start))), columns_ - 1);
  return {from, std::max(static_cast<int>(std::lround(column_of(bar.end))), from + 1)};
}

bool TimelineLayout::is_free(const TimelineBar& bar) const {
  const Row& row = rows_[bar.lane][bar.row];
  const auto [from, to] = columns_of(bar);
  return std::find(row.begin() + from, row.begin() + to, true) == row.begin() + to;
}

void TimelineLayout::mark(const TimelineBar& bar, bool taken) {
  Row& row = rows_[bar.lane][bar.row];
  const auto [from, to] = columns_of(bar);
  std::fill(row.begin() + from, row.begin() + to, taken);
}

void TimelineLayout::draw(const JobView& job) {
  std::vector<TimelineBar> bars;
  bool fits = true;
  for (const PartView& part : job.parts) {
    const auto time = time_on_cluster(part);
    const auto lane = std::ranges::find(lanes_, part.cluster, &TimelineLane::cluster);
    if (!time || !time->overlaps(span_) || lane == lanes_.end()) continue;
    TimelineBar& bar = bars.emplace_back(
        TimelineBar{part.name, static_cast<std::size_t>(lane - lanes_.begin()), 0, time->start, time->end,
                    part.state, part.guarantee == Guarantee::estimated && part.state < JobState::running});
    while (bar.row < most_rows && !is_free(bar)) ++bar.row;
    bar.row < most_rows ? mark(bar, true) : void(fits = false);
  }
  for (const TimelineBar& bar : bars) {
    TimelineLane& lane = lanes_[bar.lane];
    fits ? void(lane.rows = std::max(lane.rows, bar.row + 1)) : void(++lane.hidden);
    if (!fits && bar.row < most_rows) mark(bar, false);
  }
  if (fits && !bars.empty()) jobs_.push_back({job.id, job.name, job.user, std::move(bars)});
}

}  // namespace tutti::web
