// The commands that work inside a running part: exec and forward, and the input of `run --stdin`.
#pragma once

#include <string>
#include <thread>

#include "client/session/settings.hpp"
#include "core/model/ids.hpp"

namespace tutti::cli {

// Passes this process's standard input to the part's command once that runs, until the thread is gone.
[[nodiscard]] std::jthread feed_standard_input(const client::ClientSettings& settings, JobId job,
                                               const std::string& part);

}  // namespace tutti::cli
