#include "broker/jobs/phase.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>

#include "core/model/invariant.hpp"

namespace tutti::broker {
namespace {

template <class Enum>
bool is_one_of(Enum value, std::initializer_list<Enum> values) {
  return std::ranges::find(values, value) != values.end();
}

}  // namespace

// A phase leads to itself where the job can move to a new plan, or where only the state that users see
// changes. Only `tutti recover` takes a job to launching without the barrier, or finishes a job that has had
// its go without stopping it.
bool is_legal_transition(Phase from, Phase to) {
  using enum Phase;
  // clang-format off
  switch (from) {
    case validating: return is_one_of(to, {admitting, rejected});
    case admitting:  return is_one_of(to, {queued, rejected});
    case queued:     return is_one_of(to, {gathering, reserved, pinned, preempting, finished});
    case gathering:  return is_one_of(to, {gathering, pinned, queued, finished});
    case reserved:
    case pinned:
    case preempting:
    case at_barrier: return is_one_of(to, {reserved, pinned, preempting, at_barrier, launching, queued, finished});
    case launching:  return is_one_of(to, {launching, running, stopping, finished});
    case running:    return is_one_of(to, {stopping, finished});
    case stopping:   return is_one_of(to, {stopping, queued, finished});
    case rejected:
    case finished:   return false;
  }
  // clang-format on
  return false;
}

bool may_show(Phase phase, JobState state) {
  using enum JobState;
  switch (phase) {
    case Phase::validating:
    case Phase::admitting:
    case Phase::queued:
      return state == pending;
    case Phase::gathering:
    case Phase::reserved:
    case Phase::pinned:
    case Phase::preempting:
      return state == pending || state == reserved;
    case Phase::at_barrier:
      return state == starting;
    case Phase::launching:  // after `tutti recover`, it still shows what the backup had
      return !is_final(state) && state != running;
    case Phase::running:
      return state == running;
    case Phase::stopping:  // it keeps its state, unless news of its start arrives late
      return !is_final(state);
    case Phase::rejected:
    case Phase::finished:
      return is_final(state);
  }
  return false;
}

JobStatus::JobStatus(Phase phase, JobState state) : phase_(phase), state_(state) {
  invariant(may_show(phase, state), "a stored job's state suits its phase");
}

void JobStatus::transition(Phase to, JobState shown) {
  if (!is_legal_transition(phase_, to) || !may_show(to, shown)) {
    invariant(false, fmt::format("no job goes from the phase {} to the phase {} and the state {}",
                                 to_word(phase_), to_word(to), to_word(shown)));
  }
  phase_ = to;
  state_ = shown;
}

}  // namespace tutti::broker
