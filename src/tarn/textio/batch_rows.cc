#include "tarn/textio/batch_rows.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>

#include "tarn/base/text.h"
#include "tarn/serde/cast.h"
#include "tarn/textio/columnar_file.h"
#include "tarn/textio/value_text.h"

namespace tarn {
namespace {

using ArrowTypePtr = std::shared_ptr<arrow::DataType>;

/// The nearest type that a log batch can have, with all of its parts nullable.
ArrowTypePtr PlainTypeOf(const ArrowTypePtr& type, bool uuids_as_text) {
  using arrow::Type;
  const auto plain = [&](const ArrowTypePtr& part) { return PlainTypeOf(part, uuids_as_text); };
  if (uuids_as_text && IsUuid(*type)) return arrow::utf8();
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
      return plain(static_cast<const arrow::DictionaryType&>(*type).value_type());
    case Type::EXTENSION:
      return plain(static_cast<const arrow::ExtensionType&>(*type).storage_type());
    case Type::LIST:
    case Type::LARGE_LIST:
    case Type::FIXED_SIZE_LIST:
      return arrow::list(plain(type->field(0)->type()));
    case Type::MAP: {
      const auto& map = static_cast<const arrow::MapType&>(*type);
      return arrow::map(plain(map.key_type()), plain(map.item_type()));
    }
    case Type::STRUCT: {
      arrow::FieldVector fields = type->fields();
      for (auto& field : fields) field = arrow::field(field->name(), plain(field->type()));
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

Result<std::shared_ptr<arrow::Array>> PlainArrayOf(const arrow::Array& array, int64_t rows_before) {
  ARROW_RETURN_NOT_OK(CheckTypelessNulls(*array.data()));
  ARROW_RETURN_NOT_OK(array.ValidateFull());
  ARROW_RETURN_NOT_OK(TypeHolding(array.type()));
  // Dictionaries and views can stand for far more than they take.
  int64_t row = -1;
  const auto plain =
      CastArray(array.data(), PlainTypeOf(array.type(), false), {.memory = InputMemory()}, &row);
  if (plain.ok()) return arrow::MakeArray(*plain);
  return row < 0 ? plain.status()
                 : WithContext(plain.status(), fmt::format("row {}", rows_before + row + 1));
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

Result<std::string> JsonOf(const Datum& value, const DataType& type) {
  ARROW_ASSIGN_OR_RAISE(const auto builder, BatchBuilder::Make(ToArrowSchema({{"value", type}})));
  ARROW_RETURN_NOT_OK(builder->Append({value}));
  ARROW_ASSIGN_OR_RAISE(const auto batch, builder->Finish());
  std::string json;
  AppendJson(json, *batch->column(0), 0);
  return json;
}

}  // namespace

Result<DataType> TypeHolding(const ArrowTypePtr& type) {
  auto held = TypeOfArrow(*PlainTypeOf(type, true));
  if (held.ok()) return held;
  return Error(Code::kInvalid, "no column type holds Arrow's {}; convert it first",
               type->ToString());
}

BatchRows::BatchRows(std::vector<Field> columns, InputOptions options, RowHooks hooks,
                     Spelling& spelling)
    : columns_(std::move(columns)),
      options_(std::move(options)),
      hooks_(std::move(hooks)),
      spelling_(spelling),
      values_(spelling) {}

void BatchRows::SetColumns(std::vector<Field> columns) {
  columns_ = std::move(columns);
  map_ = {};
}

Status BatchRows::MapColumns(const arrow::Schema& schema) {
  if (options_.null_text || !options_.encoding.empty() ||
      options_.format == InputFormat::kDebeziumJson) {
    return Error(Code::kInvalid, "the input is Parquet or Arrow, and {} is for text",
                 options_.null_text          ? "--null"
                 : options_.encoding.empty() ? "--format debezium-json"
                                             : "--encoding");
  }
  if (!map_.targets.empty() && map_.unknown.empty() && names_ == schema.field_names())
    return Status::OK();
  names_ = schema.field_names();
  if (hooks_.on_unknown && HasUnknown(columns_, names_)) ARROW_RETURN_NOT_OK(hooks_.on_unknown());
  return WithContext(
      ColumnMap::Make(columns_, hooks_.extra_columns, names_, options_.ignore_unknown).Value(&map_),
      "in the input's schema");
}

Status BatchRows::Read(const arrow::RecordBatch& batch) {
  ARROW_RETURN_NOT_OK(MapColumns(*batch.schema()));
  const auto given = std::make_shared<std::vector<Column>>();
  for (int i = 0; i < batch.num_columns(); ++i) {
    const int target = map_.targets[i];
    if (target == ColumnMap::kLeftOut) continue;
    Column& column = given->emplace_back(batch.column_name(i), nullptr, batch.column(i)->type(),
                                         target, columns_[target].type);
    ARROW_RETURN_NOT_OK(Recode(PlainArrayOf(*batch.column(i), rows_).Value(&column.values),
                               Code::kInvalid, "column " + Excerpt(column.name)));
    ARROW_RETURN_NOT_OK(CheckRowSizes(*column.values, column.name, rows_));
  }
  batch_ = given;
  std::vector<Datum> row(columns_.size());
  for (row_in_batch_ = 0; row_in_batch_ < batch.num_rows(); ++row_in_batch_, ++rows_) {
    if (rows_ < options_.skip) continue;
    Status status;
    for (const Column& column : *given) {
      status = values_.Read(*column.values, *column.original_type, row_in_batch_,
                            column.target_type, row[column.target]);
      if (status.ok()) continue;
      status = WithContext(status, "column " + Excerpt(columns_[column.target].name));
      break;
    }
    if (status.ok()) status = hooks_.check(row, map_.given);
    if (!status.ok()) ARROW_RETURN_NOT_OK(Refuse(status));
  }
  return Status::OK();
}

// A value that fits is given as its column would hold it. Bytes that are meant as text would
// otherwise come back as base64.
LazyRowText BatchRows::Source() const {
  return [this, batch = batch_, row = row_in_batch_, number = rows_ + 1] {
    Spelling spelling = spelling_;
    BatchValueReader values(spelling);
    std::string line;
    for (const Column& column : *batch) {
      line += line.empty() ? '{' : ',';
      AppendJsonString(line, column.name);
      line += ':';
      Datum value;
      const Status fits =
          values.Read(*column.values, *column.original_type, row, column.target_type, value);
      const Result<std::string> json = fits.ok() ? JsonOf(value, column.target_type) : fits;
      if (json.ok()) {
        line += *json;
      } else {
        AppendJson(line, *column.values, row);
      }
    }
    return RowText{"", line + '}', fmt::format("row {}", number)};
  };
}

Status BatchRows::Refuse(const Status& why) {
  Status error = WithContext(why, fmt::format("row {}", rows_ + 1));
  if (CodeOf(why) != Code::kInvalid) return error;
  failed_at_row_ = !options_.dead_letter;
  return failed_at_row_ ? error : options_.dead_letter("", Source()().text, error);
}

}  // namespace tarn
