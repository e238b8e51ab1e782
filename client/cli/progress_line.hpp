// Shows how a transfer or a wait is getting on, on standard error: as one line that is rewritten on a
// terminal, and otherwise as a new line now and then. A quick transfer shows nothing.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "core/files/outgoing.hpp"

namespace tutti::cli {

class ProgressLine {
 public:
  explicit ProgressLine(std::string action) : action_(std::move(action)) {}
  ProgressLine(const ProgressLine&) = delete;
  ~ProgressLine();

  [[nodiscard]] files::OnProgress hook() {
    return [this](std::int64_t done, std::int64_t total) { show(done, total); };
  }

  // Shows nothing unless standard error is a terminal.
  void show_on_terminal(std::string_view state);

 private:
  void rewrite(const std::string& text);
  void show(std::int64_t done, std::int64_t total);

  std::string action_;
  std::chrono::steady_clock::time_point next_ =
      std::chrono::steady_clock::now() + std::chrono::milliseconds{500};
  bool has_line_ = false;
  std::string shown_;
};

}  // namespace tutti::cli
