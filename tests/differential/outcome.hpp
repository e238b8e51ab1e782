// What became of one script, under sbatch or under Tutti.
#pragma once

#include <cstdint>
#include <string>

namespace tutti::test {

struct JobSize {
  std::int64_t nodes = 0;
  std::int64_t cores = 0;
  std::int64_t gpus = 0;
};

struct Outcome {
  enum class Kind : std::uint8_t { ran, refused, broke };

  Kind kind = Kind::broke;
  std::string text;   // the script's output if it ran, and otherwise why it did not
  std::string notes;  // what `tutti submit` printed on standard error as it accepted the script
  JobSize size;       // what `tutti show` says that the script was given
};

}  // namespace tutti::test
