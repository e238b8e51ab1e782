#include "core/report/drains.hpp"

#include <algorithm>
#include <map>
#include <string>

#include "core/model/hostlist.hpp"

namespace tutti::report {

std::vector<LoadView> drained_spans(const ClusterView& cluster) {
  std::multimap<Time, std::pair<const DrainView*, int>> changes;
  for (const DrainView& drain : cluster.drains) {
    changes.insert({drain.interval.start, {&drain, 1}});
    changes.insert({drain.interval.end, {&drain, -1}});
  }

  std::vector<LoadView> spans;
  std::map<std::string, int> drains_by_host;
  int whole_drains = 0;
  for (Time since{}; const auto& [time, change] : changes) {
    const std::int64_t nodes =
        whole_drains > 0 ? cluster.size.nodes : std::min(std::ssize(drains_by_host), cluster.size.nodes);
    if (nodes > 0 && since < time) spans.push_back({cluster.name, {since, time}, nodes});
    since = time;

    const auto [drain, step] = change;
    if (drain->hosts.empty()) whole_drains += step;
    each_host(drain->hosts, [&](const std::string& host) {
      drains_by_host[host] += step;
      if (drains_by_host[host] == 0) drains_by_host.erase(host);
    });
  }
  return spans;
}

}  // namespace tutti::report
