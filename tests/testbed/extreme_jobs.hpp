// Legal jobs that are as large as a job may be, in one dimension or in several. Tests and benchmarks use them
// to show that no job costs much more than its size.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/model/job.hpp"
#include "core/protocol/booking.hpp"
#include "tests/testbed/random.hpp"

namespace tutti::testbed {

// What a user can make large, each with the value that counts as its limit. Where the manual states no limit,
// that is about as much as a job file of 1 MiB holds.
enum class JobDimension {
  parts,             // 128 parts for cores, of 15 sizes, at the same time
  staggered_parts,   // the same, each starting a second after the one before
  staggered_nodes,   // 128 such parts for a whole node each
  stages,            // 128 parts, one after another
  split_parts,       // 128 parts that may each be split over any of the clusters
  alternatives,      // 128 parts that may each run on any of the clusters
  cluster_names,     // a list of 50,000 clusters to choose from, which repeats the real ones
  per_cluster,       // 256 entries of `per-cluster`
  hosts,             // a host list of 1,000,000 names in two ranges
  host_ranges,       // a host list of 50,000 separate names
  excluded_hosts,    // 1,000,000 hosts that are not to be used
  properties,        // 50,000 properties that a node must not have
  constraint_terms,  // 10,000 terms under an `or`
  resources,         // 1,000 resources in a jobspec
  resource_depth,    // slots nested 16 deep
  count,             // every core of the cluster, in a range that goes up to 2^40
  offset,            // a part that starts 1,000 years after its job
  duration,          // 1,000 years
  links,             // 256 links
  dependencies,      // 256 dependencies, on the jobs whose ids are 1 and up
  environment,       // 30,000 variables
  command,           // a word of 900,000 bytes
  output,            // a pattern with 400,000 of "%j"
};
constexpr auto words(JobDimension) {
  return word_list("parts", "staggered_parts", "staggered_nodes", "stages", "split_parts", "alternatives",
                   "cluster_names", "per_cluster", "hosts", "host_ranges", "excluded_hosts", "properties",
                   "constraint_terms", "resources", "resource_depth", "count", "offset", "duration", "links",
                   "dependencies", "environment", "command", "output");
}

std::vector<JobDimension> all_job_dimensions();

// The clusters that the jobs are for. They are alike, and a cluster's hosts are its name and a number from 0.
// A job that is extreme in one dimension fits on clusters of the default size.
struct TargetClusters {
  std::vector<std::string> names{"alpha"};  // a part that has no choice goes to the first
  std::int64_t nodes = 256;
  std::int64_t cores = 8;  // on each node
};

// An otherwise small job, with one dimension at `fraction` of its limit. Its parts run for one second.
JobSpec extreme_job(JobDimension dimension, double fraction, const TargetClusters& clusters = {});

// A job with several dimensions at random fractions of their limits, and with no dependencies. It is legal
// and under 4 MiB, but may be too big for the clusters.
JobSpec random_extreme_job(SeededRandom& random, const TargetClusters& clusters = {});

// What a broker would ask of a cluster that is to run all the job's parts.
std::vector<Demand> demands_of(const JobSpec& job);

// A request of alice's for those demands, and its commit, whose parts have nothing to run.
peer::BookingRequest request_for(BookingKey key, std::vector<Demand> demands, Time start);
peer::Commit commit_of(const peer::BookingRequest& request);

}  // namespace tutti::testbed
