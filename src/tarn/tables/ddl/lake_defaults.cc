#include "tarn/tables/ddl/lake_defaults.h"

#include <algorithm>

#include "tarn/base/text.h"
#include "tarn/model/paimon_options.h"
#include "tarn/model/table_options.h"

namespace tarn {
namespace {

/// Empty if the table asks for no lake, and the cluster has no format.
std::string LakeFormatOfNew(const TableDescriptor& table, std::string_view cluster_format) {
  using namespace table_option;
  if (kLakeFormat.IsSet(table.properties)) return kLakeFormat.Text(table.properties);
  if (!cluster_format.empty()) return std::string(cluster_format);
  if (paimon_option::AreGiven(table)) return "paimon";
  // The options have not been checked yet, so the flag may have any text.
  return EqualsIgnoreCase(kLakeEnabled.Text(table.properties), "true") ? "iceberg" : "";
}

Status MovePartitionsToLake(TableDescriptor& table) {
  const std::vector<std::string>& key = table.schema.primary_key;
  std::vector<std::string> all, outside;
  for (const std::string& column : table.partition_keys) {
    all.push_back(Quote(column, '`'));
    if (!key.empty() && std::ranges::count(key, column) == 0) outside.push_back(column);
  }
  if (outside.empty()) return Status::OK();
  const Option& spec = table_option::kPaimonPartitionSpec;
  if (!table.properties.emplace(spec.key, Join(all)).second) {
    return Error(Code::kInvalidTable, "'{}' is outside the primary key, so only '{}' can name it",
                 outside[0], spec.key);
  }
  for (const std::string& column : outside) std::erase(table.partition_keys, column);
  return Status::OK();
}

}  // namespace

Status FitToLakeFormat(TableDescriptor& table, std::string_view cluster_format) {
  const std::string format = LakeFormatOfNew(table, cluster_format);
  if (format == "paimon") {
    table.properties.emplace(table_option::kLakeFormat.key, format);
    return MovePartitionsToLake(table);
  }
  const std::vector<std::string> key = StoredKeyOf(table);
  if (format == "iceberg" && key.size() > 1 && table.bucket_keys.empty())
    table.bucket_keys = {key[0]};
  return Status::OK();
}

}  // namespace tarn
