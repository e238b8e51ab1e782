#include "tests/core/match/fixtures.hpp"

namespace tutti {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

TEST(Capacity, FallsAsWellAsRises) {
  auto matcher = matcher_for(uniform_cluster("n", 4, 1));
  matcher.occupy(matcher.hosts("n[0-1]"), span(50, 100));
  const Demands demands{lasting(10, whole_nodes(1)), lasting(10, whole_nodes(9))};
  EXPECT_THAT(matcher.capacity(demands, at(0), 9).steps,
              ElementsAre(FieldsAre(at(0), 3), FieldsAre(at(41), 1), FieldsAre(at(100), 3)));
  EXPECT_EQ(matcher.capacity(demands, at(0), 2).known_until, at(100));
}

TEST(Vacancy, OnlyFallsAndHasFewSteps) {
  auto matcher = matcher_for(uniform_cluster("n", 100, 2));
  matcher.occupy(matcher.hosts("n[0-59]"), span(10, 20));
  matcher.occupy(matcher.hosts("n[60-99]"), span(15, 30));
  EXPECT_THAT(matcher.vacancy(at(0)), ElementsAre(FieldsAre(at(10), 100, 200), FieldsAre(at(15), 40, 80)));

  for (int node = 0; node < 100; ++node)
    matcher.occupy(matcher.ranks(std::to_string(node)), from(200 + node));
  const auto steps = matcher.vacancy(at(100));
  EXPECT_LE(steps.size(), 32);
  EXPECT_EQ(steps.back().until, at(299));
}

}  // namespace
}  // namespace tutti
