// Retries calls on a shared file system, which fails now and then and works again a moment later.
#pragma once

#include <algorithm>
#include <system_error>
#include <thread>

#include "core/model/time.hpp"

namespace tutti::agent {

// Whether the error is one that a file server in trouble gives, such as ESTALE or EIO.
bool is_transient_error(std::error_code error);

bool is_lack_of_room(std::error_code error);

// For how long a call that fails with this error is tried again before the failure is believed.
Seconds retry_period_for(std::error_code error);

// How long a write of a command's output is tried again. The command waits meanwhile, and so do its signals.
inline constexpr Seconds write_retry_limit{2};

// Repeats the call while it throws std::system_error, for that error's retry period but at most `longest`.
template <class Call>
auto retrying(Call call, Seconds longest = Seconds{60}) {
  for (const auto began = std::chrono::steady_clock::now();; std::this_thread::sleep_for(Millis{50})) {
    try {
      return call();
    } catch (const std::system_error& error) {
      if (std::chrono::steady_clock::now() - began >= std::min(retry_period_for(error.code()), longest))
        throw;
    }
  }
}

// Makes a call that may fail with std::system_error and do no harm.
template <class Call>
void ignoring_errors(Call call) try {
  call();
} catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
}

}  // namespace tutti::agent
