// What the benchmarks of the real programs share.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "client/session/broker_client.hpp"
#include "tests/federation/federation.hpp"

namespace tutti::test {

inline std::string cluster_name(std::int64_t index) { return fmt::format("c{}x", index); }

inline FederationOptions clusters_of(std::int64_t count, const std::string& source) {
  FederationOptions options{.clusters = {}};
  for (std::int64_t index = 0; index < count; ++index) options.clusters[cluster_name(index)] = source;
  return options;
}

inline Time a_day_ahead() {
  return std::chrono::floor<Seconds>(std::chrono::system_clock::now()) + std::chrono::days{1};
}

inline FederationOptions large_clusters(std::int64_t count) {
  auto options = clusters_of(count, "1024x32");
  options.policy = "[policy.scheduler]\nqueue-policy = 'conservative'";
  return options;
}

// Each job has 1 to 256 nodes on each of three clusters, for 10 minutes to 10 hours.
inline std::vector<client::RequestBody> random_jobs(std::int64_t count, std::int64_t clusters) {
  std::mt19937 random(1);
  std::vector<std::int64_t> indices(clusters);
  std::iota(indices.begin(), indices.end(), 0);
  const auto not_before = a_day_ahead();
  std::vector<client::RequestBody> jobs;
  while (std::ssize(jobs) < count) {
    JobSpec job{.duration = Seconds{600 + random() % 35'400}, .not_before = not_before};
    std::ranges::shuffle(indices, random);
    for (const auto index : std::span{indices}.first(3)) {
      job.parts.push_back({.name = cluster_name(index),
                           .clusters = {cluster_name(index)},
                           .request = whole_nodes(1 << (random() % 9)),
                           .launch = {.command = {"true"}}});
    }
    jobs.emplace_back(client::Submit{std::move(job), std::to_string(jobs.size())});
  }
  return jobs;
}

inline void submit_all(client::BrokerClient& broker, std::vector<client::RequestBody> jobs) {
  broker.exchange_all(std::move(jobs), [](std::size_t, client::ReplyBody reply) {
    client::expect<client::Accepted>(std::move(reply));
  });
}

inline void await_bookings(const TestFederation& federation, client::BrokerClient& broker) {
  const client::ListJobs pending{.states = {JobState::pending}, .limit = 1};
  federation.until(
      "every job to be booked", [&] { return broker.ask<client::Jobs>(pending).jobs.empty(); }, Seconds{600});
}

}  // namespace tutti::test
