// The requests about clusters and usage that a user's options stand for. Each function throws InputError.
#pragma once

#include <vector>

#include "core/command/command.hpp"
#include "core/requests/requester.hpp"

namespace tutti {

// The operands of these two are a cluster, and perhaps its hosts.
client::Drain drain_of(const Arguments& arguments);
client::Resume resume_of(const Arguments& arguments);

std::vector<UsageView> read_usage(client::Requester& broker, const Arguments& arguments);

}  // namespace tutti
