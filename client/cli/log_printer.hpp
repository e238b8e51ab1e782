// Writes the output of a job's parts to one stream, and keeps the lines of different parts apart.
#pragma once

#include <chrono>
#include <cstdio>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace tutti::cli {

class LogPrinter {
 public:
  using Moment = std::chrono::steady_clock::time_point;

  struct Style {
    bool labels = false;    // begin each line with its part's name; otherwise copy byte for byte
    bool terminal = false;  // escape control characters
  };

  LogPrinter(std::FILE* stream, Style style) : stream_(stream), style_(style) {}

  // With labels, an unfinished line is held back, so that another part's output does not cut it in two.
  void print(const std::string& part, std::string_view bytes);

  // Shows the unfinished lines that are progress bars: those with a carriage return, and those that have
  // been held back for a second.
  void show_progress(Moment now);

  // Ends the part's last line.
  void finish(const std::string& part);

 private:
  struct Line {
    std::string held;
    std::optional<Moment> held_since;
  };

  void show(const std::string& part, Line& line);
  void write(std::string_view bytes) const;

  std::FILE* stream_;
  Style style_;
  std::map<std::string, Line> lines_;  // by part
  std::string open_part_;              // whose unfinished line was written last, if any
  char last_shown_ = '\n';
};

}  // namespace tutti::cli
