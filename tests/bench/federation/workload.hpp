// What the benchmarks of the real programs share.
#pragma once

#include <fmt/core.h>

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
