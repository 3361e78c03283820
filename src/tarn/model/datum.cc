#include "tarn/model/datum.h"

#include <compare>

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>
#include <algorithm>
#include <iterator>

namespace tarn {
namespace {

Status AppendDatum(arrow::ArrayBuilder& builder, const arrow::DataType& type, const Datum& value);

template <typename Builder, typename Held>
Status AppendNumber(arrow::ArrayBuilder& builder, const Datum& value) {
  using Value = typename Builder::value_type;
  return static_cast<Builder&>(builder).Append(static_cast<Value>(std::get<Held>(value)));
}

Status AppendNested(arrow::ArrayBuilder& builder, const arrow::DataType& type,
                    const std::vector<Datum>& parts) {
  if (type.id() == arrow::Type::LIST) {
    auto& list = static_cast<arrow::ListBuilder&>(builder);
    ARROW_RETURN_NOT_OK(list.Append());
    for (const Datum& part : parts) {
      ARROW_RETURN_NOT_OK(AppendDatum(*list.value_builder(), *type.field(0)->type(), part));
    }
  } else if (type.id() == arrow::Type::MAP) {
    auto& map = static_cast<arrow::MapBuilder&>(builder);
    const auto& map_type = static_cast<const arrow::MapType&>(type);
    ARROW_RETURN_NOT_OK(map.Append());
    for (size_t i = 0; i < parts.size(); i += 2) {
      ARROW_RETURN_NOT_OK(AppendDatum(*map.key_builder(), *map_type.key_type(), parts[i]));
      ARROW_RETURN_NOT_OK(AppendDatum(*map.item_builder(), *map_type.item_type(), parts[i + 1]));
    }
  } else {
    auto& row = static_cast<arrow::StructBuilder&>(builder);
    ARROW_RETURN_NOT_OK(row.Append());
    for (int i = 0; i < type.num_fields(); ++i) {
      ARROW_RETURN_NOT_OK(AppendDatum(*row.field_builder(i), *type.field(i)->type(), parts[i]));
    }
  }
  return Status::OK();
}

Status AppendDatum(arrow::ArrayBuilder& builder, const arrow::DataType& type, const Datum& value) {
  using arrow::Type;
  if (value.IsNull()) return builder.AppendNull();
  switch (type.id()) {
    case Type::BOOL:
      return AppendNumber<arrow::BooleanBuilder, int64_t>(builder, value);
    case Type::INT8:
      return AppendNumber<arrow::Int8Builder, int64_t>(builder, value);
    case Type::INT16:
      return AppendNumber<arrow::Int16Builder, int64_t>(builder, value);
    case Type::INT32:
      return AppendNumber<arrow::Int32Builder, int64_t>(builder, value);
    case Type::INT64:
      return AppendNumber<arrow::Int64Builder, int64_t>(builder, value);
    case Type::DATE32:
      return AppendNumber<arrow::Date32Builder, int64_t>(builder, value);
    case Type::TIME32:
      return AppendNumber<arrow::Time32Builder, int64_t>(builder, value);
    case Type::TIME64:
      return AppendNumber<arrow::Time64Builder, int64_t>(builder, value);
    case Type::TIMESTAMP:
      return AppendNumber<arrow::TimestampBuilder, int64_t>(builder, value);
    case Type::FLOAT:
      return AppendNumber<arrow::FloatBuilder, double>(builder, value);
    case Type::DOUBLE:
      return AppendNumber<arrow::DoubleBuilder, double>(builder, value);
    case Type::STRING:
    case Type::BINARY:
      return static_cast<arrow::BinaryBuilder&>(builder).Append(std::get<std::string>(value));
    case Type::FIXED_SIZE_BINARY:
      return static_cast<arrow::FixedSizeBinaryBuilder&>(builder).Append(
          std::get<std::string>(value));
    case Type::DECIMAL128:
      return static_cast<arrow::FixedSizeBinaryBuilder&>(builder).Append(
          reinterpret_cast<const uint8_t*>(&std::get<Int128>(value)));
    default:
      return AppendNested(builder, type, std::get<std::vector<Datum>>(value));
  }
}

std::vector<Datum> PartsAt(const arrow::Array& array, int64_t row) {
  std::vector<Datum> parts;
  if (array.type_id() == arrow::Type::STRUCT) {
    for (const auto& field : static_cast<const arrow::StructArray&>(array).fields()) {
      parts.push_back(DatumAt(*field, row));
    }
    return parts;
  }
  const auto& list = static_cast<const arrow::ListArray&>(array);
  for (int64_t i = list.value_offset(row); i < list.value_offset(row + 1); ++i) {
    if (array.type_id() == arrow::Type::LIST) {
      parts.push_back(DatumAt(*list.values(), i));
    } else {
      std::ranges::move(PartsAt(*list.values(), i), std::back_inserter(parts));
    }
  }
  return parts;
}

}  // namespace

bool IsLess(const Datum& a, const Datum& b) {
  if (a.index() != b.index()) return a.index() < b.index();
  if (const auto* number = std::get_if<int64_t>(&a)) return *number < std::get<int64_t>(b);
  if (const auto* real = std::get_if<double>(&a))
    return std::is_lt(std::strong_order(*real, std::get<double>(b)));
  if (const auto* unscaled = std::get_if<Int128>(&a)) return *unscaled < std::get<Int128>(b);
  if (const auto* bytes = std::get_if<std::string>(&a)) return *bytes < std::get<std::string>(b);
  return false;
}

Datum DatumAt(const arrow::Array& array, int64_t row) {
  using arrow::Type;
  if (array.IsNull(row)) return {};
  const arrow::ArrayData& data = *array.data();
  switch (array.type_id()) {
    case Type::BOOL:
      return int64_t{static_cast<const arrow::BooleanArray&>(array).Value(row)};
    case Type::INT8:
      return int64_t{data.GetValues<int8_t>(1)[row]};
    case Type::INT16:
      return int64_t{data.GetValues<int16_t>(1)[row]};
    case Type::INT32:
    case Type::DATE32:
    case Type::TIME32:
      return int64_t{data.GetValues<int32_t>(1)[row]};
    case Type::FLOAT:
      return double{data.GetValues<float>(1)[row]};
    case Type::DOUBLE:
      return data.GetValues<double>(1)[row];
    case Type::STRING:
    case Type::BINARY:
      return static_cast<const arrow::BinaryArray&>(array).GetString(row);
    case Type::FIXED_SIZE_BINARY:
      return static_cast<const arrow::FixedSizeBinaryArray&>(array).GetString(row);
    case Type::DECIMAL128:
      return Load<Int128>(reinterpret_cast<const char*>(
          static_cast<const arrow::FixedSizeBinaryArray&>(array).GetValue(row)));
    case Type::LIST:
    case Type::MAP:
    case Type::STRUCT:
      return PartsAt(array, row);
    default:
      return data.GetValues<int64_t>(1)[row];
  }
}

void ReadDatum(const arrow::Array& array, int64_t row, Datum& out) {
  auto* const text = std::get_if<std::string>(&out);
  if (text != nullptr && arrow::is_binary_like(array.type_id()) && array.IsValid(row)) {
    text->assign(static_cast<const arrow::BinaryArray&>(array).GetView(row));
  } else {
    out = DatumAt(array, row);
  }
}

BatchBuilder::BatchBuilder(std::shared_ptr<arrow::Schema> schema) : schema_(std::move(schema)) {}

BatchBuilder::~BatchBuilder() = default;

Result<std::unique_ptr<BatchBuilder>> BatchBuilder::Make(std::shared_ptr<arrow::Schema> schema) {
  std::unique_ptr<BatchBuilder> builder(new BatchBuilder(std::move(schema)));
  for (const auto& field : builder->schema_->fields()) {
    ARROW_ASSIGN_OR_RAISE(builder->columns_.emplace_back(), arrow::MakeBuilder(field->type()));
  }
  return builder;
}

Status BatchBuilder::Append(const std::vector<Datum>& row) {
  for (int i = 0; i < schema_->num_fields(); ++i) {
    ARROW_RETURN_NOT_OK(AppendDatum(*columns_[i], *schema_->field(i)->type(), row[i]));
  }
  ++rows_;
  return Status::OK();
}

Result<std::shared_ptr<arrow::RecordBatch>> BatchBuilder::Finish() {
  arrow::ArrayVector arrays;
  for (const auto& column : columns_) {
    ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(), column->Finish());
  }
  return arrow::RecordBatch::Make(schema_, std::exchange(rows_, 0), std::move(arrays));
}

}  // namespace tarn
