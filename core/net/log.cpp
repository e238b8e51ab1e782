#include "core/net/log.hpp"

#include <fmt/format.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "core/formats/json.hpp"

namespace tutti {
namespace {

struct Logger {
  Logger() { configure({}); }

  static spdlog::level::level_enum severity(LogLine::Level level) {
    constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn};
    return levels[static_cast<std::size_t>(level)];
  }

  void configure(const LogSettings& settings) {
    format = settings.format;
    logger.set_level(severity(settings.level));
    logger.set_pattern(format == LogFormat::json ? R"({"time":"%Y-%m-%dT%T.%eZ","level":"%l",%v})"
                                                 : "%Y-%m-%dT%T.%eZ %l: %v",
                       spdlog::pattern_time_type::utc);
  }

  spdlog::logger logger{"tutti", std::make_shared<spdlog::sinks::stderr_sink_st>()};
  LogFormat format{};
};

Logger& process_logger() {
  static Logger log;
  return log;
}

std::string json_members(const LogLine& line) {
  std::string json = line.job ? fmt::format(R"("job":{},)", format_as(*line.job)) : "";
  if (!line.cluster.empty()) {
    append_json_string(json += R"("cluster":)", line.cluster);
    json += ',';
  }
  append_json_string(json += R"("message":)", line.text);
  return json;
}

std::string plain_text(const LogLine& line) {
  std::string subject = line.job ? fmt::format("job {}", format_as(*line.job)) : "";
  if (!line.cluster.empty()) subject += (line.job ? " on " : "cluster ") + line.cluster;
  const std::string quoted = fmt::format("{:?}", subject.empty() ? line.text : subject + ": " + line.text);
  return quoted.substr(1, quoted.size() - 2);
}

}  // namespace

void configure_log(const LogSettings& settings) { process_logger().configure(settings); }

void write_log(const LogLine& line) {
  Logger& log = process_logger();
  if (!log.logger.should_log(Logger::severity(line.level))) return;
  const std::string text = log.format == LogFormat::json ? json_members(line) : plain_text(line);
  log.logger.log(Logger::severity(line.level), spdlog::string_view_t(text));
}

void log_info(std::string text) { write_log({.text = std::move(text)}); }
void log_warning(std::string text) { write_log({.level = LogLine::Level::warning, .text = std::move(text)}); }

}  // namespace tutti
