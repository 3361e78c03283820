#include "tarn/tables/lookups.h"

#include <algorithm>

#include "tarn/base/memory_cap.h"
#include "tarn/model/partition_name.h"
#include "tarn/model/partition_spelling.h"
#include "tarn/model/table_options.h"

namespace tarn {

Status CheckKeyVersion(const Table& table, int api_version) {
  const TableDescriptor& descriptor = table.info.descriptor;
  if (api_version > 0 || !table.HasPrimaryKey()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const KeyEncoder old, KeyEncoder::ForBucketKey(descriptor));
  if (old.encoding() == table.key_table->key().encoding()) return Status::OK();
  return Error(Code::kUnsupportedVersion,
               "this client is too old for the keys of {}; use Fluss 0.9 or later",
               table.info.path.ToString());
}

Result<std::shared_ptr<KeyGroup>> KeyGroupOf(KeyStore& keys, const Table& table, BucketId bucket) {
  ARROW_RETURN_NOT_OK(table.KeysOf(bucket));
  return keys.GroupOf(table.partitions.at(bucket.partition).keys, table.info.descriptor);
}

std::string StoredPartitionName(const Table& table, const std::string& name) {
  const TableDescriptor& descriptor = table.info.descriptor;
  if (table.partition_ids.contains(name) || !HasSeveralSpellings(descriptor)) return name;
  std::string usual = UsualPartitionName(descriptor, name);
  if (table.partition_ids.contains(usual)) return usual;
  // Format version 1 kept a name as the client that created the partition had spelled it.
  for (const auto& [stored, id] : table.partition_ids) {
    if (UsualPartitionName(descriptor, stored) == usual) return stored;
  }
  return usual;
}

Result<std::vector<std::string>> ReadByPrefix(KeyStore& keys, const Table& table, BucketId bucket,
                                              std::string_view prefix, size_t& capacity) {
  ARROW_ASSIGN_OR_RAISE(const auto group, KeyGroupOf(keys, table, bucket));
  const std::vector<std::string>& bucket_key = table.info.descriptor.bucket_keys;
  const std::vector<std::string> stored = StoredKeyOf(table.info.descriptor);
  std::vector<std::string> values;
  if (bucket_key == stored) {
    // Iceberg's encoding has no lengths, so "a" would find "ab" too.
    ARROW_ASSIGN_OR_RAISE(auto found,
                          group->Get(bucket.bucket, table.key_table, {&prefix, 1}, capacity));
    if (found[0]) values.push_back(*std::move(found[0]));
  } else if (std::ranges::mismatch(bucket_key, stored).in1 != bucket_key.end() ||
             table.key_table->key().encoding() != KeyEncoding::kCompacted) {
    return Error(Code::kInvalidTable,
                 "a prefix lookup needs a primary key that starts with the bucket key and, with a "
                 "lake format, '{}' = '2'",
                 table_option::kKvFormatVersion.key);
  } else {
    ARROW_ASSIGN_OR_RAISE(values,
                          group->GetByPrefix(bucket.bucket, table.key_table, prefix, capacity));
    for (const std::string& value : values) capacity -= value.size();
  }
  return values;
}

Result<std::string> ReadFirstKeys(const Table& table, BucketId bucket, int64_t rows) {
  if (rows < 0) return Error(Code::kInvalid, "the limit cannot be {}", rows);
  ARROW_ASSIGN_OR_RAISE(const auto keys, table.KeysOf(bucket));
  ARROW_ASSIGN_OR_RAISE(const auto values, keys->GetByPrefix("", rows, KeyRowsCap().bytes()));
  return MakeValueBatch(values);
}

Result<std::pair<std::string, PutMode>> InsertionOf(const Table& table, BucketId bucket,
                                                    std::span<const std::string_view> keys) {
  const TableDescriptor& descriptor = table.info.descriptor;
  const std::vector<Field>& columns = descriptor.schema.columns;
  PutMode mode{.only_if_absent = true};
  ARROW_ASSIGN_OR_RAISE(mode.targets,
                        FindFields(columns, descriptor.schema.primary_key, Code::kInvalidTable));
  Row row(columns.size());
  const std::vector<std::string> texts =
      PartitionValuesOf(table.partitions.at(bucket.partition).name);
  const PartitionNamer namer(descriptor);
  for (size_t i = 0; i < namer.columns().size(); ++i) {
    const Field& column = columns[namer.columns()[i]];
    if (column.type.kind != TypeKind::kString && column.type.kind != TypeKind::kChar) {
      return Error(Code::kInvalidTable,
                   "a lookup can insert only where the partition keys are text, and '{}' is not",
                   column.name);
    }
    row[namer.columns()[i]] = texts[i];
  }
  std::string records;
  for (const std::string_view key : keys) {
    ARROW_RETURN_NOT_OK(table.key_table->key().Decode(key, row));
    std::string bytes;
    ARROW_RETURN_NOT_OK(PutRow(KvRowFormatOf(descriptor), columns, row, bytes));
    PutKvRecord({key, bytes}, records);
  }
  return std::pair(MakeKvBatch(table.info.schema_id, static_cast<int32_t>(keys.size()), records),
                   std::move(mode));
}

}  // namespace tarn
