#include "core/formats/suggestion.hpp"

#include <gmock/gmock.h>

#include "core/model/text.hpp"

namespace tutti {
namespace {

std::string_view nearest_sbatch_option(std::string_view written) {
  const auto known = split(
      "container container-id cpus-per-task gpus gpus-per-node gpus-per-task mem nice nodes ntasks "
      "ntasks-per-node partition power time uid",
      ' ');
  return nearest_name(written, known).value_or("");
}

TEST(NearestName, IsASlipOrTwoAway) {
  for (const auto& [written, meant] : {std::pair{"ntask", "ntasks"},
                                       {"partiton", "partition"},
                                       {"nodse", "nodes"},
                                       {"tiem", "time"},
                                       {"NTasks_per_node", "ntasks-per-node"},
                                       {"cpu-per-task", "cpus-per-task"},
                                       {"gpu-per-nodes", "gpus-per-node"},
                                       {"part", "partition"}}) {
    EXPECT_EQ(nearest_sbatch_option(written), meant) << written;
  }
}

TEST(NearestName, IsNeverAnotherWord) {
  for (const auto* written : {"uenv", "image", "view", "module", "container-image", "gpumem", "x11",
                              "power-cap", "cpus-per-node", "n", ""}) {
    EXPECT_EQ(nearest_sbatch_option(written), "") << written;
  }
}

TEST(Suggestion, KnowsOtherSchedulersWords) {
  const auto keys = split("cores gpus duration workdir", ' ');
  EXPECT_EQ(suggestion("cpus", keys), "did you mean 'cores'?");
  EXPECT_EQ(suggestion("Time_Limit", keys), "did you mean 'duration'?");
  EXPECT_EQ(suggestion("gres", keys), "expected one of: cores, gpus, duration, workdir");
  EXPECT_EQ(suggestion("nodelist", keys), "expected one of: cores, gpus, duration, workdir");
}

}  // namespace
}  // namespace tutti
