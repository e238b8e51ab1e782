#include "core/protocol/client.hpp"

#include <fmt/core.h>

namespace tutti::client {

Refusal no_such_job(JobId id) {
  return not_found(fmt::format("there is no job {}, or it is no longer kept", id));
}

}  // namespace tutti::client
