#include <algorithm>
#include <bit>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "tarn/lake/rows/row_filter.h"
#include "tarn/lake/rows/row_order.h"
#include "tarn/lake/stopping.h"
#include "tarn/record/split.h"

namespace tarn {
namespace {

/// A byte for the sign and the length, then the bytes that the sign does not imply. Most keys of a
/// few integers are then short enough to need no allocation.
void PutOrderedInteger(std::string& key, int64_t value) {
  const auto magnitude = static_cast<uint64_t>(value < 0 ? ~value : value);
  const int length = (static_cast<int>(std::bit_width(magnitude)) + 7) / 8;
  key.push_back(static_cast<char>(value < 0 ? 9 - length : 10 + length));
  for (int byte = length; byte-- > 0;) key.push_back(static_cast<char>(value >> (8 * byte)));
}

/// No value's bytes are the start of another's, so the next column's can follow.
void PutOrderedValue(std::string& key, const Datum& value) {
  if (const auto* number = std::get_if<int64_t>(&value)) {
    PutOrderedInteger(key, *number);
  } else if (const auto* real = std::get_if<double>(&value)) {
    const auto bits = std::bit_cast<int64_t>(*real);
    PutOrderedInteger(key, bits < 0 ? bits ^ INT64_MAX : bits);
  } else if (const auto* unscaled = std::get_if<Int128>(&value)) {
    PutOrderedInteger(key, static_cast<int64_t>(*unscaled >> 64));
    Put(key, __builtin_bswap64(static_cast<uint64_t>(*unscaled)));
  } else if (const auto* bytes = std::get_if<std::string>(&value)) {
    key.push_back(1);
    for (const char byte : *bytes) {
      key.push_back(byte);
      if (byte == 0) key.push_back(1);
    }
    key.append(2, '\0');
  } else {
    key.push_back(0);
  }
}

Status ExtendSortKeys(const arrow::RecordBatch& rows, int column, std::vector<std::string>& keys) {
  const auto values = rows.column(column);
  if (arrow::is_nested(values->type_id())) {
    return Error(Code::kInvalid, "rows cannot be ordered by '{}', which is nested",
                 rows.column_name(column));
  }
  for (int64_t row = 0; row < rows.num_rows(); ++row)
    PutOrderedValue(keys[row], DatumAt(*values, row));
  return Status::OK();
}

}  // namespace

SortKeys KeysByColumns(std::vector<int> columns) {
  return [columns = std::move(columns)](
             const arrow::RecordBatch& rows) -> Result<std::vector<std::string>> {
    std::vector<std::string> keys(rows.num_rows());
    for (const int column : columns) ARROW_RETURN_NOT_OK(ExtendSortKeys(rows, column, keys));
    return keys;
  };
}

Result<SortKeys> KeysByZOrder(std::vector<int> columns, const arrow::RecordBatch& sample) {
  constexpr size_t kRankBits = 16;
  std::vector<std::vector<std::string>> ladders;
  for (const int column : columns) {
    ARROW_RETURN_NOT_OK(ExtendSortKeys(sample, column, ladders.emplace_back(sample.num_rows())));
    std::ranges::sort(ladders.back());
  }
  return [columns = std::move(columns), ladders = std::move(ladders)](
             const arrow::RecordBatch& rows) -> Result<std::vector<std::string>> {
    std::vector<std::string> keys(rows.num_rows(),
                                  std::string(columns.size() * kRankBits / 8, '\0'));
    for (size_t i = 0; i < columns.size(); ++i) {
      const std::vector<std::string>& ladder = ladders[i];
      std::vector<std::string> values(rows.num_rows());
      ARROW_RETURN_NOT_OK(ExtendSortKeys(rows, columns[i], values));
      for (size_t row = 0; row < values.size(); ++row) {
        const size_t below = std::ranges::lower_bound(ladder, values[row]) - ladder.begin();
        const size_t rank = std::min((below << kRankBits) / std::max<size_t>(ladder.size(), 1),
                                     (size_t{1} << kRankBits) - 1);
        for (size_t bit = 0; bit < kRankBits; ++bit) {
          const size_t position = bit * columns.size() + i;
          char& byte = keys[row][position / 8];
          byte =
              static_cast<char>(byte | (rank >> (kRankBits - 1 - bit) & 1) << (7 - position % 8));
        }
      }
    }
    return keys;
  };
}

Result<SortKeys> KeysByZOrder(std::vector<int> columns, const RowSource& values, int64_t rows,
                              const std::atomic<bool>& stop) {
  constexpr int64_t kSampleRows = 16'384;
  const auto one_in = static_cast<uint64_t>(rows / kSampleRows + 1);
  uint64_t seen = 0;
  // Rows are chosen by a hash of their number, as a fixed stride could match a pattern in their
  // values.
  const auto is_chosen = [&](int64_t) { return (seen++ * 0x9e3779b97f4a7c15 >> 32) % one_in == 0; };
  arrow::RecordBatchVector parts;
  ARROW_RETURN_NOT_OK(ForEachBatch(values, [&](const RowsPtr& some) {
    ARROW_RETURN_NOT_OK(CheckNotStopped(stop));
    return KeepRows(some, is_chosen).Value(&parts.emplace_back());
  }));
  if (parts.empty()) return KeysByColumns(std::move(columns));
  ARROW_ASSIGN_OR_RAISE(const RowsPtr sample, ConcatenateRows(parts));
  ARROW_ASSIGN_OR_RAISE(SortKeys curve, KeysByZOrder(FirstColumns(columns.size()), *sample));
  return SortKeys([columns = std::move(columns), curve = std::move(curve)](
                      const arrow::RecordBatch& batch) -> Result<std::vector<std::string>> {
    ARROW_ASSIGN_OR_RAISE(const RowsPtr chosen, batch.SelectColumns(columns));
    return curve(*chosen);
  });
}

}  // namespace tarn
