// One-line descriptions of frames, log lines and jobs, for the transcript that `simulate SEED` prints.
#pragma once

#include <string>

#include "core/model/job.hpp"
#include "core/model/record.hpp"
#include "core/protocol/peer.hpp"

namespace tutti::testbed {

std::string describe(const peer::BrokerFrame& frame);
std::string describe(const peer::AgentFrame& frame);
std::string describe(const LogLine& line);
std::string describe(const JobSpec& job);

}  // namespace tutti::testbed
