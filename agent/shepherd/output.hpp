// Where a part's two streams go: always to its log, and to the copies that it asked for.
#pragma once

#include <vector>

#include "agent/shepherd/folder.hpp"

namespace tutti::agent {

class Output {
 public:
  explicit Output(const LaunchSpec& plan);

  // Throws std::system_error. Without copies the command writes to the log itself.
  void begin(const LaunchSpec& plan, bool first_run);

  // For the command.
  [[nodiscard]] int standard_output() const;
  [[nodiscard]] int standard_error() const;

  // Call relay() when one of these can be read. It returns whether there was anything.
  [[nodiscard]] std::vector<int> sources() const;
  bool relay();

  // Once the writers are gone. Afterwards another host finds all that they wrote.
  void finish();

  // A line of Tutti's own.
  void remark(const std::string& text);

 private:
  struct Copy {
    Pipe pipe;
    Descriptor file;
  };

  Descriptor log_;
  bool log_failed_ = false;
  std::vector<Copy> copies_;  // of both streams, or of standard output and then standard error
};

}  // namespace tutti::agent
