#include "tarn/iceberg/projection.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/util/decimal.h>
#include <arrow/util/string.h>
#include <nlohmann/json.hpp>

#include "tarn/base/text.h"
#include "tarn/iceberg/schema.h"

namespace tarn::iceberg {
namespace {

/// The value is in the unit that the lake has for the type.
Result<std::shared_ptr<arrow::Scalar>> StoredScalar(const DataType& type, const Datum& value) {
  Field field{"", StoredType(type)};
  field.type.nullable = true;
  ARROW_ASSIGN_OR_RAISE(const auto builder, BatchBuilder::Make(ToArrowSchema({field})));
  ARROW_RETURN_NOT_OK(builder->Append({value}));
  ARROW_ASSIGN_OR_RAISE(const RowsPtr row, builder->Finish());
  return row->column(0)->GetScalar(0);
}

/// From Iceberg's JSON form of a single value.
Result<std::shared_ptr<arrow::Scalar>> ParseDefault(const DataType& type, const Json& json) {
  if (type.IsNested()) return Error(Code::kInvalidTable, "Tarn reads none of a nested type");
  const std::string text = json.is_string() ? json.get<std::string>() : json.dump();
  const DataType stored = StoredType(type);
  if (stored.kind == TypeKind::kBytes) {
    std::string bytes(text.size() / 2, '\0');
    ARROW_RETURN_NOT_OK(arrow::ParseHexValues(text, reinterpret_cast<uint8_t*>(bytes.data())));
    return StoredScalar(stored, bytes);
  }
  if (stored.kind != TypeKind::kDecimal) return arrow::Scalar::Parse(stored.ToArrow(), text);
  arrow::Decimal128 digits;
  int32_t precision = 0, scale = 0;
  ARROW_RETURN_NOT_OK(arrow::Decimal128::FromString(text, &digits, &precision, &scale));
  if (scale < 0 || scale > 38) return Error(Code::kInvalidTable, "it is no {}", type.ToSql());
  ARROW_ASSIGN_OR_RAISE(digits, digits.Rescale(scale, stored.scale));
  return std::make_shared<arrow::Decimal128Scalar>(digits, stored.ToArrow());
}

std::map<std::string, int> MappedIdsOf(const Json& metadata) {
  std::map<std::string, int> ids;
  const std::string mapping = metadata.at("properties").value("schema.name-mapping.default", "");
  // It is needed only for files without ids, so one that is malformed stops no other.
  const Json parsed = ParseJson(mapping, Code::kCorrupt, "").ValueOr(nullptr);
  for (const Json& field : parsed.is_array() ? parsed : Json()) {
    if (!field.is_object() || !field.value("field-id", Json()).is_number_integer()) continue;
    for (const Json& name : field.value("names", Json())) {
      if (name.is_string()) ids[name] = field.at("field-id");
    }
  }
  return ids;
}

}  // namespace

Result<std::shared_ptr<const Projection>> Projection::Make(const Json& metadata,
                                                           std::vector<Field> fields) {
  auto projection = std::make_shared<Projection>();
  ParquetColumns columns{.fields = std::move(fields), .ids_by_name = MappedIdsOf(metadata)};
  const auto column_of = [&](const Json& id) {
    const auto found = std::ranges::find(columns.fields, id.get<int>(), &Field::id);
    return found == columns.fields.end() ? -1 : static_cast<int>(found - columns.fields.begin());
  };
  for (const Json& field : CurrentSchema(metadata).at("fields")) {
    const int column = column_of(field.at("id"));
    const Json initial = field.value("initial-default", Json());
    if (column < 0 || initial.is_null()) continue;
    const Field& own = columns.fields[column];
    const auto value = ParseDefault(own.type, initial);
    ARROW_RETURN_NOT_OK(Recode(value.status(), Code::kInvalidTable,
                               "the initial default of the lake's column " + Excerpt(own.name)));
    columns.constants[column] = *value;
  }
  for (const Json& spec : metadata.at("partition-specs")) {
    for (size_t i = 0; i < spec.at("fields").size(); ++i) {
      const Json& field = spec.at("fields").at(i);
      if (const int column = column_of(field.at("source-id"));
          column >= 0 && field.at("transform") == "identity")
        projection->identities_[spec.at("spec-id")].push_back({i, column});
    }
  }
  projection->columns_ = std::make_shared<const ParquetColumns>(std::move(columns));
  return projection;
}

Result<std::unique_ptr<SplitReader>> Projection::Open(
    std::shared_ptr<ObjectStore> store, const StoredFile& file, const PartitionKey& partition,
    std::shared_ptr<const roaring::Roaring64Map> deleted) const {
  struct Held {
    std::shared_ptr<ObjectStore> store;
    ParquetColumns columns;
  };
  const auto held = std::make_shared<Held>(std::move(store), *columns_);
  if (const auto found = identities_.find(partition.spec_id); found != identities_.end()) {
    for (const auto& [position, column] : found->second) {
      const DataType& type = columns_->fields[column].type;
      const Datum& value = partition.values.at(position);
      // A damaged manifest may hold a value of another type.
      const TypeKind kind = StoredType(type).kind;
      const bool fits =
          kind == TypeKind::kDecimal ? std::holds_alternative<Int128>(value)
          : kind == TypeKind::kFloat || kind == TypeKind::kDouble
              ? std::holds_alternative<double>(value)
          : kind == TypeKind::kString || kind == TypeKind::kChar || kind == TypeKind::kBytes
              ? std::holds_alternative<std::string>(value)
              : !type.IsNested() && std::holds_alternative<int64_t>(value);
      if (!fits && !value.IsNull()) continue;
      ARROW_ASSIGN_OR_RAISE(held->columns.constants[column], StoredScalar(type, value));
    }
  }
  return OpenParquet(*held->store, file, {held, &held->columns}, std::move(deleted));
}

Result<std::unique_ptr<SplitReader>> Projection::Open(ObjectStore& store,
                                                      const FileEntry& data) const {
  return Open({std::shared_ptr<void>(), &store}, {data.file.uri, data.file.bytes}, data.key());
}

Status CheckForeignDefaults(const Json& schema, const std::vector<Field>& written) {
  for (const Json& field : schema.at("fields")) {
    const auto own = std::ranges::find(written, field.at("id").get<int>(), &Field::id);
    if (own != written.end()) {
      if (own->type.kind == TypeKind::kRow)
        ARROW_RETURN_NOT_OK(CheckForeignDefaults(field.at("type"), own->type.children));
    } else if (const Json wanted = field.value("write-default", Json());
               !wanted.is_null() && wanted != field.value("initial-default", Json())) {
      return Error(Code::kInvalidTable,
                   "its column {} has a default for new rows, which Tarn's would not get unless "
                   "ALTER TABLE adds the column to the stream and they carry a value",
                   Excerpt(field.at("name").get<std::string>()));
    }
  }
  return Status::OK();
}

}  // namespace tarn::iceberg
