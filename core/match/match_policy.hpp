// How the matcher chooses among resources that would all do, like Fluxion's match policy.
#pragma once

#include "core/model/fields.hpp"

namespace tutti {

enum class MatchPolicy {
  low,    // the lowest-numbered free resources
  tight,  // those that leave the smallest idle gaps before and after the job, then the lowest
};
constexpr auto words(MatchPolicy) { return word_list("low", "tight"); }

}  // namespace tutti
