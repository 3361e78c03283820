#include "tarn/paimon/binary_row.h"

#include <algorithm>

#include <arrow/record_batch.h>

#include "tarn/base/hash.h"
#include "tarn/model/instant.h"
#include "tarn/record/row_format.h"
#include "tarn/record/row_slots.h"

namespace tarn::paimon {
namespace {

Result<std::string_view> PartOfRow(std::string_view row, uint64_t offset, uint64_t size) {
  if (offset > row.size() || size > row.size() - offset)
    return Error(Code::kCorrupt, "a value lies outside its row");
  return row.substr(offset, size);
}

Result<Datum> DecodeBytes(const DataType& type, std::string_view row, size_t at) {
  const auto slot = Load<uint64_t>(&row[at]);
  std::string_view bytes = row.substr(at, std::min<size_t>(slot >> 56 & 0x7f, 7));
  if (slot >> 63 == 0)
    ARROW_RETURN_NOT_OK(PartOfRow(row, slot >> 32, slot & UINT32_MAX).Value(&bytes));
  if (type.kind != TypeKind::kDecimal) return Datum(std::string(bytes));
  if (bytes.size() > sizeof(Int128)) return Error(Code::kCorrupt, "a decimal is too long");
  return Datum(FromBigEndian(bytes));
}

Result<Datum> DecodeSlot(const DataType& type, std::string_view row, size_t at) {
  if (row_slots::IsBytes(type)) return DecodeBytes(type, row, at);
  const auto slot = Load<int64_t>(&row[at]);
  if (type.kind == TypeKind::kFloat) return Datum(double{Load<float>(&row[at])});
  if (type.kind == TypeKind::kDouble) return Datum(Load<double>(&row[at]));
  if (type.kind == TypeKind::kDecimal) return Datum(Int128{slot});
  const int unused_bits = 64 - 8 * static_cast<int>(row_slots::WidthOf(type));
  MillisAndNanos time{slot << unused_bits >> unused_bits};
  if (!type.HasPrecision()) return Datum(time.millis);
  if (row_slots::HasNanos(type)) {
    ARROW_ASSIGN_OR_RAISE(const auto millis, PartOfRow(row, static_cast<uint64_t>(slot) >> 32, 8));
    time = {Load<int64_t>(&millis[0]), static_cast<int32_t>(slot)};
  }
  if (const auto count = time.Count(type.precision)) return Datum(*count);
  return Error(Code::kCorrupt, "a timestamp is outside its type");
}

}  // namespace

bool IsEarlier(const Values& a, const Values& b) {
  return std::ranges::lexicographical_compare(a, b, IsLess);
}

std::string EncodeRow(std::span<const Field> fields, std::span<const Datum> values) {
  std::string bytes;
  Put(bytes, __builtin_bswap32(fields.size()));
  PutPaimonRow(fields, values, bytes);
  return bytes;
}

Result<Values> DecodeRow(std::span<const Field> fields, std::string_view bytes) {
  const size_t header = (fields.size() + 71) / 64 * 8;
  if (bytes.size() < 4 + header + 8 * fields.size() ||
      __builtin_bswap32(Load<uint32_t>(&bytes[0])) != fields.size()) {
    return Error(Code::kCorrupt, "a manifest has a row that lacks {} fields", fields.size());
  }
  const std::string_view row = bytes.substr(4);
  Values values(fields.size());
  for (size_t i = 0; i < fields.size(); ++i) {
    if ((row[1 + i / 8] >> i % 8 & 1) != 0 || fields[i].type.IsNested()) continue;
    ARROW_ASSIGN_OR_RAISE(values[i], DecodeSlot(fields[i].type, row, header + 8 * i));
  }
  return values;
}

Values ValuesAt(const arrow::RecordBatch& rows, std::span<const int> columns, int64_t row) {
  Values values;
  values.reserve(columns.size());
  for (const int column : columns) values.push_back(DatumAt(*rows.column(column), row));
  return values;
}

int32_t HashRow(std::span<const Field> fields, std::span<const Datum> values) {
  std::string bytes;
  PutPaimonRow(fields, values, bytes);
  return static_cast<int32_t>(Murmur3Bytewise(bytes));
}

std::vector<int32_t> HashRows(std::span<const Field> fields, const arrow::RecordBatch& rows,
                              std::span<const int> columns) {
  const arrow::ArrayVector& arrays = rows.columns();
  std::vector<int32_t> hashes(rows.num_rows());
  Values values(columns.size());
  std::string bytes;
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    for (size_t i = 0; i < columns.size(); ++i) ReadDatum(*arrays[columns[i]], row, values[i]);
    bytes.clear();
    PutPaimonRow(fields, values, bytes);
    hashes[row] = static_cast<int32_t>(Murmur3Bytewise(bytes));
  }
  return hashes;
}

}  // namespace tarn::paimon
