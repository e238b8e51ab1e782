#include "core/model/idset.hpp"

#include <gmock/gmock.h>

#include "core/model/error.hpp"

namespace tutti {
namespace {

TEST(Idset, IsReadInRisingOrderWithoutRepeats) {
  EXPECT_THAT(parse_idset("[8, 0-2,1]"), testing::ElementsAre(0, 1, 2, 8));
  EXPECT_THAT(parse_idset(""), testing::IsEmpty());
}

TEST(Idset, IsWrittenAsRanges) {
  EXPECT_EQ(to_idset(std::vector<std::int64_t>{8, 1, 0, 2, 2, 5, 4}), "0-2,4-5,8");
  EXPECT_EQ(first_ids(0), "");
  EXPECT_EQ(first_ids(1), "0");
  EXPECT_EQ(first_ids(32), "0-31");
}

TEST(Idset, RangesCanBeReadWithoutExpandingThem) {
  EXPECT_THAT(parse_id_ranges("7,0-4000000000"), testing::ElementsAre(IdRange{0, 4'000'000'000}));
}

TEST(Idset, RefusesWhatIsMalformedOrTooLarge) {
  for (const auto* text :
       {"3-1", "-1", "1,,2", "1-", "a", "[1", "0-4000000000", "4294967296", "99999999999999999999"}) {
    EXPECT_THROW(parse_idset(text), InputError) << text;
  }
}

}  // namespace
}  // namespace tutti
