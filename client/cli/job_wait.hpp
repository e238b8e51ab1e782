// Waits for jobs, for `tutti wait` and `submit --wait`.
#pragma once

#include <optional>

#include "client/session/broker_client.hpp"
#include "core/command/command.hpp"

namespace tutti::cli {

struct WaitOptions {
  enum class Until { reserved, running, ended };

  Until until = Until::ended;
  bool any = false;
  std::optional<Millis> timeout;
  bool json = false;
};
constexpr auto words(WaitOptions::Until) { return word_list("reserved", "running", "ended"); }

// Waits for the jobs that the filter chooses now, and says on standard error which of them did not end well.
ExitStatus wait_for_jobs(client::BrokerClient& broker, const client::ListJobs& filter,
                         const WaitOptions& options = {});

}  // namespace tutti::cli
