#include "tests/testbed/extreme_jobs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/model/hostlist.hpp"
#include "tests/testbed/jobs.hpp"

namespace tutti::testbed {
namespace {

constexpr std::int64_t a_thousand_years = 1000LL * 365 * 86'400;

// Makes a job larger in one dimension at a time. A dimension that sets the parts must come first.
class JobEnlarger {
 public:
  JobEnlarger(JobSpec& job, const TargetClusters& clusters, double fraction)
      : job_(job), clusters_(clusters), fraction_(fraction) {}

  void enlarge(JobDimension dimension) {
    enlarge_job(dimension);
    for (PartSpec& each : job_.parts) {
      enlarge_constraint(dimension, each.request);
      if (!each.split) enlarge_resources(dimension, each.request.resources);
      enlarge_settings(dimension, each);
    }
  }

 private:
  [[nodiscard]] std::int64_t share_of(std::int64_t limit) const {
    return std::max<std::int64_t>(std::llround(fraction_ * static_cast<double>(limit)), 1);
  }

  // Calls `add` with 0, 1 and so on, up to the share of `limit`.
  template <class Add>
  void repeat(std::int64_t limit, Add add) const {
    for (std::int64_t index = 0; index < share_of(limit); ++index) add(index);
  }

  template <class Shape>
  void replace_parts(Shape shape) {
    job_.parts.clear();
    repeat(most_parts, [&](std::int64_t index) {
      PartSpec& added = job_.parts.emplace_back(part(clusters_.names.front(), 1, runs_for(1)));
      added.name = fmt::format("p{}", index);
      shape(added, index);
    });
  }

  void enlarge_job(JobDimension dimension) {
    const auto cores = [](std::int64_t index) { return shared_cores(1 + index % 15); };
    switch (dimension) {
      case JobDimension::parts:
        return replace_parts([&](PartSpec& each, std::int64_t index) { each.request = cores(index); });
      case JobDimension::staggered_parts:
        return replace_parts([&](PartSpec& each, std::int64_t index) {
          each.request = cores(index);
          each.offset = Seconds{index};
        });
      case JobDimension::staggered_nodes:
        return replace_parts([](PartSpec& each, std::int64_t index) { each.offset = Seconds{index}; });
      case JobDimension::stages:
        return replace_parts([&](PartSpec& each, std::int64_t index) {
          each.request = whole_nodes(1 + index % clusters_.nodes);
          each.offset = Seconds{20 * index};
          each.duration = Seconds{20};
        });
      case JobDimension::split_parts:
        return replace_parts([](PartSpec& each, std::int64_t) {
          each.clusters.clear();
          each.request = whole_nodes(2);
          each.split.emplace();
        });
      case JobDimension::alternatives:
        return replace_parts([&](PartSpec& each, std::int64_t index) {
          each.clusters = clusters_.names;
          each.request = cores(index);
        });
      case JobDimension::offset:
        job_.parts.back().offset += Seconds{share_of(a_thousand_years)};
        [[fallthrough]];
      case JobDimension::duration:
        *job_.duration += Seconds{share_of(a_thousand_years)};
        return;
      case JobDimension::links:
        return add_links();
      case JobDimension::dependencies:
        return repeat(256, [&](std::int64_t index) {
          job_.dependencies.push_back({Dependency::Kind::afterany, JobId{index + 1}});
        });
      default:
        return;
    }
  }

  void add_links() {
    if (job_.parts.size() == 1) {
      job_.parts.push_back(part(clusters_.names.back(), 1, runs_for(1)));
      job_.parts.back().name = "p1";
    }
    const auto name = [&](std::int64_t index) { return job_.parts[index % std::ssize(job_.parts)].name; };
    repeat(most_links, [&](std::int64_t index) { job_.links.push_back({name(index), name(index + 1)}); });
  }

  // Every constraint admits all the hosts of the first cluster.
  void enlarge_constraint(JobDimension dimension, ResourceRequest& request) const {
    using Op = Constraint::Op;
    const std::string& prefix = clusters_.names.front();
    std::string hosts = fmt::format("{}[0-{}]", prefix, clusters_.nodes - 1);
    const auto absent_hosts = [&] {
      return fmt::format("x[1-{}]", share_of(static_cast<std::int64_t>(most_hosts) - clusters_.nodes));
    };
    Constraint constraint;
    switch (dimension) {
      case JobDimension::hosts:
        return constrain(request, {Op::hostlist, {hosts + ',' + absent_hosts()}});
      case JobDimension::host_ranges:
        repeat(50'000, [&](std::int64_t index) { hosts += fmt::format(",{}{}", prefix, 2 * index); });
        return constrain(request, {Op::hostlist, {std::move(hosts)}});
      case JobDimension::excluded_hosts:
        return constrain(request, {.op = Op::negate, .terms = {{Op::hostlist, {absent_hosts()}}}});
      case JobDimension::properties:
        constraint.op = Op::properties;
        repeat(50'000, [&](std::int64_t index) { constraint.values.push_back(fmt::format("^f{}", index)); });
        return constrain(request, std::move(constraint));
      case JobDimension::constraint_terms:
        // A term and its value count as one each.
        constraint.op = Op::any;
        repeat(4'999, [&](std::int64_t index) {
          constraint.terms.push_back({Op::ranks, {fmt::format("0-{}", clusters_.nodes + index)}});
        });
        return constrain(request, std::move(constraint));
      default:
        return;
    }
  }

  void enlarge_resources(JobDimension dimension, std::vector<Resource>& resources) const {
    const Resource core{.type = "core"};
    if (dimension == JobDimension::resources) {
      resources.clear();
      repeat(500, [&](std::int64_t index) {
        resources.push_back({.type = "slot", .with = {{.type = "core", .count = {1 + index % 3}}}});
      });
    } else if (dimension == JobDimension::resource_depth) {
      resources = {core};
      repeat(15, [&](std::int64_t) { resources = {Resource{.type = "slot", .with = resources}}; });
    } else if (dimension == JobDimension::count) {
      const Count count{share_of(clusters_.nodes * clusters_.cores), share_of(std::int64_t{1} << 40)};
      resources = {{.type = "slot", .count = count, .with = {core}}};
    }
  }

  void enlarge_settings(JobDimension dimension, PartSpec& each) const {
    switch (dimension) {
      case JobDimension::cluster_names:
        each.clusters.clear();
        return repeat(50'000, [&](std::int64_t index) {
          each.clusters.push_back(clusters_.names[index % std::ssize(clusters_.names)]);
        });
      case JobDimension::per_cluster:
        return repeat(256, [&](std::int64_t index) {
          const bool real = index < std::ssize(clusters_.names);
          each.per_cluster[real ? clusters_.names[index] : fmt::format("c{}", index)] = {runs_for(1)};
        });
      case JobDimension::environment:
        return repeat(30'000, [&](std::int64_t index) { each.launch.env[fmt::format("V{}", index)] = "1"; });
      case JobDimension::command:
        each.launch.command.emplace_back(share_of(900'000), 'x');
        return;
      case JobDimension::output:
        return repeat(400'000, [&](std::int64_t) { each.launch.output += "%j"; });
      default:
        return;
    }
  }

  JobSpec& job_;
  const TargetClusters& clusters_;
  double fraction_;
};

JobSpec small_job(const TargetClusters& clusters) {
  return job(3600, {part(clusters.names.front(), 1, runs_for(1))});
}

// Whether the dimension repeats something in every part, so that the job's bytes multiply with its parts.
bool adds_bytes_to_each_part(JobDimension dimension) {
  using enum JobDimension;
  constexpr std::array bulky{cluster_names, per_cluster, host_ranges, properties, constraint_terms,
                             resources,     environment, command,     output};
  return std::ranges::count(bulky, dimension) > 0;
}

}  // namespace

std::vector<JobDimension> all_job_dimensions() {
  std::vector<JobDimension> all;
  all.reserve(words(JobDimension{}).size());
  for (const std::string_view word : words(JobDimension{})) all.push_back(*from_word<JobDimension>(word));
  return all;
}

JobSpec extreme_job(JobDimension dimension, double fraction, const TargetClusters& clusters) {
  JobSpec spec = small_job(clusters);
  JobEnlarger(spec, clusters, fraction).enlarge(dimension);
  return spec;
}

JobSpec random_extreme_job(SeededRandom& random, const TargetClusters& clusters) {
  const auto any_fraction = [&] {
    return random.percent(50) ? 1.0 : static_cast<double>(random.between(1, 99)) / 100;
  };
  const std::vector<JobDimension> all = all_job_dimensions();
  const auto others = std::ranges::find(all, JobDimension::cluster_names);

  JobSpec spec = small_job(clusters);
  if (random.percent(75)) {
    const JobDimension of_parts = all[random.between(0, others - all.begin() - 1)];
    JobEnlarger(spec, clusters, any_fraction()).enlarge(of_parts);
  }
  std::vector<JobDimension> unused(others, all.end());
  std::erase(unused, JobDimension::dependencies);
  for (auto left = random.between(1, 3); left > 0; --left) {
    const JobDimension dimension = random.pick(unused);
    std::erase(unused, dimension);
    const auto sharers = adds_bytes_to_each_part(dimension) ? spec.parts.size() : 1;
    JobEnlarger(spec, clusters, any_fraction() / static_cast<double>(sharers)).enlarge(dimension);
  }
  return spec;
}

std::vector<Demand> demands_of(const JobSpec& job) {
  std::vector<Demand> demands;
  demands.reserve(job.parts.size());
  for (const PartSpec& each : job.parts)
    demands.push_back({each.request, each.offset, each.duration.value_or(*job.duration - each.offset)});
  return demands;
}

peer::BookingRequest request_for(BookingKey key, std::vector<Demand> demands, Time start) {
  peer::BookingRequest request{.key = key, .user = "alice", .start = start, .demands = std::move(demands)};
  while (request.parts.size() < request.demands.size())
    request.parts.push_back(fmt::format("p{}", request.parts.size()));
  return request;
}

peer::Commit commit_of(const peer::BookingRequest& request) {
  return {request, "job", std::vector<Launch>(request.parts.size()), Seconds{20}};
}

}  // namespace tutti::testbed
