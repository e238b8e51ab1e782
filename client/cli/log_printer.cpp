#include "client/cli/log_printer.hpp"

#include <algorithm>
#include <utility>

#include "core/model/text.hpp"

namespace tutti::cli {
namespace {

constexpr std::size_t longest_held_line = 1 << 16;
constexpr std::chrono::seconds longest_hold{1};

// Escapes every control character except tabs, carriage returns and line feeds.
std::string safe_for_terminal(std::string_view text) {
  std::string shown;
  for (auto kept = text.find_first_of("\t\r\n"); kept != std::string_view::npos;
       kept = text.find_first_of("\t\r\n")) {
    shown += printable(text.substr(0, kept)) + text[kept];
    text.remove_prefix(kept + 1);
  }
  return shown + printable(text);
}

}  // namespace

void LogPrinter::print(const std::string& part, std::string_view bytes) {
  if (!style_.labels) return write(bytes);
  Line& line = lines_[part];
  while (!bytes.empty()) {
    const auto length = std::min(bytes.find('\n'), bytes.size() - 1) + 1;
    line.held += bytes.substr(0, length);
    bytes.remove_prefix(length);
    if (line.held.back() == '\n' || line.held.size() >= longest_held_line) show(part, line);
  }
}

void LogPrinter::show_progress(Moment now) {
  for (auto& [part, line] : lines_) {
    if (line.held.empty()) continue;
    line.held_since = line.held_since.value_or(now);
    const bool redraws = line.held.find('\r') != std::string::npos;
    if (redraws || part == open_part_ || now >= *line.held_since + longest_hold) show(part, line);
  }
}

void LogPrinter::finish(const std::string& part) {
  if (!lines_[part].held.empty() || part == open_part_) print(part, "\n");
}

void LogPrinter::show(const std::string& part, Line& line) {
  const std::string label = part + ": ";
  std::string text;
  if (part != open_part_) {
    text = open_part_.empty() ? label : '\n' + label;
    last_shown_ = text.back();
  }
  for (const char letter : std::exchange(line, {}).held) {
    // On a terminal, what follows a carriage return overwrites the label.
    if (style_.terminal && last_shown_ == '\r' && letter != '\r' && letter != '\n') text += label;
    text += last_shown_ = letter;
  }
  open_part_ = last_shown_ == '\n' ? "" : part;
  write(text);
}

void LogPrinter::write(std::string_view bytes) const {
  const auto text = style_.terminal ? safe_for_terminal(bytes) : std::string(bytes);
  std::fwrite(text.data(), 1, text.size(), stream_);
}

}  // namespace tutti::cli
