#include "tarn/paimon/definition.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "tarn/base/text.h"
#include "tarn/lake/files/parquet_file.h"
#include "tarn/lake/rows/conform.h"
#include "tarn/model/paimon_options.h"
#include "tarn/paimon/partitions.h"

namespace tarn::paimon {
namespace {

void ToStoredType(DataType& type) {
  if (type.kind == TypeKind::kBinary) type = {TypeKind::kBytes, type.nullable};
  if (type.HasPrecision() && type.kind != TypeKind::kDecimal)
    type.precision = std::max(type.precision, 3);
  for (Field& child : type.children) ToStoredType(child.type);
}

/// Elements, keys and values take their ids from the field `id` that they are `depth` below.
std::shared_ptr<arrow::Field> FileField(const std::string& name, const DataType& type, int own_id,
                                        int id, int depth) {
  const auto part = [&](const char* part_name, size_t child, int sign) {
    const int part_id = INT32_MAX / 4 + sign * (id * 1024 + depth + 1);
    return FileField(part_name, type.children[child].type, part_id, id, depth + 1);
  };
  std::shared_ptr<arrow::DataType> held;
  if (type.kind == TypeKind::kArray) {
    held = arrow::list(part("element", 0, 1));
  } else if (type.kind == TypeKind::kMap) {
    held = std::make_shared<arrow::MapType>(part("key", 0, -1), part("value", 1, 1));
  } else if (type.kind == TypeKind::kRow) {
    arrow::FieldVector children;
    for (const Field& child : type.children)
      children.push_back(FileField(child.name, child.type, child.id, child.id, 0));
    held = arrow::struct_(children);
  } else {
    held = type.ToArrow();
  }
  return arrow::field(name, held, type.nullable, FieldIdMetadata(own_id));
}

std::shared_ptr<arrow::Schema> FileSchemaOf(const std::vector<Field>& fields) {
  arrow::FieldVector converted;
  for (const Field& field : fields)
    converted.push_back(FileField(field.name, field.type, field.id, field.id, 0));
  return arrow::schema(std::move(converted), Int96Metadata());
}

}  // namespace

std::vector<Field> VersionFields() {
  return {{.name = "_SEQUENCE_NUMBER", .type = {TypeKind::kBigInt, false}, .id = INT32_MAX - 1},
          {.name = "_VALUE_KIND", .type = {TypeKind::kTinyInt, false}, .id = INT32_MAX - 2}};
}

Definition::Definition(Folder location, LakeSource stream, Layout planned, int64_t schema,
                       Properties stored_options)
    : folder(std::move(location)),
      source(std::move(stream)),
      layout(std::move(planned)),
      schema_id(schema),
      options(paimon_option::WithNewestNames(std::move(stored_options))),
      fields(layout.columns) {
  for (Field& field : fields) ToStoredType(field.type);
  partition_fields = FieldsAt(layout.partition);
  key_fields = FieldsAt(layout.key);
  file_schema = row_schema = FileSchemaOf(fields);

  std::vector<Field> given = fields;
  given.erase(given.begin() + layout.own_columns, given.end() - 3);
  given_schema_ = FileSchemaOf(given);
  if (!layout.HasKeys()) return;
  std::vector<Field> all = key_fields;
  for (Field& key : all)
    key = {.name = "_KEY_" + key.name, .type = key.type, .id = INT32_MAX / 2 + key.id};
  for (const auto& more : {VersionFields(), fields})
    all.insert(all.end(), more.begin(), more.end());
  file_schema = FileSchemaOf(all);
}

std::vector<Field> Definition::FieldsAt(const std::vector<int>& columns) const {
  std::vector<Field> chosen;
  chosen.reserve(columns.size());
  for (const int column : columns) chosen.push_back(fields[column]);
  return chosen;
}

Result<std::string> Definition::PathOf(const std::string& partition) const {
  ARROW_ASSIGN_OR_RAISE(const Values values, DecodeRow(partition_fields, partition));
  std::vector<std::string> parts(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(parts[i], FolderName(layout.columns[layout.partition[i]], values[i]));
  }
  return Join(parts, "/");
}

Result<std::string> Definition::UriOf(const Slot& slot, std::string_view file_name) const {
  ARROW_ASSIGN_OR_RAISE(const std::string path, PathOf(slot.partition));
  return fmt::format("{}/{}{}bucket-{}/{}", folder.location, path, path.empty() ? "" : "/",
                     slot.bucket, file_name);
}

int64_t Definition::TargetFileBytes() const {
  if (paimon_option::kFileBytes.IsSet(options)) return paimon_option::kFileBytes.Number(options);
  return layout.HasKeys() ? 128 << 20 : 256 << 20;
}

Result<RowsPtr> Definition::Stored(const arrow::RecordBatch& rows) const {
  ARROW_ASSIGN_OR_RAISE(const RowsPtr given, ConformRows(rows, given_schema_));
  arrow::ArrayVector columns = given->columns();
  for (const Layout::Derived& derived : layout.derived) {
    ARROW_ASSIGN_OR_RAISE(auto values, TimePartitions(derived.transform, *columns[derived.source]));
    columns.insert(columns.end() - 3, std::move(values));
  }
  for (const Fraction& fraction : layout.fractions) {
    ARROW_ASSIGN_OR_RAISE(auto nanos, SplitFraction(fraction, *rows.column_data(fraction.source)));
    columns.insert(columns.end() - 3, std::move(nanos));
  }
  for (const int column : layout.partition)
    ARROW_RETURN_NOT_OK(CheckFolderNames(layout.columns[column], *columns[column]));
  return arrow::RecordBatch::Make(row_schema, rows.num_rows(), std::move(columns));
}

}  // namespace tarn::paimon
