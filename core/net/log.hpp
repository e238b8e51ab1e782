// A daemon's log: one line an event, on standard error.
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
  LogLine::Level level = LogLine::Level::info;  // the least that is shown
};

void configure_log(const LogSettings& settings);

// No text can forge a line or reach the terminal as a control sequence.
void write_log(const LogLine& line);

void log_info(std::string text);
void log_warning(std::string text);

}  // namespace tutti
