#include "core/match/lane.hpp"

#include <random>

#include "tests/core/match/fixtures.hpp"

namespace tutti::match {
namespace {

TEST(Lane, AgreesWithAListOfOverlappingEntries) {
  std::mt19937_64 random(1);
  const auto any_interval = [&] {
    const auto start = static_cast<std::int64_t>(random() % 30);
    return span(start, start + 1 + static_cast<std::int64_t>(random() % 10));
  };
  Lane lane;
  std::vector<std::pair<Interval, Mask>> entries;
  for (int step = 0; step < 3000; ++step) {
    if (random() % 40 < entries.size()) {
      std::swap(entries[random() % entries.size()], entries.back());
      lane.remove(entries.back().first, entries.back().second);
      entries.pop_back();
    } else {
      entries.emplace_back(any_interval(), random() % 255 + 1);
      lane.add(entries.back().first, entries.back().second);
    }
    const Interval asked = any_interval();
    Mask free = 0xFF;
    for (const auto& [interval, bits] : entries) free &= interval.overlaps(asked) ? ~bits : ~Mask{0};
    ASSERT_EQ(lane.free_through(asked, 0xFF), free) << "at step " << step;
  }
}

TEST(Lane, GroupsResourcesByTheIdleGapAroundAnInterval) {
  Lane lane;
  lane.add(span(0, 10), 0b0011);
  lane.add(span(50, 60), 0b0110);
  std::vector<std::pair<Interval, Mask>> gaps;
  lane.each_idle_gap(span(20, 30), span(5, 99), 0b1111,
                     [&](Interval gap, Mask bits) { gaps.emplace_back(gap, bits); });
  EXPECT_THAT(gaps,
              testing::UnorderedElementsAre(std::pair(span(10, 99), 0b0001), std::pair(span(10, 50), 0b0010),
                                            std::pair(span(5, 50), 0b0100), std::pair(span(5, 99), 0b1000)));
}

}  // namespace
}  // namespace tutti::match
