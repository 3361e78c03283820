#include "tarn/record/key.h"

#include <algorithm>

#include "tarn/model/instant.h"
#include "tarn/model/table_options.h"
#include "tarn/record/row_format.h"
#include "tarn/record/row_slots.h"

namespace tarn {
namespace {

Result<KeyEncoding> LakeEncodingOf(const TableDescriptor& table) {
  const std::string format = table_option::kLakeFormat.Text(table.properties);
  if (format == "iceberg") return KeyEncoding::kIceberg;
  if (format == "paimon") return KeyEncoding::kPaimon;
  if (format.empty() || format == "lance") return KeyEncoding::kCompacted;
  return Error(Code::kInvalid, "keys cannot be encoded for the lake format '{}'", format);
}

/// From version 2 on, a key that is more than the bucket key is compacted, so that prefixes work.
Result<KeyEncoding> StoredEncodingOf(const TableDescriptor& table) {
  const bool is_old = table_option::kKvFormatVersion.Text(table.properties) == "1";
  return is_old || table.bucket_keys == StoredKeyOf(table) ? LakeEncodingOf(table)
                                                           : KeyEncoding::kCompacted;
}

}  // namespace

Result<KeyEncoder> KeyEncoder::For(KeyEncoding encoding, const std::vector<Field>& columns,
                                   const std::vector<std::string>& key) {
  KeyEncoder encoder;
  encoder.encoding_ = encoding;
  ARROW_ASSIGN_OR_RAISE(encoder.columns_, FindFields(columns, key, Code::kInvalid));
  for (const int column : encoder.columns_) encoder.fields_.push_back(columns[column]);
  if (std::ranges::any_of(encoder.fields_, &DataType::IsNested, &Field::type)) {
    return Error(Code::kInvalid, "a key cannot have a column of a nested type");
  }
  if (encoding == KeyEncoding::kIceberg && key.size() != 1) {
    return Error(Code::kInvalid, "Iceberg's encoding takes a key of one column, not {}",
                 key.size());
  }
  return encoder;
}

Result<KeyEncoder> KeyEncoder::ForBucketKey(const TableDescriptor& table) {
  ARROW_ASSIGN_OR_RAISE(const KeyEncoding encoding, LakeEncodingOf(table));
  return For(encoding, table.schema.columns, table.bucket_keys);
}

Result<KeyEncoder> KeyEncoder::ForPrimaryKey(const TableDescriptor& table) {
  ARROW_ASSIGN_OR_RAISE(const KeyEncoding encoding, StoredEncodingOf(table));
  return For(encoding, table.schema.columns, StoredKeyOf(table));
}

Result<KeyEncoder> KeyEncoder::ForPrefix(const TableDescriptor& table) {
  ARROW_ASSIGN_OR_RAISE(const KeyEncoding encoding, StoredEncodingOf(table));
  return For(encoding, table.schema.columns, table.bucket_keys);
}

Status KeyEncoder::Encode(std::span<const Datum> row, std::string& out) const {
  out.clear();
  std::vector<Datum> parts;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const DataType& type = fields_[i].type;
    const Datum& value = row[columns_[i]];
    if (value.IsNull())
      return Error(Code::kInvalid, "the key column '{}' cannot be null", fields_[i].name);
    if (encoding_ == KeyEncoding::kPaimon) {
      parts.push_back(value);
    } else if (encoding_ == KeyEncoding::kCompacted || std::holds_alternative<double>(value)) {
      PutCompacted(type, value, out);
    } else {
      const bool is_time = type.HasPrecision() && type.kind != TypeKind::kDecimal;
      PutIcebergKey(value, is_time ? UnitsPerSecond(UnitOfPrecision(type.precision)) : 0, out);
    }
  }
  if (encoding_ == KeyEncoding::kPaimon) PutPaimonRow(fields_, parts, out);
  return Status::OK();
}

Status KeyEncoder::Decode(std::string_view key, std::span<Datum> row) const {
  if (encoding_ == KeyEncoding::kPaimon)
    return Error(Code::kInvalid, "a key in Paimon's encoding cannot be turned back into a row");
  // It is read as a compacted row with no nulls, which checks each value.
  std::string compacted((fields_.size() + 7) / 8, '\0');
  const DataType& type = fields_[0].type;
  if (encoding_ == KeyEncoding::kCompacted) {
    compacted += key;
  } else if (type.kind == TypeKind::kDecimal && key.size() <= sizeof(Int128)) {
    PutCompacted(type, FromBigEndian(key), compacted);
  } else if (row_slots::IsBytes(type)) {
    PutCompacted({TypeKind::kBytes}, std::string(key), compacted);
  } else if (key.size() == sizeof(int64_t) && type.kind != TypeKind::kDouble &&
             type.kind != TypeKind::kFloat) {
    const auto number = Load<int64_t>(&key[0]);
    PutCompacted(type,
                 type.HasPrecision()
                     ? MillisAndNanos::Of(number, 6).Count(type.precision).value_or(0)
                     : number,
                 compacted);
  }
  ARROW_ASSIGN_OR_RAISE(auto values,
                        RowParser(RowFormat::kCompacted, INT32_MAX).Parse(fields_, compacted));
  for (size_t i = 0; i < values.size(); ++i) row[columns_[i]] = std::move(values[i]);
  return Status::OK();
}

void PutIcebergKey(const Datum& value, int64_t per_second, std::string& out) {
  constexpr int64_t kMicros = 1'000'000;
  if (const auto* bytes = std::get_if<std::string>(&value)) {
    out += *bytes;
  } else if (const auto* unscaled = std::get_if<Int128>(&value)) {
    out += MinimalBigEndian(*unscaled);
  } else if (const int64_t number = std::get<int64_t>(value); per_second > kMicros) {
    Put(out, FloorDiv(number, per_second / kMicros));
  } else {
    // Microseconds wrap on overflow, as Java's do.
    Put(out, static_cast<int64_t>(Int128{number} * (per_second == 0 ? 1 : kMicros / per_second)));
  }
}

}  // namespace tarn
