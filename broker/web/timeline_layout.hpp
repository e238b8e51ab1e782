// Lays out the status page's timeline. However many jobs there are, the result has a bounded size: each
// cluster gets its use as levels, and as many jobs as fit in a few rows.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/protocol/views.hpp"

namespace tutti::web {

// When the part ran, or is to run. Nothing if it has no such time.
std::optional<Interval> time_on_cluster(const PartView& part);

struct TimelineBar {
  std::string part;
  std::size_t lane = 0;
  std::size_t row = 0;
  Time start{};
  Time end{};
  JobState state{};
  bool estimated = false;

  TUTTI_FIELDS(part, lane, row, start, end, state, estimated)
};

struct TimelineJob {
  JobId id{};
  std::string name;
  std::string user;
  std::vector<TimelineBar> bars;

  TUTTI_FIELDS(id, name, user, bars)
};

struct TimelineLane {
  std::string cluster;
  // For each column, the percentage of the cluster that is taken by Tutti's jobs, by drains, and by the site.
  std::vector<int> booked;
  std::vector<int> drained;
  std::vector<int> site;
  std::size_t rows = 0;
  std::int64_t hidden = 0;  // parts that were to be drawn, and did not fit

  TUTTI_FIELDS(cluster, booked, drained, site, rows, hidden)
};

class TimelineLayout {
 public:
  static constexpr std::size_t most_rows = 8;

  TimelineLayout(Interval span, int columns, std::span<const ClusterView> clusters,
                 std::span<const LoadView> load, std::span<const JobView> all_jobs);

  // Draws all of the job's parts, or none. Earlier calls get the first choice of rows.
  void draw(const JobView& job);

  [[nodiscard]] const std::vector<TimelineLane>& lanes() const { return lanes_; }
  [[nodiscard]] const std::vector<TimelineJob>& jobs() const { return jobs_; }

 private:
  using Row = std::vector<bool>;  // whether each column is taken

  [[nodiscard]] double column_of(Time time) const;
  [[nodiscard]] std::vector<int> levels_of(std::span<const std::pair<Interval, double>> shares) const;
  void mark(const TimelineBar& bar, bool taken);
  [[nodiscard]] bool is_free(const TimelineBar& bar) const;
  [[nodiscard]] std::pair<int, int> columns_of(const TimelineBar& bar) const;

  Interval span_;
  int columns_;
  std::vector<TimelineLane> lanes_;
  std::vector<std::vector<Row>> rows_;  // by lane
  std::vector<TimelineJob> jobs_;
};

}  // namespace tutti::web
