#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "tarn/base/options.h"
#include "tarn/model/data_type.h"
#include "tarn/model/datum.h"
#include "tarn/textio/json_parser.h"

namespace tarn {

/// Reads Debezium's change events, with or without their schema.
class DebeziumParser {
 public:
  /// An insert has only `after`, a delete only `before`, and a tombstone neither.
  struct Event {
    std::optional<std::vector<Datum>> before, after;
    bool is_update = false;
  };

  explicit DebeziumParser(std::vector<Field> columns);

  /// Fails with kInvalid.
  Result<Event> Parse(std::string_view line);
  /// By column, the unit in which times that came as numbers were read.
  const Properties& assumed_units() const { return assumed_units_; }

 private:
  Result<std::optional<std::vector<Datum>>> ParseRow(const Datum& text);

  const std::vector<Field> columns_;
  DataType row_type_;  ///< With text for the dates and times, which may come as numbers.
  JsonParser json_;
  Properties assumed_units_;
};

}  // namespace tarn
