// Runs the matcher without a daemon, for `tutti query`. Each line of input is a JSON request, and gets one
// line of JSON as its answer.
#pragma once

#include <iosfwd>
#include <memory>

#include "core/match/matcher.hpp"

namespace tutti {

// Runs until the input ends or the output fails. Answers are flushed whenever no more input is waiting, so
// another program can send a request and wait for its answer.
void serve_queries(std::shared_ptr<const ResourceGraph> graph, MatchPolicy policy, std::istream& in,
                   std::ostream& out);

}  // namespace tutti
