// What the readers of a job may know of whoever submits it. They reach nothing else of the host that they run
// on, so the broker can read a description that came from afar.
#pragma once

#include "core/model/error.hpp"
#include "core/model/launch.hpp"
#include "core/model/time.hpp"

namespace tutti {

struct Submitter {
  Instant now{};           // for relative times
  Variables environment;   // what a script can ask to take along
  bool is_remote = false;  // so a file that the description names is not on this host
};

// A remote submitter's description names a file.
class FileNotSent : public InputError {
 public:
  using InputError::InputError;
};

}  // namespace tutti
