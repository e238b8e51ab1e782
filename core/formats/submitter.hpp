// What the readers of a job may know of whoever submits it. They reach nothing else of the host that they run
// on, so the broker can read a description that came from afar.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "core/model/error.hpp"
#include "core/model/launch.hpp"
#include "core/model/time.hpp"

namespace tutti {

struct Submitter {
  Instant now{};           // for relative times
  Variables environment;   // what a script can ask to take along
  bool is_remote = false;  // so a file that the description names is not on this host, but may be in `files`
  std::map<std::string, std::string> files;  // their texts, by the names that the description has for them
};

// A remote submitter's description names a script or a jobspec that has not come with it.
class FileNotSent : public InputError {
 public:
  FileNotSent(const std::string& message, std::string name) : InputError(message), name_(std::move(name)) {}
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  std::string name_;
};

}  // namespace tutti
