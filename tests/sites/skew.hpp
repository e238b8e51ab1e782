// Measures start skew: how far apart in time the parts of one job start.
#pragma once

#include <chrono>
#include <string>

#include "tests/federation/federation.hpp"

namespace tutti::test {

// A job with one node on each cluster. Each part is named after its cluster and prints its clock.
std::string clock_job(const Words& clusters, const std::string& more = "");

// The time between the first and the last of those clocks. It waits for the job to complete.
std::chrono::duration<double, std::milli> start_skew(TestFederation& federation, const std::string& job);

}  // namespace tutti::test
