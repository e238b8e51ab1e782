// Prints what has become of a command's submission, for `submit`, `alloc` and `resubmit`.
#pragma once

#include <optional>
#include <string>

#include "client/session/broker_client.hpp"
#include "core/requests/submission.hpp"

namespace tutti::cli {

Option key_flag();

// Prints the ids as --json and --each-file say, and waits for the jobs after --wait. `doubt` is what send()
// gave.
ExitStatus conclude_submission(client::BrokerClient& broker, const Submission& submission,
                               const std::optional<std::string>& doubt, const Arguments& arguments);

// Throws std::system_error if standard output cannot be written.
void flush_output();

}  // namespace tutti::cli
