// Judges what Tutti did with a set by what sbatch did with it.
#pragma once

#include <string>

#include "tests/differential/option_set.hpp"
#include "tests/differential/outcome.hpp"

namespace tutti::test {

struct Trial {
  OptionSet set;
  Outcome sbatch;
  Outcome tutti;
};

enum class Verdict : std::uint8_t {
  agreed,
  both_refused,
  differed_with_note,
  // The rest are failures.
  differed_silently,
  only_tutti_refused,
  only_sbatch_refused,
  broke,
};

Verdict verdict_on(const Trial& trial);
bool is_failure(Verdict verdict);
const char* name_of(Verdict verdict);

// Whether `tutti show` gave another size than Slurm allocated to Tutti's job. No note excuses that.
bool misstates_size(const Trial& trial);

// The set's number, lane and options, on one line.
std::string heading_of(const OptionSet& set);

// The heading, and all that both sides said.
std::string account_of(const Trial& trial);

}  // namespace tutti::test
