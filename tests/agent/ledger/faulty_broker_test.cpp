// No message that a broker can encode stops the agent.
#include <limits>
#include <tuple>

#include "tests/agent/ledger/ledger_fixture.hpp"
#include "tests/testbed/random.hpp"

namespace tutti::agent {
namespace {

// Gives some of a message's values, at random, the most awkward values that the wire can carry.
class MessageSpoiler {
 public:
  explicit MessageSpoiler(testbed::SeededRandom& random) : random_(random) {}

  template <class T>
  void spoil(T& value) {
    if constexpr (requires { value.fields(); }) {
      std::apply([&](auto&... field) { (spoil(field), ...); }, value.fields());
    } else if constexpr (requires { value.has_value(); }) {
      if (strikes()) value.emplace();
      if (value) spoil(*value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      if (strikes()) value = one_of<std::string>({"", "../x", "node", "slot", "n[", "main", "GB"});
    } else if constexpr (requires { value.resize(0); }) {
      if (strikes()) value.resize(static_cast<std::size_t>(random_.between(0, 3)));
      for (auto& item : value) spoil(item);
    } else if constexpr (std::is_same_v<T, std::int64_t>) {
      using Range = std::numeric_limits<T>;
      if (strikes()) value = one_of<T>({Range::min(), -1, 0, 2, T{1} << 40, Range::max()});
    } else if constexpr (std::is_same_v<T, Seconds>) {
      if (strikes()) value = any_span();
    } else if constexpr (std::is_same_v<T, Time> || std::is_same_v<T, Instant>) {
      if (strikes()) value = Time{any_span()};
    } else if constexpr (std::is_same_v<T, bool>) {
      if (strikes()) value = !value;
    }
  }

 private:
  bool strikes() { return random_.percent(3); }
  Seconds any_span() {
    return one_of<Seconds>({-2 * forever, -1s, 0s, longest_span, forever - 1s, forever, 2 * forever});
  }

  template <class T>
  T one_of(std::vector<T> values) {
    return random_.pick(values);
  }

  testbed::SeededRandom& random_;
};

std::vector<peer::ToAgent> messages_about(BookingKey booking, BookingKey other, Time start) {
  peer::BookingRequest request = booking_request(booking, 1, start - origin, {other});
  request.parts.emplace_back("helper");
  request.demands.push_back({shared_cores(2), 1s, 50s});
  const std::vector<Demand> elastic{request.demands[1], request.demands[0]};
  return {
      peer::Probe{.user = "alice",
                  .duration = 100s,
                  .explain = true,
                  .replaces = {other},
                  .questions = {{peer::Question::Kind::windows, request.demands, start, 4},
                                {peer::Question::Kind::capacity, elastic, start, 4}}},
      peer::FindVictims{{}, "alice", request.demands, start, start, {}, {{other, 1, 0, {1, 4}}}, {{2, 8}}},
      peer::Hold{{}, request, {other}, 10s},
      peer::Commit{request, "job", {Launch{}, Launch{}}, 20s},
      peer::Go{booking, start, {{.part = "main", .at = start, .end = start + 100s}}},
      peer::Extend{{}, booking, {"main"}, start + 200s},
      peer::Retime{booking, {start + 200s, start + 51s}},
      peer::Stop{booking, {"helper"}, 5s},
      peer::Release{other, 5s}};
}

using FaultyBrokerTest = LedgerTest;

TEST_F(FaultyBrokerTest, AMalformedRequestIsRefusedWithTheReason) {
  peer::BookingRequest request = booking_request(key(1), 1, 0s);
  request.parts = {"../main"};
  EXPECT_FALSE(can_hold(request));
  EXPECT_EQ(sent_message<peer::Held>().refusal,
            "the agent cannot use the broker's message: a part's name is repeated or malformed");

  deliver(peer::Commit{.request = booking_request(key(1), 1, 0s)});
  EXPECT_TRUE(sent_message<peer::BookingStatus>().problem);
  EXPECT_FALSE(ledger->has_booking(key(1)));

  deliver(peer::Probe{.user = "alice", .questions = {{.kind = peer::Question::Kind::capacity}}});
  EXPECT_TRUE(sent_message<peer::Offer>().answers.at(0).obstacle);
}

TEST_F(FaultyBrokerTest, ACommitThatDiffersFromItsHoldIsMatchedAgain) {
  ASSERT_TRUE(can_hold(booking_request(key(1), 2, 0s)));
  commit(booking_request(key(1), 2, 500s));
  EXPECT_TRUE(can_hold(booking_request(key(2), 2, 0s)));
  EXPECT_FALSE(can_hold(booking_request(key(3), 2, 500s)));
}

TEST_F(FaultyBrokerTest, TheLedgerStillBooksAfterAnyMessages) {
  for (std::uint64_t seed = 1; seed <= 150; ++seed) {
    SCOPED_TRACE(seed);
    testbed::SeededRandom random(seed);
    settings.guarantee = random.percent(25) ? Guarantee::estimated : Guarantee::reserved;
    settings.limits.nodes = random.percent(25) ? std::optional<std::int64_t>{2} : std::nullopt;
    settings.included_grace = random.percent(25) ? 30s : forever;
    disk.clear();
    restart();
    for (std::int64_t job = 1; job <= 6; ++job) {
      for (peer::ToAgent& message : messages_about(key(job), key(job - 1), this_second(now))) {
        std::visit([&](auto& what) { MessageSpoiler(random).spoil(what); }, message);
        deliver(std::move(message));
        deliver(peer::Relay{.request = client::ListBookings{.with_load = true}});
        if (ledger->has_booking(key(job))) ledger->on_event({key(job), event::Ready{}}, now);
        step();
      }
      now += 30s;
    }
    for (std::int64_t job = 1; job <= 6; ++job) {
      deliver(peer::Release{key(job)});
      if (ledger->has_booking(key(job))) ledger->on_event({key(job), event::Ended{}}, now);
    }
    deliver(peer::Probe{});
    EXPECT_TRUE(can_hold(booking_request(key(7), 2, this_second(now) - origin + 1000s)));
  }
}

}  // namespace
}  // namespace tutti::agent
