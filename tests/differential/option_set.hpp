// Draws sets of sbatch options as centres' manuals write them. Most are valid and fit their lane.
#pragma once

#include <cstdint>
#include <string>

#include "tests/differential/lanes.hpp"

namespace tutti::test {

struct OptionSet {
  int number = 0;
  Words options;
  std::string gpu_type;  // if the options name one

  [[nodiscard]] const Lane& lane() const { return lane_of(number); }
};

// A set depends only on the seed and its number, so it can be repeated by itself.
OptionSet draw_set(std::uint64_t seed, int number);

// A script that has those options and reports what it was given.
std::string script_of(const OptionSet& set);

}  // namespace tutti::test
