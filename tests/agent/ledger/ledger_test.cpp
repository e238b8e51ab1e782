// Holds, commits, sessions and the barrier in the ledger alone. tests/broker/engine tests it with a broker.
#include "agent/ledger/ledger.hpp"

#include <gtest/gtest.h>

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "agent/ledger/booking.hpp"
#include "core/model/invariant.hpp"
#include "core/protocol/codec.hpp"
#include "tests/agent/ledger/ledger_fixture.hpp"

namespace tutti::agent {
namespace {

TEST_F(LedgerTest, AHoldIsNotStoredAndExpires) {
  EXPECT_TRUE(can_hold(booking_request(key(1), 2, 50s)));
  EXPECT_TRUE(effects.writes.empty());
  EXPECT_FALSE(can_hold(booking_request(key(2), 1, 60s)));
  now += 10s;
  step();
  EXPECT_TRUE(can_hold(booking_request(key(2), 1, 60s)));
}

TEST_F(LedgerTest, ACommitWithoutItsHoldMatchesAgainAndMayBeRefused) {
  commit(booking_request(key(1), 2, 50s));
  EXPECT_EQ(effects.commands.at(0).spec->account, "asmith");
  restart();
  EXPECT_EQ(sent_message<peer::Report>().bookings.at(0).parts.at(0).hosts, "n[0-1]");
  commit(booking_request(key(2), 1, 60s));
  EXPECT_TRUE(sent_message<peer::BookingStatus>().problem);
  EXPECT_FALSE(ledger->has_booking(key(2)));
}

TEST_F(LedgerTest, WhatIsReplacedStandsUntilTheCommit) {
  commit(booking_request(key(1), 2, 50s));
  EXPECT_TRUE(can_hold(booking_request(key(1, 2), 2, 10s, {key(1)})));
  EXPECT_FALSE(can_hold(booking_request(key(2), 1, 120s)));
  commit(booking_request(key(1, 2), 2, 10s, {key(1)}));
  EXPECT_TRUE(issued<command::Dispose>() && issued<command::Secure>());
  EXPECT_TRUE(can_hold(booking_request(key(2), 1, 120s)));
}

// Otherwise the site's own jobs could get a victim's nodes when its successor moves at once.
TEST_F(LedgerTest, ABookingThatMovesBeforeItIsSecuredStillReplacesItsVictim) {
  commit(booking_request(key(1), 2, 50s));
  commit(booking_request(key(2), 2, 50s, {key(1)}));
  commit(booking_request(key(2, 2), 2, 10s, {key(2)}));
  std::vector<BookingKey> replaced;
  for (const BackendCommand& command : effects.commands) {
    if (const auto* secure = std::get_if<command::Secure>(&command.what)) replaced = secure->replaces;
  }
  EXPECT_EQ(replaced, (std::vector{key(2), key(1)}));
}

TEST_F(LedgerTest, ARepeatedOrStaleFrameRevivesNothing) {
  commit(booking_request(key(1), 2, 50s));
  deliver(peer::Release{key(1)});
  const peer::Commit stale{booking_request(key(1), 2, 50s), "job", {Launch{}}, 20s};
  ledger->receive({.session = session, .number = 1, .messages = {stale}}, now);
  ledger->receive({.session = session - 1, .number = frame_number + 1, .messages = {stale}}, now);
  EXPECT_FALSE(ledger->has_booking(key(1)));
}

TEST_F(LedgerTest, AGapInTheFramesBeginsANewSession) {
  ++frame_number;
  commit(booking_request(key(1), 2, 50s));
  EXPECT_FALSE(ledger->has_booking(key(1)));
  EXPECT_EQ(sent_message<peer::Hello>().nonce, 8);
}

TEST_F(LedgerTest, OnlyAPartThatIsReadyTakesGo) {
  const peer::Go go{key(1), origin, {{"main", origin, origin + 100s}}};
  commit(booking_request(key(1), 1, 0s));
  deliver(go);
  EXPECT_FALSE(issued<command::Start>());
  ledger->on_event({key(1), event::Ready{}}, now);
  step();
  deliver(go);
  EXPECT_TRUE(issued<command::Start>());
  EXPECT_FALSE(effects.writes.empty());
}

TEST_F(LedgerTest, WithNoGoItGivesTheResourcesBackAndRemembersThatNothingRan) {
  commit(booking_request(key(1), 2, 0s));
  now += 20s;
  step();
  restart();
  EXPECT_EQ(sent_message<peer::Report>().bookings.at(0).parts.at(0).outcome->ending, Ending::unstarted);
  EXPECT_TRUE(can_hold(booking_request(key(2), 2, 20s)));
}

// A part's phase is guarded by invariants, which no order of messages and events may break. This tries every
// sequence of four, and checks from outside that the part is never started without a go.
TEST_F(LedgerTest, NoOrderOfMessagesAndEventsBreaksAnInvariant) {
  bool go_sent = false;
  const std::vector<std::function<void()>> inputs{
      [&] { ledger->on_event({key(1), event::Ready{}}, now); },
      [&] { ledger->on_event({key(1), event::Started{0, now}}, now); },
      [&] { ledger->on_event({key(1), event::Ended{0, {Ending::exited, 0}}}, now); },
      [&] {
        go_sent = true;
        deliver(peer::Go{key(1), origin, {{"main", origin, origin + 100s}, {"main", origin, origin + 100s}}});
      },
      [&] { deliver(peer::Stop{key(1), {"main", "main"}}); },
      [&] { deliver(peer::Release{key(1)}); },
      [&] { now += 20s; },
      [&] { restart(); },
  };
  const std::size_t count = inputs.size();
  for (std::size_t sequence = 0; sequence < count * count * count * count; ++sequence) {
    SCOPED_TRACE(sequence);
    disk.clear();
    now = origin;
    go_sent = false;
    restart();
    commit(booking_request(key(1), 1, 0s));
    for (std::size_t digits = sequence, left = 4; left > 0; digits /= count, --left) {
      ASSERT_NO_THROW(inputs[digits % count]());
      ASSERT_TRUE(go_sent || !issued<command::Start>());
      ASSERT_NO_THROW(step());
      ASSERT_TRUE(go_sent || !issued<command::Start>());
    }
  }
}

TEST_F(LedgerTest, ARunningPartIsFoundAgainAfterARestartAndKeepsItsFirstOutcome) {
  commit(booking_request(key(1), 1, 0s));
  ledger->on_event({key(1), event::Ready{}}, now);
  step();
  deliver(peer::Go{key(1), origin, {{"main", origin, origin + 100s}}});
  restart();
  ledger->on_event({key(1), event::Started{0, now}}, now);
  ledger->on_event({key(1), event::Started{0, now}}, now);
  step();
  EXPECT_EQ(sent_message<peer::BookingStatus>().parts.at(0).phase, peer::PartPhase::running);
  ledger->on_event({key(1), event::Ended{0, {Ending::exited, 3}}}, now);
  ledger->on_event({key(1), event::Ended{0, {Ending::lost}}}, now);
  step();
  EXPECT_EQ(sent_message<peer::BookingStatus>().parts.at(0).outcome, (Outcome{Ending::exited, 3}));
}

TEST_F(LedgerTest, AStoredBookingKeepsItsReleasedKeys) {
  commit(booking_request(key(1), 1, 0s));
  ledger->on_event({key(1), event::Ready{}}, now);
  step();
  ledger->on_event({key(1), event::Lost{"a node failed"}}, now);
  deliver(peer::Go{key(1), origin, {{"main", origin, origin + 100s}}});
  for (const char* released : {"contract", "cue", "cued", "patience", "trouble", "for_good"}) {
    EXPECT_NE(disk.at("booking1.1").body.find(encode(std::string(released))), std::string::npos) << released;
  }
}

TEST(PartRecord, APhaseIsNeitherSkippedNorRepeatedNorUndone) {
  using Phase = peer::PartPhase;
  for (const Phase from : {Phase::booked, Phase::ready, Phase::go_stored, Phase::running, Phase::ended}) {
    for (const Phase to : {Phase::booked, Phase::ready, Phase::go_stored, Phase::running, Phase::ended}) {
      PartRecord part{.status = {.phase = from, .outcome = Outcome{}},
                      .start_signal = StartSignal{},
                      .waiting_since = origin};
      if (static_cast<int>(to) == static_cast<int>(from) + 1 || (to == Phase::ended && from != to)) {
        part.advance_to(to);
        EXPECT_EQ(part.status.phase, to);
      } else {
        EXPECT_THROW(part.advance_to(to), BrokenInvariant) << to_word(from) << " to " << to_word(to);
      }
    }
  }
}

}  // namespace
}  // namespace tutti::agent
