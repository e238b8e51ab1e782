// One ledger for a cluster of two nodes, with the test as its broker, its back end and its disk.
#pragma once

#include <gtest/gtest.h>
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "agent/ledger/ledger.hpp"

namespace tutti::agent {

using namespace std::chrono_literals;

inline constexpr Time origin{1'800'000'000s};

inline BookingKey key(std::int64_t job, std::int64_t attempt = 1) { return {JobId{job}, Attempt{attempt}}; }

// A request of the user alice for one part, "main", that runs for 100 s.
inline peer::BookingRequest booking_request(BookingKey booking, std::int64_t nodes, Seconds start,
                                            std::vector<BookingKey> replaces = {}) {
  return {
      booking, "alice", origin + start, {}, {"main"}, {{whole_nodes(nodes), 0s, 100s}}, std::move(replaces)};
}

class LedgerTest : public testing::Test {
 protected:
  void SetUp() override { restart(); }

  // Starts a new ledger from `settings`, `view` and what is on the disk, and opens a session with it.
  void restart() {
    std::vector<Record> stored;
    stored.reserve(disk.size());
    for (const auto& [name, record] : disk) stored.push_back(record);
    ledger.emplace(settings, stored, 7);
    ledger->on_site_view(view, now);
    step();
    ledger->receive({.session = ++session, .messages = {peer::Welcome{sent_message<peer::Hello>().nonce}}},
                    now);
    frame_number = 0;
    step();
  }

  void step() {
    effects = ledger->step(now);
    for (const Record& record : effects.writes) {
      disk[record.kind + record.key] = record;
      if (record.body.empty()) disk.erase(record.kind + record.key);
    }
  }

  void deliver(peer::ToAgent message) {
    ledger->receive({.session = session, .number = ++frame_number, .messages = {std::move(message)}}, now);
    step();
  }

  // The first message of this type that the ledger sent in its latest step.
  template <class Message>
  Message sent_message() {
    for (const auto& message : effects.frames.at(0).messages) {
      if (const auto* found = std::get_if<Message>(&message)) return *found;
    }
    throw std::runtime_error("the ledger did not say that");
  }

  template <class Message>
  bool has_sent() {
    return !effects.frames.empty() &&
           std::ranges::any_of(effects.frames.front().messages,
                               [](const auto& message) { return std::holds_alternative<Message>(message); });
  }

  // Whether the latest step gave the back end a command of this type.
  template <class Kind>
  bool issued() {
    return std::ranges::any_of(effects.commands, [](const BackendCommand& command) {
      return std::holds_alternative<Kind>(command.what);
    });
  }

  bool can_hold(peer::BookingRequest request) {
    deliver(peer::Hold{{}, std::move(request), {}, 10s});
    return !sent_message<peer::Held>().refusal;
  }

  void commit(peer::BookingRequest request) {
    deliver(peer::Commit{std::move(request), "job", {Launch{}}, 20s});
  }

  LedgerSettings settings{.cluster = "alpha", .accounts = {{"alice", "asmith"}}, .heartbeat = 0ms};
  SiteView view{std::make_shared<ResourceGraph>(uniform_cluster("n", 2, 4))};
  Instant now = origin;
  std::optional<Ledger> ledger;
  std::map<std::string, Record> disk;
  LedgerEffects effects;
  std::uint64_t session = 0;
  std::uint64_t frame_number = 0;
};

}  // namespace tutti::agent
