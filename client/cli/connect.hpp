// Joins the command line to the client library: finds the user's file, applies $TUTTI_TIMEOUT, and gives the
// library's errors their exit statuses.
#pragma once

#include <filesystem>
#include <functional>

#include "client/session/broker_client.hpp"
#include "core/command/command.hpp"

namespace tutti::cli {

// Returns the file that --config or $TUTTI_CONFIG names, or else ~/.config/tutti/config.toml.
std::filesystem::path user_config(const Arguments& arguments);

// Returns the settings in a user's file, with the timeout from $TUTTI_TIMEOUT if that is set.
client::ClientSettings client_settings(const std::filesystem::path& user_file);

client::BrokerClient connect_to_broker(const Arguments& arguments);

// The job that the first operand names. It asks the broker only about a member that is named by its index.
JobId one_job_named(const Arguments& arguments);

// Sends a request that changes something, and prints the broker's note and the jobs that were affected.
ExitStatus request_change(const Arguments& arguments, client::RequestBody request);

ExitStatus exit_status_of(const OpenEnum<client::RefusalKind>& kind);

// Runs `command`, and rethrows an error of the client library as a CommandError with the same message.
ExitStatus with_exit_statuses(const std::function<ExitStatus()>& command);

}  // namespace tutti::cli
