#include "broker/store/record_cache.hpp"

#include <gmock/gmock.h>

namespace tutti::broker {
namespace {

TEST(RecordCache, KeepsTheLatestBodiesOfTheRecordsThatWereUsedLast) {
  const std::string large(4000, 'x');
  RecordCache cache(10'000);
  cache.put({"job", "1", "old"});
  cache.put({"job", "1", large});
  cache.put({"job", "2", large});
  EXPECT_THAT(cache.find("job", "1"), testing::Pointee(large));
  cache.put({"job", "3", large});
  EXPECT_EQ(cache.find("job", "2"), nullptr);

  cache.put({"job", "1", ""});
  cache.put({"job", "3", std::string(20'000, 'x')});
  EXPECT_EQ(cache.find("job", "1"), nullptr);
  EXPECT_EQ(cache.find("job", "3"), nullptr);
}

}  // namespace
}  // namespace tutti::broker
