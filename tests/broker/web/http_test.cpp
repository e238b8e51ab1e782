#include <gmock/gmock.h>

#include "broker/http/address_range.hpp"
#include "broker/http/byte_range.hpp"
#include "broker/http/connection_table.hpp"
#include "broker/http/rate_limiter.hpp"
#include "tests/support/input_error.hpp"

namespace tutti::http {
namespace {

using namespace std::chrono_literals;

std::optional<ByteRange> range_in(const std::string& header, std::int64_t size = 10) {
  return requested_range({.headers = {{"range", header}}}, size);
}

TEST(ByteRanges, AreClippedToWhatThereIs) {
  EXPECT_EQ(range_in("bytes=2-4"), (ByteRange{2, 5}));
  EXPECT_EQ(range_in("Bytes=2-"), (ByteRange{2, 10}));
  EXPECT_EQ(range_in("bytes=9-9223372036854775807"), (ByteRange{9, 10}));
  EXPECT_EQ(range_in("bytes=-3"), (ByteRange{7, 10}));
  EXPECT_EQ(range_in("bytes=-30"), (ByteRange{0, 10}));
}

TEST(ByteRanges, AreIgnoredIfMalformedAndRefusedPastTheEnd) {
  for (const char* header : {"", "lines=1-2", "bytes=", "bytes=-", "bytes=4-2", "bytes=1-2,4-5", "bytes=1-x"})
    EXPECT_EQ(range_in(header), std::nullopt) << header;
  for (const char* header : {"bytes=10-", "bytes=-0"}) EXPECT_THROW(range_in(header), Problem) << header;
  EXPECT_THROW(range_in("bytes=0-", 0), Problem);
}

TEST(Queries, SurviveBeingWrittenAndRead) {
  const Fields query{{"label", "a=b&c +%\r\n"}, {"all", ""}, {"name", std::string("\0\xff", 2)}};
  EXPECT_EQ(parse_query(query_text(query)), query);
  EXPECT_EQ(parse_query("all&&a+b=%zz"), (Fields{{"all", ""}, {"a b", "%zz"}}));
}

TEST(AddressRanges, KnowBothVersions) {
  EXPECT_TRUE(AddressRange("10.1.0.0/16").contains("::ffff:10.1.200.3"));
  EXPECT_FALSE(AddressRange("10.1.0.0/16").contains("10.2.0.0"));
  EXPECT_FALSE(AddressRange("0.0.0.0/0").contains("2001:db8::1"));
  EXPECT_TRUE(AddressRange("2001:db8::/32").contains("2001:db8:ffff::1"));
  EXPECT_TRUE(is_loopback("127.9.9.9") && is_loopback("::1"));
  EXPECT_FALSE(is_loopback("127.0.0.1.example.org") || is_loopback("") || is_loopback("1"));
  for (const char* text : {"proxy", "10.1.0.0/33", "10.1.0.0/", "10.1"})
    EXPECT_THAT(test::input_error_of([&] { std::ignore = AddressRange(text); }),
                testing::HasSubstr("not a numeric address"));
}

TEST(RateLimiter, AllowsABurstAndThenTheRateToEachClient) {
  RateLimiter limiter;
  const auto count_allowed = [&](const std::string& client, Millis at) {
    int count = 0;
    while (limiter.allows(client, 10, RateLimiter::Clock::time_point(at))) ++count;
    return count;
  };
  EXPECT_EQ(count_allowed("alice", 0s), 20);
  EXPECT_EQ(count_allowed("bob", 0s), 20);
  EXPECT_EQ(count_allowed("alice", 500ms), 5);
  EXPECT_EQ(count_allowed("alice", 1h), 20);
}

TEST(ConnectionTable, MakesRoomAtTheCostOfWhoeverHasMostToSpare) {
  ConnectionTable table;
  const auto visitor = table.add("visitor", 4);
  const auto user = table.add("crowd", 4);
  user->serves_user = true;
  std::vector<ConnectionTable::Entry> crowd(5);
  for (auto& entry : crowd) entry = table.add("crowd", 4);
  EXPECT_FALSE(visitor->cut.stop_requested() || user->cut.stop_requested());
  EXPECT_TRUE(crowd[2]->cut.stop_requested());
  EXPECT_FALSE(crowd[3]->cut.stop_requested());

  visitor->cut_after(0s);
  user->cut_after(forever);
  table.cut_overdue();
  EXPECT_TRUE(visitor->cut.stop_requested());
  EXPECT_FALSE(user->cut.stop_requested());
}

}  // namespace
}  // namespace tutti::http
