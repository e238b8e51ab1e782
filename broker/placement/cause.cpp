#include "broker/placement/cause.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "broker/placement/rules.hpp"

namespace tutti::broker {
namespace {

class CauseDescriber {
 public:
  CauseDescriber(const SearchRequest& request, Time start)
      : request_(request), spec_(*request.shape.spec), start_(start) {}

  Blocker operator()(const cause::NoRoom& cause) const {
    const PartGroup& group = *cause.group;
    const auto& obstacle = group.answer->obstacle;
    const auto member = obstacle ? static_cast<std::size_t>(obstacle->demand) : group.members.size() - 1;
    Blocker blocker{spec_.parts[group.members[std::min(member, group.members.size() - 1)].part].name,
                    request_.clusters[group.cluster].name, obstacle ? obstacle->code : ReasonCode::resources};
    const Time opens = group.first_start > request_.from ? group.first_start : start_;
    if (opens < never) blocker.until = opens;

    if (!obstacle && opens <= request_.clusters[group.cluster].soonest) {
      blocker.code = ReasonCode::lead;
      blocker.detail = fmt::format("cluster {} cannot start anything so soon", blocker.cluster);
    } else if (!obstacle) {
      blocker.detail = fmt::format("cluster {} has no room for part {}", blocker.cluster, blocker.part);
    } else {
      const auto subject = group.answer->blames_a_demand() ? fmt::format("part {} ", blocker.part) : "";
      blocker.detail = fmt::format("on cluster {}, {}{}", blocker.cluster, subject, obstacle->text);
      if (group.members.size() > 1)
        blocker.detail += fmt::format(" (with {} parts there)", group.members.size());
      if (obstacle->job) blocker.detail += fmt::format("; job {} is in the way", *obstacle->job);
    }
    return with_until_text(std::move(blocker));
  }

  Blocker operator()(const cause::NoCluster& cause) const {
    const PartSpec& part = spec_.parts[cause.part];
    for (const std::string& cluster : request_.only_estimating) {
      if (!may_use(part, cluster)) continue;
      return {part.name, cluster, ReasonCode::site_limit,
              fmt::format("cluster {} holds with placeholders, and cannot promise a start", cluster)};
    }
    const auto unsuited = request_.unsuited.find(cause.part);
    return unsuited != request_.unsuited.end() ? unsuited->second : no_cluster_blocker(part);
  }

  Blocker operator()(const cause::CannotSplit& cause) const {
    const PartSpec& part = spec_.parts[cause.part];
    std::vector<std::string_view> clusters;
    for (const CandidateCluster& cluster : request_.clusters) {
      if (!cluster.barred[cause.part]) clusters.push_back(cluster.name);
    }
    const auto most = part.split->max_clusters > 0 ? part.split->max_clusters : std::ssize(clusters);
    return until_start(
        {part.name, "", ReasonCode::resources,
         fmt::format("the split of part {} does not add up to {} nodes on at most {} of the clusters "
                     "{}, with at least {} on each (max-clusters, min-nodes)",
                     part.name, part.request.resources[0].count.min, most, fmt::join(clusters, ", "),
                     part.split->min_nodes)});
  }

  Blocker operator()(const cause::OverLimit& cause) const {
    return until_start({.code = cause.calendar->code,
                        .detail = fmt::format(fmt::runtime(cause.permanent ? "the job alone is over {}"
                                                                           : "other jobs use up {}"),
                                              cause.calendar->name)});
  }

  Blocker operator()(const cause::WrongSize& cause) const {
    return *find_size_violation(cause.size, request_.min_size, request_.max_size, spec_.queue);
  }

  Blocker operator()(const cause::NoRoute& cause) const {
    const LinkSpec& link = spec_.links[cause.link];
    const auto ends =
        fmt::format("between clusters {} and {} for the link of parts {} and {}",
                    request_.clusters[cause.from].name, request_.clusters[cause.to].name, link.from, link.to);
    if (!cause.permanent)
      return until_start({link.from, "", ReasonCode::link, "too little bandwidth is free " + ends});
    return {
        link.from, "", ReasonCode::link,
        fmt::format("there is no route {}{}{}", ends, link.bits_per_second > 0 ? ", with its bandwidth" : "",
                    link.max_latency ? ", within its max-latency" : "")};
  }

 private:
  [[nodiscard]] Blocker until_start(Blocker blocker) const {
    if (start_ < never) blocker.until = start_;
    return with_until_text(std::move(blocker));
  }

  static Blocker with_until_text(Blocker blocker) {
    if (blocker.until) blocker.detail += " until " + to_text(*blocker.until);
    return blocker;
  }

  const SearchRequest& request_;
  const JobSpec& spec_;
  Time start_;
};

}  // namespace

Blocker cluster_down_blocker(const std::string& cluster, const std::string& part) {
  return {part, cluster, ReasonCode::cluster_down, fmt::format("cluster {} is down", cluster)};
}

Blocker no_cluster_blocker(const PartSpec& part) {
  if (part.clusters.size() == 1) return cluster_down_blocker(part.clusters[0], part.name);
  return {part.name, "", ReasonCode::cluster_down,
          part.clusters.empty() ? "no cluster is up"
                                : fmt::format("clusters {} are down", fmt::join(part.clusters, ", "))};
}

Blocker to_blocker(const Cause& cause, const SearchRequest& request, Time start) {
  return std::visit(CauseDescriber{request, start}, cause);
}

}  // namespace tutti::broker
