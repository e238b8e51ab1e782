// The matcher with no daemon: a JSON request a line in, a JSON answer a line out.
#pragma once

#include <iosfwd>
#include <memory>

#include "core/match/matcher.hpp"

namespace tutti {

// Until the input ends or the output fails. Answers are flushed whenever no more input is waiting, so a
// program can converse with it.
void serve_queries(std::shared_ptr<const ResourceGraph> graph, MatchPolicy policy, std::istream& in,
                   std::ostream& out);

}  // namespace tutti
