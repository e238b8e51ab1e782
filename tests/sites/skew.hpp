#pragma once

#include <chrono>
#include <string>

#include "tests/federation/federation.hpp"

namespace tutti::test {

// A job with one node on each cluster. Each part is named after its cluster and prints its clock.
std::string clock_job(const Words& clusters, const std::string& more = "");

// Between the first and the last of those clocks, once the job has completed.
std::chrono::duration<double, std::milli> start_skew(TestFederation& federation, const std::string& job);

}  // namespace tutti::test
