#include "agent/backends/batch/license_holds.hpp"

#include <gmock/gmock.h>

namespace tutti::agent {
namespace {

LicenseNeed need_of(std::int64_t job, std::int64_t start, std::int64_t end, std::int64_t count,
                    bool due = false) {
  return {{{JobId{job}, Attempt{1}}, 0}, {Time{Seconds{start}}, Time{Seconds{end}}}, due, {{"qpu", count}}};
}

// What each need's reservation holds, in the order given.
std::vector<std::int64_t> holds_of(const std::vector<LicenseNeed>& needs, std::int64_t total,
                                   std::int64_t in_use = 0) {
  auto holds = license_holds(needs, {{"qpu", total}}, {{"qpu", in_use}});
  std::vector<std::int64_t> counts;
  counts.reserve(needs.size());
  for (const LicenseNeed& need : needs) counts.push_back(amount_of(holds[need.reservation], "qpu"));
  return counts;
}

TEST(LicenseHolds, ReservationsHoldAllTheyNeedWhileThereAreEnough) {
  EXPECT_THAT(holds_of({need_of(1, 0, 10, 1), need_of(2, 5, 20, 1), need_of(3, 20, 30, 2)}, 2, 2),
              testing::ElementsAre(1, 1, 2));
}

TEST(LicenseHolds, OfTwoThatOverlapAtTheirEdgesTheLaterYields) {
  EXPECT_THAT(holds_of({need_of(2, 9, 20, 3), need_of(1, 0, 10, 1)}, 3), testing::ElementsAre(2, 1));
}

TEST(LicenseHolds, AJobThatIsDueIsNotKeptWaitingByLaterOnes) {
  const std::vector needs{need_of(1, 0, 100, 1, true), need_of(2, 20, 30, 1), need_of(3, 40, 50, 1),
                          need_of(4, 100, 110, 3)};
  EXPECT_THAT(holds_of(needs, 3, 1), testing::ElementsAre(1, 1, 0, 3));
}

}  // namespace
}  // namespace tutti::agent
