// The ledger alone, with the test as its broker. tests/broker/engine has the two together.
#include "agent/ledger/ledger.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>

namespace tutti::agent {
namespace {

using namespace std::chrono_literals;

constexpr Time origin{1'800'000'000s};

BookingKey key(std::int64_t job, std::int64_t attempt = 1) { return {JobId{job}, Attempt{attempt}}; }

peer::BookingRequest terms(BookingKey booking, std::int64_t nodes, Seconds start,
                           std::vector<BookingKey> replaces = {}) {
  return {
      booking, "alice", origin + start, {}, {"main"}, {{whole_nodes(nodes), 0s, 100s}}, std::move(replaces)};
}

class OneLedger : public testing::Test {
 protected:
  void SetUp() override { restart(); }

  void restart() {
    std::vector<Record> stored;
    stored.reserve(disk.size());
    for (const auto& [name, record] : disk) stored.push_back(record);
    ledger.emplace(LedgerSettings{.cluster = "alpha", .accounts = {{"alice", "asmith"}}, .heartbeat = 0ms},
                   stored, 7);
    ledger->on_site_view({std::make_shared<ResourceGraph>(uniform_cluster("n", 2, 4))}, now);
    step();
    ledger->receive({.session = ++session, .messages = {peer::Welcome{last<peer::Hello>().nonce}}}, now);
    sent = 0;
    step();
  }

  void step() {
    effects = ledger->step(now);
    for (const Record& record : effects.writes) {
      disk[record.kind + record.key] = record;
      if (record.body.empty()) disk.erase(record.kind + record.key);
    }
  }

  void tell(peer::ToAgent message) {
    ledger->receive({.session = session, .number = ++sent, .messages = {std::move(message)}}, now);
    step();
  }

  template <class Message>
  Message last() {
    for (const auto& message : effects.frames.at(0).messages) {
      if (const auto* found = std::get_if<Message>(&message)) return *found;
    }
    throw std::runtime_error("the ledger did not say that");
  }

  template <class Kind>
  bool ordered() {
    return std::ranges::any_of(effects.commands, [](const BackendCommand& order) {
      return std::holds_alternative<Kind>(order.what);
    });
  }

  bool holds(peer::BookingRequest wanted) {
    tell(peer::Hold{{}, std::move(wanted), {}, 10s});
    return !last<peer::Held>().refusal;
  }

  void commit(peer::BookingRequest agreed) { tell(peer::Commit{std::move(agreed), "job", {Launch{}}, 20s}); }

  Instant now = origin;
  std::optional<Ledger> ledger;
  std::map<std::string, Record> disk;
  LedgerEffects effects;
  std::uint64_t session = 0;
  std::uint64_t sent = 0;
};

TEST_F(OneLedger, AHoldIsNotStoredAndLapses) {
  EXPECT_TRUE(holds(terms(key(1), 2, 50s)));
  EXPECT_TRUE(effects.writes.empty());
  EXPECT_FALSE(holds(terms(key(2), 1, 60s)));
  now += 10s;
  step();
  EXPECT_TRUE(holds(terms(key(2), 1, 60s)));
}

TEST_F(OneLedger, ACommitWithoutItsHoldMatchesAgainAndMayBeRefused) {
  commit(terms(key(1), 2, 50s));
  EXPECT_EQ(effects.commands.at(0).spec->account, "asmith");
  restart();
  EXPECT_EQ(last<peer::Report>().bookings.at(0).parts.at(0).hosts, "n[0-1]");
  commit(terms(key(2), 1, 60s));
  EXPECT_TRUE(last<peer::Status>().problem);
  EXPECT_FALSE(ledger->has_booking(key(2)));
}

TEST_F(OneLedger, WhatIsReplacedStandsUntilTheCommit) {
  commit(terms(key(1), 2, 50s));
  EXPECT_TRUE(holds(terms(key(1, 2), 2, 10s, {key(1)})));
  EXPECT_FALSE(holds(terms(key(2), 1, 120s)));
  commit(terms(key(1, 2), 2, 10s, {key(1)}));
  EXPECT_TRUE(ordered<command::Dispose>() && ordered<command::Secure>());
  EXPECT_TRUE(holds(terms(key(2), 1, 120s)));
}

TEST_F(OneLedger, ARepeatedOrStaleFrameRevivesNothing) {
  commit(terms(key(1), 2, 50s));
  tell(peer::Release{key(1)});
  const peer::Commit stale{terms(key(1), 2, 50s), "job", {Launch{}}, 20s};
  ledger->receive({.session = session, .number = 1, .messages = {stale}}, now);
  ledger->receive({.session = session - 1, .number = sent + 1, .messages = {stale}}, now);
  EXPECT_FALSE(ledger->has_booking(key(1)));
}

TEST_F(OneLedger, AGapInTheFramesBeginsANewSession) {
  ++sent;
  commit(terms(key(1), 2, 50s));
  EXPECT_FALSE(ledger->has_booking(key(1)));
  EXPECT_EQ(last<peer::Hello>().nonce, 8);
}

TEST_F(OneLedger, OnlyAPartThatIsReadyTakesGo) {
  const peer::Go go{key(1), origin, {{"main", origin, origin + 100s}}};
  commit(terms(key(1), 1, 0s));
  tell(go);
  EXPECT_FALSE(ordered<command::Start>());
  ledger->on_event({key(1), event::Ready{}}, now);
  step();
  tell(go);
  EXPECT_TRUE(ordered<command::Start>());
  EXPECT_FALSE(effects.writes.empty());
}

TEST_F(OneLedger, WithNoGoItGivesTheResourcesBackAndRemembersThatNothingRan) {
  commit(terms(key(1), 2, 0s));
  now += 20s;
  step();
  restart();
  EXPECT_EQ(last<peer::Report>().bookings.at(0).parts.at(0).outcome->ending, Ending::unstarted);
  EXPECT_TRUE(holds(terms(key(2), 2, 20s)));
}

}  // namespace
}  // namespace tutti::agent
