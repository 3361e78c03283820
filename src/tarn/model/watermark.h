#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tarn/model/table.h"

namespace tarn {

/// A table's event time: the greatest value of a timestamp column, less a delay. It is kept in the
/// custom properties that Flink's connectors keep it in.
struct Watermark {
  static constexpr std::string_view kKeyPrefix = "schema.watermark.0.";

  /// `amount` of a `unit`, from SECOND to DAY, as an INTERVAL has them. Fails with kInvalid.
  static Result<Watermark> Behind(std::string column, std::string_view amount,
                                  std::string_view unit);
  /// Nothing if the table has none, or one with an expression that only Flink can work out.
  static std::optional<Watermark> Of(const TableDescriptor& table);

  /// Fails with kInvalid unless the table has the column, as a timestamp.
  Status AddTo(TableDescriptor& table) const;

  std::string column;
  int64_t delay_ms = 0;
  std::string interval;  ///< Such as "'5' SECOND". Empty with no delay.

  /// Such as "`ts` - INTERVAL '5' SECOND".
  std::string Expression() const;
};

}  // namespace tarn
