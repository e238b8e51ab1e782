#include "agent/backends/flux/housekeeping.hpp"

#include <algorithm>

#include "core/model/idset.hpp"

namespace tutti::agent {

void Housekeeping::add_to(SiteState& site, const Json& config, const Json& stats, Time now) {
  using Kind = SiteState::Load::Kind;
  site.has_epilog = !stats.value(Json::json_pointer("/config/command"), "").empty() ||
                    config.contains(Json::json_pointer("/job-manager/housekeeping")) ||
                    config.contains(Json::json_pointer("/job-manager/epilog"));
  if (!site.has_epilog) return;

  for (const Json& allocation : stats.value("running", Json::object())) {
    const std::string ranks = allocation.at("allocated");
    const Time began{Seconds{static_cast<std::int64_t>(allocation.at("t_start").get<double>())}};
    if (ranks.empty()) continue;
    const auto last = busy_.find(parse_id_ranges(ranks).front().first);
    const BusyNode before = last != busy_.end() ? last->second : BusyNode{};
    site.load.push_back({{ranks, {began, std::max(before.held_until, now + Seconds{1})}},
                         Kind::completing,
                         "",
                         before.cleaning ? std::min(before.since, began) : began});
  }

  std::map<std::int64_t, BusyNode> busy;
  for (const auto& [load, kind, job, epilog_from] : site.load) {
    if (kind != Kind::taken && kind != Kind::completing) continue;
    const bool cleaning = kind == Kind::completing;
    for (const std::int64_t rank : parse_idset(load.ranks))
      busy[rank] = {load.interval.end, cleaning ? epilog_from : now, cleaning};
  }
  std::optional<Seconds> longest;
  for (const auto& [rank, node] : busy_) {
    const auto still = busy.find(rank);
    if (still == busy.end() || (node.cleaning && !still->second.cleaning))
      longest = std::max(longest.value_or(Seconds{0}), now - node.since);
  }
  // After a long gap between two reads, the end of the cleanup is not known well enough for a sample.
  if (longest && now - read_at_ <= std::chrono::minutes{1}) site.epilogs.push_back({*longest});
  read_at_ = now;
  busy_ = std::move(busy);
}

}  // namespace tutti::agent
