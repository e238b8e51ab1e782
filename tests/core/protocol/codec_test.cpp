#include "core/protocol/codec.hpp"

#include <gmock/gmock.h>

#include <map>
#include <random>
#include <set>

#include "core/model/error.hpp"
#include "core/protocol/wire.hpp"

namespace tutti {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

struct Circle {
  double radius = 0;

  bool operator==(const Circle&) const = default;
  TUTTI_TAG("circle")
  TUTTI_FIELDS(radius)
};

struct Dot {
  bool operator==(const Dot&) const = default;
  TUTTI_TAG("dot")
  TUTTI_FIELDS()
};

struct Sample {
  int number = 7;
  std::string name = "unnamed";
  std::optional<Time> when;
  Ending ending = Ending::lost;
  std::variant<Dot, Circle> shape;
  std::map<JobId, std::pair<bool, Millis>> table;
  std::set<std::uint64_t> set;

  bool operator==(const Sample&) const = default;
  TUTTI_FIELDS(number, name, when, ending, shape, table, set)
};

struct Renamed {
  int parts = 0;
  int nodes = 0;

  TUTTI_FIELDS(parts, nodes)
  TUTTI_WIRE_NAMES({"parts", "pieces"})
};

template <class T>
auto decoding(const std::string& bytes) {
  return [bytes] { decode<T>(bytes); };
}

auto throws_with(const char* text) { return ThrowsMessage<DecodeError>(HasSubstr(text)); }

TEST(Codec, CarriesEveryKindOfValue) {
  const Sample sample{
      -3, "\xff\0x"s, never, Ending::timed_out, Circle{2.0}, {{JobId{4}, {true, Millis{-9}}}}, {~0ULL}};
  EXPECT_EQ(decode<Sample>(encode(sample)), sample);
  EXPECT_EQ(decode<Instant>(encode(Instant{never})), never);
}

TEST(Codec, WritesPlainMsgpack) {
  EXPECT_EQ(encode(Outcome{Ending::exited, 1, ""}),
            "\x82\xa6"
            "ending\xa6"
            "exited\xa9"
            "exit_code\x01");
  EXPECT_EQ(encode(std::variant<Dot, Circle>{}),
            "\x81\xa3"
            "dot\x80");
}

TEST(Codec, AnEmptyMemberIsKeptWhereItsDefaultIsNot) {
  EXPECT_EQ(decode<Sample>(encode(Sample{.name = ""})).name, "");
}

TEST(Codec, IgnoresUnknownFieldsAndDefaultsMissingOnes) {
  const std::map<std::string, std::vector<Sample>> later{{"added", {Sample{}, Sample{}}}};
  EXPECT_EQ(decode<Sample>(encode(later)), Sample{});
}

TEST(Codec, ARenamedMemberKeepsItsReleasedKey) {
  using Numbers = std::map<std::string, int>;
  EXPECT_EQ(decode<Numbers>(encode(Renamed{1, 2})), (Numbers{{"pieces", 1}, {"nodes", 2}}));
  EXPECT_EQ(decode<Renamed>(encode(Numbers{{"pieces", 3}})).parts, 3);
  // The member's name in C++ is as unknown on the wire as any other key.
  EXPECT_EQ(decode<Renamed>(encode(Numbers{{"parts", 3}})).parts, 0);
}

TEST(Codec, NamesTheFieldThatIsWrong) {
  using Numbers = std::map<std::string, std::int64_t>;
  using Texts = std::map<std::string, std::string>;
  EXPECT_THAT(decoding<Sample>(encode(Numbers{{"number", 1LL << 40}})),
              throws_with("'number': out of range"));
  EXPECT_THAT(decoding<Sample>(encode(Numbers{{"when", 1LL << 62}})), throws_with("'when': out of range"));
  EXPECT_THAT(decoding<Sample>(encode(Numbers{{"name", 1}})), throws_with("'name': expected text"));
  EXPECT_THAT(decoding<Sample>(encode(Texts{{"ending", "happily"}})), throws_with("unknown word 'happily'"));
  EXPECT_THAT(decoding<Sample>("\x82\xa6number\x01\xa6number\x02"), throws_with("given twice"));
}

TEST(Codec, RefusesTruncatedInputAndTrailingBytes) {
  const std::string whole = encode(Sample{.shape = Circle{1.5}});
  for (std::size_t size = 0; size < whole.size(); ++size)
    EXPECT_THROW(decode<Sample>(whole.substr(0, size)), DecodeError);
  EXPECT_THROW(decode<Sample>(whole + '\0'), DecodeError);
}

TEST(Codec, BoundsDepthAndMemory) {
  EXPECT_THAT(decoding<Sample>(std::string(100'000, '\x91')), throws_with("nested too deeply"));
  EXPECT_THROW(decode<std::vector<int>>("\xdd\xff\xff\xff\xff"), DecodeError);
  EXPECT_THAT(decoding<std::vector<PartSpec>>(encode(std::vector<Dot>(100'000))),
              throws_with("too many items"));
}

client::Request submission(std::string script) {
  return {
      Ticket{5},
      client::Submit{
          {.parts = {{.name = "a", .request = whole_nodes(2), .launch = {.script = std::move(script)}}}}}};
}

TEST(Wire, CarriesARequest) {
  const client::Request sent = submission("true");
  const client::Request received = wire::decode_request(wire::encode(sent));
  EXPECT_EQ(received.ticket, sent.ticket);
  EXPECT_EQ(std::get<client::Submit>(received.body).job, std::get<client::Submit>(sent.body).job);
}

TEST(Wire, SaysWhichSideToUpgrade) {
  EXPECT_THAT([] { wire::decode_reply(encode(std::pair{wire::version + 1, "anything"s})); },
              ThrowsMessage<wire::VersionError>(HasSubstr("upgrade Tutti on the receiver")));
}

TEST(Wire, RefusesAnOversizedRequestOnBothSides) {
  const client::Request large = submission(std::string(wire::largest_request, 'x'));
  EXPECT_THROW(wire::encode(large), InputError);
  EXPECT_THAT(
      [&] {
        wire::decode_request(encode(std::pair{wire::version, large.ticket}) +
                             std::string(wire::largest_request, 'x'));
      },
      throws_with("over the limit of 4 MiB"));
}

TEST(Wire, ACorruptedMessageDecodesOrThrowsDecodeError) {
  const std::string whole = wire::encode(submission("true"));
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string damaged = whole;
    damaged[random() % damaged.size()] = static_cast<char>(random());
    try {
      wire::decode_request(damaged);
    } catch (const DecodeError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 300);
}

}  // namespace
}  // namespace tutti
