// Reads a job as `tutti show --json` gives it.
#pragma once

#include <string>

#include "core/formats/value.hpp"

namespace tutti::test {

// One line for each event: the seconds since submission, the state and the text.
std::string history_of(const Value& job);

// Whether the job was planned again after it had been booked. A move does not count.
bool was_planned_again(const Value& job);

// Whether the job came to a barrier and did not run from there.
bool missed_a_start(const Value& job);

}  // namespace tutti::test
