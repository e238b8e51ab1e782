#include "broker/jobs/phase.hpp"

#include <gmock/gmock.h>

#include <set>
#include <vector>

#include "core/model/invariant.hpp"

namespace tutti::broker {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<Phase> every_phase() {
  std::vector<Phase> phases;
  for (const std::string_view word : words(Phase{})) phases.push_back(*from_word<Phase>(word));
  return phases;
}

// The phases that can be reached from `start` without passing through `avoided`.
std::set<Phase> reachable_from(Phase start, std::optional<Phase> avoided = std::nullopt) {
  std::set<Phase> reached{start};
  for (std::vector open{start}; !open.empty();) {
    const Phase from = open.back();
    open.pop_back();
    for (const Phase to : every_phase()) {
      if (to != avoided && is_legal_transition(from, to) && reached.insert(to).second) open.push_back(to);
    }
  }
  return reached;
}

TEST(Phases, EveryOneCanBeReachedAndLeadsToAnEnd) {
  EXPECT_EQ(reachable_from(Phase::validating).size(), every_phase().size());
  for (const Phase phase : every_phase()) {
    const auto reached = reachable_from(phase);
    EXPECT_TRUE(reached.contains(Phase::finished) || reached.contains(Phase::rejected)) << to_word(phase);
  }
}

TEST(Phases, AJobEndsOnce) {
  for (const Phase to : every_phase()) {
    EXPECT_FALSE(is_legal_transition(Phase::finished, to)) << to_word(to);
    EXPECT_FALSE(is_legal_transition(Phase::rejected, to)) << to_word(to);
  }
}

TEST(Phases, AnAcceptedJobIsNeverRejected) {
  EXPECT_FALSE(reachable_from(Phase::queued).contains(Phase::rejected));
}

TEST(Phases, AJobThatHasBegunIsPlannedAgainOnlyAfterItHasStopped) {
  EXPECT_THAT(reachable_from(Phase::launching, Phase::stopping),
              ElementsAre(Phase::launching, Phase::running, Phase::finished));
}

TEST(Phases, AnIllegalTransitionIsNamedAndChangesNothing) {
  JobStatus status{Phase::running, JobState::running};
  EXPECT_THAT([&] { status.transition(Phase::queued, JobState::pending); },
              ThrowsMessage<BrokenInvariant>(HasSubstr("from the phase running to the phase queued")));
  EXPECT_THROW(status.transition(Phase::finished, JobState::running), BrokenInvariant);
  EXPECT_EQ(status.phase(), Phase::running);
  EXPECT_EQ(status.state(), JobState::running);
}

}  // namespace

}  // namespace tutti::broker
