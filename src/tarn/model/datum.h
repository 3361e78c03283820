#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include <arrow/type_fwd.h>

#include "tarn/base/bytes.h"
#include "tarn/base/status.h"

namespace tarn {

/// One value, apart from its type.
///
/// | Alternative | Holds |
/// |---|---|
/// | monostate | NULL |
/// | int64_t | BOOLEAN, integers, DATE; times and timestamps in the unit of their Arrow type |
/// | double | FLOAT and DOUBLE |
/// | Int128 | DECIMAL, unscaled |
/// | string | Text and bytes |
/// | vector | An array's elements; a row's fields; a map's keys and values in turn |
struct Datum
    : std::variant<std::monostate, int64_t, double, Int128, std::string, std::vector<Datum>> {
  using variant::variant;
  using variant::operator=;

  bool IsNull() const { return index() == 0; }
};

/// A total order on values that are not nested: NULL first, -0.0 before 0.0, and bytes unsigned.
bool IsLess(const Datum& a, const Datum& b);

Datum DatumAt(const arrow::Array& array, int64_t row);
/// Likewise, but it uses the memory of a text that `out` holds.
void ReadDatum(const arrow::Array& array, int64_t row, Datum& out);

/// Turns rows into record batches.
class BatchBuilder {
 public:
  static Result<std::unique_ptr<BatchBuilder>> Make(std::shared_ptr<arrow::Schema> schema);
  ~BatchBuilder();

  /// The values must fit the schema.
  Status Append(const std::vector<Datum>& row);
  int64_t rows() const { return rows_; }
  /// Returns the rows so far, and starts again.
  Result<std::shared_ptr<arrow::RecordBatch>> Finish();

 private:
  explicit BatchBuilder(std::shared_ptr<arrow::Schema> schema);

  const std::shared_ptr<arrow::Schema> schema_;
  std::vector<std::unique_ptr<arrow::ArrayBuilder>> columns_;
  int64_t rows_ = 0;
};

}  // namespace tarn
