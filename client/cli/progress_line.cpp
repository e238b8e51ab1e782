#include "client/cli/progress_line.hpp"

#include <unistd.h>

#include "client/cli/terminal.hpp"
#include "core/model/text.hpp"

namespace tutti::cli {

ProgressLine::~ProgressLine() {
  if (has_line_) write_all(STDERR_FILENO, "\r\x1b[K");
}

void ProgressLine::show(std::int64_t done, std::int64_t total) {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_) return;
  const std::string text = fmt::format("{}: {} of {}", action_, bytes_text(done), bytes_text(total));
  has_line_ = ::isatty(STDERR_FILENO) != 0;
  next_ = now + (has_line_ ? Millis{200} : Millis{10'000});
  has_line_ ? rewrite(text) : print_notice(text);
}

void ProgressLine::show_on_terminal(std::string_view state) {
  has_line_ = ::isatty(STDERR_FILENO) != 0;
  if (has_line_) rewrite(fmt::format("{}: {}", action_, state));
}

// The terminal is told not to wrap the line, since a carriage return would go back only to its last row.
void ProgressLine::rewrite(const std::string& text) {
  if (text != std::exchange(shown_, text))
    write_all(STDERR_FILENO, fmt::format("\r\x1b[?7ltutti: {}\x1b[K\x1b[?7h", printable(text)));
}

}  // namespace tutti::cli
