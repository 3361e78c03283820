#include "tarn/tables/lakes.h"

#include "tarn/iceberg/hadoop_catalog.h"
#include "tarn/lake/key_index.h"
#include "tarn/model/table_options.h"
#include "tarn/store/local_object_store.h"

namespace tarn {

Status Lakes::BindNew(TableDescriptor& descriptor) const {
  using table_option::kIcebergWarehouse;
  const std::string warehouse = "file://" + warehouse_;
  if (HasLakeTable(descriptor) && kIcebergWarehouse.Text(descriptor.properties) != warehouse) {
    return Error(Code::kInvalidConfig, "'{}' is set by the server, to {}; leave it out",
                 kIcebergWarehouse.key, warehouse);
  }
  const bool replayed = HasLakeTable(descriptor);  // From SHOW CREATE TABLE.
  Unbind(descriptor);
  return Bind(descriptor, true, !replayed);
}

Status Lakes::BindAltered(const TableDescriptor& before, TableDescriptor& after) const {
  constexpr Option kVersion{"iceberg.format-version"};
  if (HasLakeTable(before) && kVersion.Text(before.custom_properties) == "3" &&
      kVersion.Text(after.custom_properties) != "3") {
    return Error(Code::kInvalidAlter, "'{}' can be raised, but not lowered", kVersion.key);
  }
  const Option& spec = table_option::kIcebergPartitionSpec;
  return Bind(after, after.bucket_keys.empty(),
              spec.Text(before.properties) != spec.Text(after.properties));
}

Status Lakes::Bind(TableDescriptor& descriptor, bool may_change_hash, bool spec_is_new) const {
  using namespace table_option;
  Properties& options = descriptor.properties;
  if (kLakeFormat.Text(options) == "paimon") {
    if (!kLakeEnabled.Flag(options) && !kIcebergPartitionSpec.IsSet(options)) return Status::OK();
    return Error(Code::kInvalidConfig,
                 "'{}' = 'paimon' sets how keys are hashed, but Tarn tiers to Iceberg alone",
                 kLakeFormat.key);
  }
  if (kLakeEnabled.Flag(options) && !HasLakeTable(descriptor)) {
    if (may_change_hash) options[std::string(kLakeFormat.key)] = "iceberg";
    options[std::string(kIcebergCatalogType.key)] = "hadoop";
    options[std::string(kIcebergWarehouse.key)] = "file://" + warehouse_;
  }
  if (!HasLakeTable(descriptor) && spec_is_new && kIcebergPartitionSpec.IsSet(options)) {
    return Error(Code::kInvalidConfig, "'{}' has no effect without '{}' = 'true'",
                 kIcebergPartitionSpec.key, kLakeEnabled.key);
  }
  if (!HasLakeTable(descriptor) && !kLakeFormat.IsSet(options)) return Status::OK();
  return DefaultCatalog()->Plan(descriptor).status();
}

void Lakes::Unbind(TableDescriptor& descriptor) {
  descriptor.properties.erase(std::string(table_option::kIcebergCatalogType.key));
  descriptor.properties.erase(std::string(table_option::kIcebergWarehouse.key));
}

bool Lakes::HasLakeTable(const TableDescriptor& descriptor) {
  return table_option::kIcebergWarehouse.IsSet(descriptor.properties);
}

std::string Lakes::FormatOf(const TableDescriptor& descriptor) {
  return HasLakeTable(descriptor) ? "iceberg" : "";
}

std::unique_ptr<LakeCatalog> Lakes::CatalogOf(const TableDescriptor& descriptor) const {
  return iceberg::MakeHadoopCatalog(deps_,
                                    table_option::kIcebergWarehouse.Text(descriptor.properties));
}

std::unique_ptr<LakeCatalog> Lakes::DefaultCatalog() const {
  return iceberg::MakeHadoopCatalog(deps_, "file://" + warehouse_);
}

Status Lakes::CheckOwnership(const TableDescriptor& descriptor) const {
  ARROW_ASSIGN_OR_RAISE(const std::string recorded,
                        LocalPathOf(table_option::kIcebergWarehouse.Text(descriptor.properties)));
  if (recorded == warehouse_) return Status::OK();
  const auto theirs = disk_.Stat(recorded);
  const auto ours = disk_.Stat(warehouse_);
  if (theirs.ok() && ours.ok() && theirs->identity == ours->identity) return Status::OK();
  return Error(Code::kInvalidConfig,
               "the lake was created in {}, but this data directory's warehouse is {}. Lake files "
               "hold absolute paths: serve the directory from its old place, or make that a "
               "symbolic link to this one",
               recorded, warehouse_);
}

SetAside Lakes::SetAsideOf(const TableInfo& table) const {
  return {deps_.store, fmt::format("{}/{}/{}.{}", set_aside_root_, table.path.database,
                                   table.path.table, table.id)};
}

void Lakes::KeepOnlyIndexesOf(const std::set<int64_t>& tables) const {
  (void)KeepOnlyIds(*deps_.key_index, tables);
}

void Lakes::DropIndexOf(int64_t table) const { (void)KeyIndex(*deps_.key_index, table).Clear(); }

}  // namespace tarn
