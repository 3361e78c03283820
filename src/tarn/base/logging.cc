#include "tarn/base/logging.h"

#include <atomic>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "tarn/base/log_fields.h"
#include "tarn/base/text.h"

namespace tarn {
namespace {

std::atomic<bool> logs_json = false;

spdlog::logger& Logger() {
  static spdlog::logger logger = [] {
    spdlog::logger made("tarn", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return logger;
}

/// On one line, whatever a user put in it. In quotes it is a JSON string.
std::string OneLine(std::string_view text, bool quoted) {
  const bool is_utf8 = IsUtf8(text);
  std::string line;
  for (const char c : text) {
    if (const auto byte = static_cast<uint8_t>(c); byte < 0x20 || (byte >= 0x80 && !is_utf8)) {
      line += c == '\n' ? "\\n" : fmt::format("\\u{:04x}", byte);
      continue;
    }
    if (quoted && (c == '"' || c == '\\')) line += '\\';
    line += c;
  }
  return quoted ? '"' + line + '"' : line;
}

}  // namespace

void LogAsJson() {
  Logger().set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})",
                       spdlog::pattern_time_type::utc);
  logs_json = true;
}

void LogWithFields(LogLevel level, std::string_view message, LogFields fields) {
  const bool as_json = logs_json;
  std::string line = OneLine(message, as_json);
  for (const auto& [key, value] : fields) {
    line += as_json ? fmt::format(",\"{}\":{}", key, OneLine(value, true))
                    : fmt::format(" {}={}", key, OneLine(value, true));
  }
  Logger().log(level == LogLevel::kInfo ? spdlog::level::info : spdlog::level::warn, line);
}

void WriteLogLine(LogLevel level, std::string_view message) { LogWithFields(level, message, {}); }

}  // namespace tarn
