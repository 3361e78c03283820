#pragma once

#include <initializer_list>
#include <string_view>
#include <utility>

#include "tarn/base/logging.h"

namespace tarn {

using LogFields = std::initializer_list<std::pair<std::string_view, std::string_view>>;

/// As WriteLogLine. The fields follow the message as key=value, or are members of the JSON.
void LogWithFields(LogLevel level, std::string_view message, LogFields fields);

/// From now on each line is a JSON object.
void LogAsJson();

}  // namespace tarn
