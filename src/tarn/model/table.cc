#include "tarn/model/table.h"

#include <algorithm>
#include <set>

#include <span>
#include "tarn/base/text.h"
#include "tarn/model/merge_rules.h"
#include "tarn/model/secrets.h"
#include "tarn/model/table_options.h"

namespace tarn {
namespace {

constexpr size_t kMaxNameLength = 200;
constexpr size_t kMaxColumns = 10'000;

/// Visits the fields that carry an id, depth first.
template <typename Fields, typename Visit>
void ForEachNumbered(Fields& fields, bool numbered, const Visit& visit) {
  for (auto& field : fields) {
    if (numbered) visit(field);
    ForEachNumbered(field.type.children, field.type.kind == TypeKind::kRow, visit);
  }
}

Status ValidateKey(const Schema& schema, const std::vector<std::string>& key,
                   std::string_view what) {
  for (const std::string& name : key) {
    const auto index = FindField(schema.columns, name, Code::kInvalidTable);
    ARROW_RETURN_NOT_OK(WithContext(index.status(), what));
    if (std::ranges::count(key, name) > 1) {
      return Error(Code::kInvalidTable, "{}: column '{}' is named twice", what, name);
    }
    if (const DataType& type = schema.columns[*index].type; type.IsNested()) {
      return Error(Code::kInvalidTable, "{}: column '{}' is of the nested type {}", what, name,
                   SqlName(type.kind));
    }
  }
  return Status::OK();
}

/// Each row must have one partition and one bucket, and so must each primary key.
Status ValidateKeysTogether(const TableDescriptor& table) {
  const auto has = [](const auto& key, const std::string& name) {
    return std::ranges::count(key, name) > 0;
  };
  const std::vector<std::string>& primary = table.schema.primary_key;
  for (const Field& column : table.schema.columns) {
    const bool partitions = has(table.partition_keys, column.name);
    const bool buckets = has(table.bucket_keys, column.name);
    if (partitions && buckets) {
      return Error(Code::kInvalidTable,
                   "column '{}' cannot be both a partition key and a bucket key", column.name);
    }
    if (partitions && column.type.kind == TypeKind::kDecimal) {
      return Error(Code::kInvalidTable, "partition key: column '{}' cannot be a DECIMAL",
                   column.name);
    }
    if ((partitions || buckets) && !primary.empty() && !has(primary, column.name)) {
      return Error(Code::kInvalidTable, "the {} key '{}' must be part of the primary key",
                   partitions ? "partition" : "bucket", column.name);
    }
  }
  if (!primary.empty() && primary.size() == table.partition_keys.size()) {
    return Error(Code::kInvalidTable, "the primary key needs a column that is not a partition key");
  }
  return Status::OK();
}

}  // namespace

void Schema::AssignFieldIds() {
  std::set<int> ids;
  bool usable = true;
  ForEachNumbered(columns, true, [&](const Field& field) {
    usable = usable && field.id >= 0 && ids.insert(field.id).second;
  });
  int next = 0;
  if (!usable) ForEachNumbered(columns, true, [&](Field& field) { field.id = next++; });
}

void Schema::AddColumn(Field column) {
  int last = HighestFieldId();
  std::span added(&columns.emplace_back(std::move(column)), 1);
  ForEachNumbered(added, true, [&](Field& field) { field.id = ++last; });
}

int Schema::HighestFieldId() const {
  int highest = -1;
  ForEachNumbered(columns, true,
                  [&](const Field& field) { highest = std::max(highest, field.id); });
  return highest;
}

std::string BucketId::ToString() const {
  return partition == kNoPartition ? fmt::format("bucket {}", bucket)
                                   : fmt::format("bucket {} of partition {}", bucket, partition);
}

std::string BucketKey::ToString() const {
  return fmt::format("{} of table {}", id.ToString(), table);
}

Offset OffsetOf(const BucketOffsets& offsets, BucketId bucket) {
  const auto found = offsets.find(bucket);
  return found == offsets.end() ? Offset() : found->second;
}

Status ValidateName(std::string_view name, std::string_view what, Code code) {
  const auto allowed = [](char c) { return IsLetter(c) || IsDigit(c) || c == '_' || c == '-'; };
  if (!name.empty() && name.size() <= kMaxNameLength && !name.starts_with("__") &&
      std::ranges::all_of(name, allowed)) {
    return Status::OK();
  }
  return Error(code,
               "{} name {} is invalid: use 1 to {} ASCII letters, digits, '_' and '-', and do not "
               "start with '__'",
               what, Excerpt(name), kMaxNameLength);
}

Status ValidateDatabaseName(std::string_view name) {
  return ValidateName(name, "database", Code::kInvalidDatabase);
}

Status ValidateTablePath(const TablePath& path) {
  ARROW_RETURN_NOT_OK(ValidateDatabaseName(path.database));
  return ValidateName(path.table, "table", Code::kInvalidTable);
}

Status ValidateDescriptor(const TableDescriptor& descriptor) {
  const Schema& schema = descriptor.schema;
  if (schema.columns.size() > kMaxColumns) {
    return Error(Code::kInvalidTable, "a table has at most {} columns, not {}", kMaxColumns,
                 schema.columns.size());
  }
  ARROW_RETURN_NOT_OK(ValidateFields(schema.columns));
  constexpr std::string_view kReserved[] = {kBucketColumn,      kOffsetColumn,  kTimestampColumn,
                                            kChangeColumn,      "_change_type", "_log_offset",
                                            "_commit_timestamp"};
  for (const Field& column : schema.columns) {
    if (std::ranges::count(kReserved, column.name) > 0) {
      return Error(Code::kInvalidTable, "the column name '{}' is reserved; choose another",
                   column.name);
    }
  }
  ARROW_RETURN_NOT_OK(ValidateKey(schema, schema.primary_key, "primary key"));
  ARROW_RETURN_NOT_OK(ValidateKey(schema, descriptor.partition_keys, "partition key"));
  ARROW_RETURN_NOT_OK(ValidateKey(schema, descriptor.bucket_keys, "bucket key"));
  ARROW_RETURN_NOT_OK(ValidateKeysTogether(descriptor));
  if (descriptor.bucket_count < 0) {
    return Error(Code::kInvalidTable, "the number of buckets must be positive, not {}",
                 descriptor.bucket_count);
  }
  ARROW_RETURN_NOT_OK(CheckHasNoSecrets(descriptor.custom_properties));
  ARROW_RETURN_NOT_OK(CheckOptions(table_option::kAll, descriptor.properties, "table option"));
  return ValidateMergeRules(descriptor);
}

std::vector<std::string> StoredKeyOf(const TableDescriptor& table) {
  std::vector<std::string> key = table.schema.primary_key;
  for (const std::string& name : table.partition_keys) std::erase(key, name);
  return key;
}

}  // namespace tarn
