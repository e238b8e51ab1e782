// Decides when each of a gathering job's placeholders is sent to its site, and when one that idles is given
// up.
//
// The placeholders for the site that will take longest go first. The others are withheld until they would
// start at about the same time, which for a site with free nodes is when the slow ones run. One that gets its
// nodes too soon waits only if the others are expected within its time, and is otherwise withdrawn at once.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "broker/clusters/federation.hpp"
#include "broker/jobs/job.hpp"

namespace tutti::broker {

// The first starts that a cluster's calendar has, around the site's running jobs and planned starts. They are
// `never` if there are none, or the cluster does not answer.
struct OfferedStart {
  Time all_parts = never;
  Time any_part = never;  // each is a job of its own at the site, and starts as soon as it can
};
using OfferedStarts = std::map<std::string, OfferedStart>;

struct PlaceholderTiming {
  bool awaits_inputs = false;
  std::vector<std::string> to_send;  // clusters
  std::vector<std::string> to_withdraw;
  Time meeting{};  // when the last of the clusters is expected to be ready
  std::string last_cluster;
  Instant look_again{};
};

PlaceholderTiming time_placeholders(const Job& job, const OfferedStarts& offered,
                                    const Federation& federation, Instant now);

}  // namespace tutti::broker
