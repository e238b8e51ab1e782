// A shared file system fails now and then, and a moment later does not.
#pragma once

#include <algorithm>
#include <system_error>
#include <thread>

#include "core/model/time.hpp"

namespace tutti::agent {

// Is it one that a file server in trouble gives, such as ESTALE or EIO?
bool is_passing(std::error_code error);

// For how long a call on the spool may go on failing like this before that is believed.
Seconds patience_for(std::error_code error);

// Calls again while it throws std::system_error, until the patience for that error, or `longest`, is used up.
template <class Call>
auto retrying(Call call, Seconds longest = Seconds{60}) {
  for (const auto began = std::chrono::steady_clock::now();; std::this_thread::sleep_for(Millis{50})) {
    try {
      return call();
    } catch (const std::system_error& error) {
      if (std::chrono::steady_clock::now() - began >= std::min(patience_for(error.code()), longest)) throw;
    }
  }
}

}  // namespace tutti::agent
