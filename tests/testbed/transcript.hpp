// Messages in a few words each.
#pragma once

#include <string>

#include "core/model/record.hpp"
#include "core/protocol/peer.hpp"

namespace tutti::testbed {

std::string describe(const peer::BrokerFrame& frame);
std::string describe(const peer::AgentFrame& frame);
std::string describe(const LogLine& line);
std::string describe(const JobSpec& job);

}  // namespace tutti::testbed
