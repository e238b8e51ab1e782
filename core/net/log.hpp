// A daemon's log, written to standard error with one line for each event.
#pragma once

#include <string>

#include "core/model/fields.hpp"
#include "core/model/record.hpp"

namespace tutti {

enum class LogFormat { text, json };
constexpr auto words(LogFormat) { return word_list("text", "json"); }
constexpr auto words(LogLine::Level) { return word_list("debug", "info", "warning"); }

struct LogSettings {
  LogFormat format = LogFormat::text;
  LogLine::Level level = LogLine::Level::info;  // the lowest level that is written
};

void configure_log(const LogSettings& settings);

// Escapes the text, so that it can neither forge a log line nor send a control sequence to a terminal.
void write_log(const LogLine& line);

void log_info(std::string text);
void log_warning(std::string text);

}  // namespace tutti
