#include "agent/backends/batch/epilog_estimate.hpp"

#include <algorithm>

namespace tutti::agent {
namespace {

constexpr Seconds until_observed{60};
constexpr std::size_t samples_kept = 200;

}  // namespace

// A sample that is only a lower bound is of use only if it exceeds the present allowance.
void EpilogEstimate::observe(EpilogSample sample) {
  if (sample.at_least && sample.length <= allowance()) return;

  if (recent_.size() == samples_kept) recent_.pop_front();
  recent_.push_back(sample.length);
}

// The allowance is a quarter more than the longest sample, since the next epilog may
// be longer than any so far.
Seconds EpilogEstimate::allowance() const {
  return recent_.empty() ? until_observed : std::ranges::max(recent_) * 5 / 4 + Seconds{2};
}

}  // namespace tutti::agent
