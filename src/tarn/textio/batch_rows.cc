#include "tarn/textio/batch_rows.h"

#include <arrow/array.h>
#include <arrow/compute/cast.h>
#include <arrow/compute/exec.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>

#include "tarn/base/text.h"
#include "tarn/textio/columnar_file.h"
#include "tarn/textio/row_printer.h"
#include "tarn/textio/value_parser.h"
#include "tarn/textio/value_text.h"

namespace tarn {
namespace {

using ArrowTypePtr = std::shared_ptr<arrow::DataType>;

/// The nearest type that a log batch can have, with all of its parts nullable.
ArrowTypePtr PlainTypeOf(const ArrowTypePtr& type) {
  using arrow::Type;
  switch (type->id()) {
    case Type::NA:
    case Type::LARGE_STRING:
    case Type::STRING_VIEW:
      return arrow::utf8();
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
      return arrow::binary();
    case Type::UINT8:
      return arrow::int16();
    case Type::UINT16:
      return arrow::int32();
    case Type::UINT32:
      return arrow::int64();
    case Type::UINT64:
      return arrow::decimal128(20, 0);
    case Type::HALF_FLOAT:
      return arrow::float32();
    case Type::DATE64:
      return arrow::date32();
    case Type::DECIMAL32:
    case Type::DECIMAL64:
    case Type::DECIMAL128:
    case Type::DECIMAL256: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(*type);
      const int scale = std::clamp(decimal.scale(), 0, 38);
      return arrow::decimal128(std::clamp(decimal.precision() + scale - decimal.scale(), 1, 38),
                               scale);
    }
    case Type::DICTIONARY:
      return PlainTypeOf(static_cast<const arrow::DictionaryType&>(*type).value_type());
    case Type::EXTENSION:
      return PlainTypeOf(static_cast<const arrow::ExtensionType&>(*type).storage_type());
    case Type::LIST:
    case Type::LARGE_LIST:
    case Type::FIXED_SIZE_LIST:
      return arrow::list(PlainTypeOf(type->field(0)->type()));
    case Type::MAP: {
      const auto& map = static_cast<const arrow::MapType&>(*type);
      return arrow::map(PlainTypeOf(map.key_type()), PlainTypeOf(map.item_type()));
    }
    case Type::STRUCT: {
      arrow::FieldVector fields = type->fields();
      for (auto& field : fields) field = arrow::field(field->name(), PlainTypeOf(field->type()));
      return arrow::struct_(fields);
    }
    default:
      return type;
  }
}

/// Arrow's null type takes no bytes, and a cast gives it four a value outside of any pool of ours.
Status CheckTypelessNulls(const arrow::ArrayData& array) {
  constexpr int64_t kMostNulls = 1 << 24;
  if (array.type->storage_id() == arrow::Type::NA && array.length > kMostNulls) {
    return Error(Code::kTooLarge,
                 "a batch has over {} values of Arrow's null type; write smaller ones", kMostNulls);
  }
  for (const auto& child : array.child_data) ARROW_RETURN_NOT_OK(CheckTypelessNulls(*child));
  return array.dictionary ? CheckTypelessNulls(*array.dictionary) : Status::OK();
}

Result<std::shared_ptr<arrow::Array>> PlainArrayOf(const arrow::Array& array) {
  ARROW_RETURN_NOT_OK(CheckTypelessNulls(*array.data()));
  ARROW_RETURN_NOT_OK(array.ValidateFull());
  ARROW_RETURN_NOT_OK(TypeHolding(array.type()));
  const ArrowTypePtr plain = PlainTypeOf(array.type());
  // Dictionaries and views can stand for far more than they take.
  arrow::compute::ExecContext capped(InputMemory());
  const auto safe = arrow::compute::CastOptions::Safe();
  if (array.type_id() != arrow::Type::DICTIONARY)
    return arrow::compute::Cast(array, plain, safe, &capped);
  // Arrow cannot look values up among string views.
  const auto& encoded = static_cast<const arrow::DictionaryType&>(*array.type());
  ARROW_ASSIGN_OR_RAISE(
      const auto recoded,
      arrow::compute::Cast(array, arrow::dictionary(encoded.index_type(), plain), safe, &capped));
  return arrow::compute::Cast(*recoded, plain, safe, &capped);
}

/// How many values the lists and maps hold, at all depths, in a range of a plain array.
int64_t CountInnerValues(const arrow::Array& array, int64_t start, int64_t end) {
  int64_t count = 0;
  if (array.type_id() == arrow::Type::STRUCT) {
    for (const auto& field : static_cast<const arrow::StructArray&>(array).fields())
      count += CountInnerValues(*field, start, end);
  } else if (arrow::is_nested(array.type_id()) && start < end) {
    const auto& list = static_cast<const arrow::ListArray&>(array);
    const int64_t first = list.value_offset(start), last = list.value_offset(end);
    count = last - first + CountInnerValues(*list.values(), first, last);
  }
  return count;
}

/// A boolean or a null takes a bit of the input, and dozens of bytes on its way to a row.
Status CheckRowSizes(const arrow::Array& array, const std::string& name, int64_t rows_before) {
  constexpr int64_t kMostValues = 1 << 22;
  if (CountInnerValues(array, 0, array.length()) <= kMostValues) return Status::OK();
  for (int64_t row = 0; row < array.length(); ++row) {
    if (CountInnerValues(array, row, row + 1) > kMostValues) {
      return Error(Code::kTooLarge, "row {}: column {} holds over {} values", rows_before + row + 1,
                   Excerpt(name), kMostValues);
    }
  }
  return Status::OK();
}

}  // namespace

Result<DataType> TypeHolding(const ArrowTypePtr& type) {
  auto held = TypeOfArrow(*PlainTypeOf(type));
  if (held.ok()) return held;
  return Error(Code::kInvalid, "no column type holds Arrow's {}; convert it first",
               type->ToString());
}

BatchRows::BatchRows(std::vector<Field> columns, InputOptions options, RowReader::Hooks hooks)
    : columns_(std::move(columns)),
      options_(std::move(options)),
      hooks_(std::move(hooks)),
      spelling_(options_) {}

Status BatchRows::Convert(const arrow::Array& array, int64_t row, const DataType& type,
                          Datum& out) {
  using arrow::Type;
  if (array.IsNull(row)) return SetNull(type, out);
  const Type::type id = array.type_id();
  const bool is_bytes = id == Type::BINARY || id == Type::FIXED_SIZE_BINARY;
  if ((id == Type::INT64 && type.kind == TypeKind::kBigInt) ||
      (id == Type::STRING && type.kind == TypeKind::kString) ||
      (is_bytes && type.kind == TypeKind::kBytes) ||
      (arrow::is_floating(id) && type.kind == TypeKind::kDouble)) {
    out = DatumAt(array, row);
    return Status::OK();
  }
  if (is_bytes && type.kind != TypeKind::kBinary)
    return ParseScalar(std::get<std::string>(DatumAt(array, row)), type, out);
  const std::string text = ValueText(array, row);
  if (type.IsNested()) return json_.Parse(text, type, out);
  const bool is_time = type.kind >= TypeKind::kDate && type.kind <= TypeKind::kTimestampLtz;
  return id == Type::STRING || is_time ? spelling_.Parse(text, type, out)
                                       : ParseScalar(text, type, out);
}

Status BatchRows::Read(const arrow::RecordBatch& batch) {
  if (map_.targets.empty() || names_ != batch.schema()->field_names()) {
    names_ = batch.schema()->field_names();
    const auto map =
        ColumnMap::Make(columns_, hooks_.extra_columns, names_, options_.ignore_unknown);
    ARROW_RETURN_NOT_OK(WithContext(map.status(), "in the input's schema"));
    map_ = *map;
  }
  arrow::ArrayVector arrays;
  arrow::FieldVector fields;
  std::vector<int> targets;
  for (int i = 0; i < batch.num_columns(); ++i) {
    if (map_.targets[i] == ColumnMap::kLeftOut) continue;
    const std::string& name = batch.column_name(i);
    ARROW_RETURN_NOT_OK(Recode(PlainArrayOf(*batch.column(i)).Value(&arrays.emplace_back()),
                               Code::kInvalid, "column " + Excerpt(name)));
    ARROW_RETURN_NOT_OK(CheckRowSizes(*arrays.back(), name, rows_));
    fields.push_back(arrow::field(name, arrays.back()->type()));
    targets.push_back(map_.targets[i]);
  }
  const auto plain = arrow::RecordBatch::Make(arrow::schema(fields), batch.num_rows(), arrays);
  std::vector<Datum> values(columns_.size());
  for (int64_t row = 0; row < batch.num_rows(); ++row, ++rows_) {
    if (rows_ < options_.skip) continue;
    Status status;
    for (size_t i = 0; i < arrays.size() && status.ok(); ++i) {
      const Field& column = columns_[targets[i]];
      status = Convert(*arrays[i], row, column.type, values[targets[i]]);
      if (!status.ok()) status = WithContext(status, "column " + Excerpt(column.name));
    }
    if (status.ok()) status = hooks_.check(values);
    if (!status.ok()) ARROW_RETURN_NOT_OK(Refuse(*plain, row, status));
  }
  return Status::OK();
}

Status BatchRows::Refuse(const arrow::RecordBatch& batch, int64_t row, const Status& why) {
  Status error = WithContext(why, fmt::format("row {}", rows_ + 1));
  failed_at_row_ = !options_.set_aside;
  if (failed_at_row_) return error;
  const std::string line =
      RowPrinter(OutputFormat::kJson, batch.schema()->field_names()).Print(*batch.Slice(row, 1));
  return options_.set_aside("", Trim(line), error);
}

}  // namespace tarn
