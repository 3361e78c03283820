#include "tarn/tables/lakes/lakes.h"

#include "tarn/iceberg/hadoop_catalog.h"
#include "tarn/iceberg/rest_catalog.h"
#include "tarn/lake/keys/key_index.h"
#include "tarn/model/paimon_options.h"
#include "tarn/model/table_options.h"
#include "tarn/paimon/catalog.h"
#include "tarn/store/local_object_store.h"
#include "tarn/store/routed_store.h"

namespace tarn {

namespace {

constexpr const Option* kLocationOptions[] = {
    &table_option::kIcebergCatalogType, &table_option::kIcebergUri,
    &table_option::kIcebergWarehouse, &table_option::kPaimonMetastore,
    &table_option::kPaimonWarehouse};

/// The format of the lake that the table has, or else would get.
std::string FormatMeantFor(const TableDescriptor& table) {
  if (Lakes::HasLakeTable(table)) return Lakes::FormatOf(table);
  if (table_option::kLakeFormat.IsSet(table.properties))
    return table_option::kLakeFormat.Text(table.properties);
  return paimon_option::AreGiven(table) ? "paimon" : "iceberg";
}

Status CheckClusterAllowsLake(const LakeConfig& cluster, const Properties& table) {
  using namespace lake_option;
  const Option& own = table_option::kLakeFormat;
  if (!cluster.configured) return Status::OK();
  if (cluster.format.empty())
    return Error(Code::kInvalidTable, "the cluster has no '{}', so no table can have a lake",
                 kFormat.key);
  if (cluster.enabled == false) {
    return Error(Code::kInvalidTable,
                 "the cluster has '{0}' = 'false'; allow lakes with `tarn config set {0} true`",
                 kEnabled.key);
  }
  if (!own.IsSet(table)) {
    return Error(Code::kInvalidTable,
                 "the table has no '{}', as it is older than the cluster's '{}', and its buckets "
                 "may not match a lake's; copy its rows to a new table",
                 own.key, kFormat.key);
  }
  if (own.Text(table) == cluster.format) return Status::OK();
  return Error(Code::kInvalidTable, "the table's '{}' is {}, but the cluster's '{}' is {}", own.key,
               own.Text(table), kFormat.key, cluster.format);
}

}  // namespace

Lakes::Lakes(iceberg::Dependencies dependencies, Disk& disk, std::string warehouse_root,
             std::string dead_letter_root, std::string scratch)
    : local_(dependencies.store),
      routed_(MakeRoutedStore(local_, [this] { return config()->rest.store; })),
      deps_{*routed_, dependencies.clock, dependencies.random, dependencies.key_index},
      paimon_routed_(MakeRoutedStore(local_, [this] { return config()->paimon_store; })),
      paimon_deps_{
          *paimon_routed_, deps_.clock, deps_.random, deps_.key_index, {&disk, std::move(scratch)}},
      disk_(disk),
      warehouse_root_(std::move(warehouse_root)),
      dead_letter_root_(std::move(dead_letter_root)) {}

void Lakes::Share(const std::string& root, ObjectStore& store, StoreSettings settings) {
  warehouse_root_ = LocalPathOf(root).ValueOr(root) + "/warehouse";
  dead_letter_root_ = root + "/set-aside";
  dead_letter_store_ = &store;
  shared_settings_ = std::move(settings);
}

void Lakes::Configure(LakeConfig config) {
  config.InheritStore(shared_settings_);
  const MutexLock lock(mutex_);
  config_ = std::make_shared<LakeConfig>(std::move(config));
  rest_clients_.clear();
  probed_.clear();
}

std::shared_ptr<const LakeConfig> Lakes::config() const {
  const MutexLock lock(mutex_);
  return config_;
}

Properties Lakes::DefaultLocation(std::string_view format) const {
  using namespace table_option;
  const auto cluster = config();
  const std::string embedded = fmt::format(
      "{}{}/{}", warehouse_root_.starts_with('/') ? "file://" : "", warehouse_root_, format);
  Properties location_options;
  if (format == "paimon") {
    location_options.emplace(kPaimonMetastore.key, "filesystem");
    location_options.emplace(kPaimonWarehouse.key, cluster->paimon_warehouse.empty()
                                                       ? embedded
                                                       : cluster->paimon_warehouse);
    return location_options;
  }
  const bool is_rest = cluster->type == "rest";
  location_options.emplace(kIcebergCatalogType.key, cluster->type);
  location_options.emplace(kIcebergWarehouse.key,
                           is_rest || !cluster->warehouse.empty() ? cluster->warehouse : embedded);
  if (is_rest) location_options.emplace(kIcebergUri.key, cluster->rest.uri);
  return location_options;
}

Status Lakes::BindNew(TableDescriptor& descriptor) const {
  Properties& options = descriptor.properties;
  if (const auto cluster = config(); !cluster->format.empty())
    options.emplace(table_option::kLakeFormat.key, cluster->format);
  const Properties location_options = DefaultLocation(FormatMeantFor(descriptor));
  for (const Option* option : kLocationOptions) {
    if (option->IsSet(options) && option->Text(options) != option->Text(location_options)) {
      return Error(Code::kInvalidConfig, "'{}' is set by the server, to {}; leave it out",
                   option->key,
                   option->IsSet(location_options) ? option->Text(location_options) : "nothing");
    }
  }
  // SHOW CREATE TABLE gives a location, and with it a spec that may have no effect while tiering is
  // off.
  TableDescriptor before;
  if (const Option& spec = table_option::kIcebergPartitionSpec;
      HasLakeTable(descriptor) && spec.IsSet(options))
    before.properties.emplace(spec.key, spec.Text(options));
  Unbind(descriptor);
  return Bind(before, descriptor);
}

Status Lakes::BindAltered(const TableDescriptor& before, TableDescriptor& after) const {
  constexpr Option kVersion{"iceberg.format-version"};
  if (HasLakeTable(before) && kVersion.Text(before.custom_properties) == "3" &&
      kVersion.Text(after.custom_properties) != "3") {
    return Error(Code::kInvalidAlter, "'{}' can be raised, but not lowered", kVersion.key);
  }
  return Bind(before, after);
}

Status Lakes::Bind(const TableDescriptor& before, TableDescriptor& descriptor) const {
  using namespace table_option;
  Properties& options = descriptor.properties;
  const bool turns_on = kLakeEnabled.Flag(options) && !kLakeEnabled.Flag(before.properties);
  // A lake whose tiering was only paused has its location already, whatever the cluster has become
  // since.
  const auto cluster = config();
  if (turns_on && (!HasLakeTable(descriptor) || cluster->enabled == false))
    ARROW_RETURN_NOT_OK(CheckClusterAllowsLake(*cluster, options));
  const std::string format = FormatMeantFor(descriptor);
  const bool is_paimon = format == "paimon";
  ARROW_RETURN_NOT_OK(CatalogAt(DefaultLocation(format))->CheckNewOptions(before, descriptor));
  if (is_paimon ? kIcebergPartitionSpec.IsSet(options) : paimon_option::AreGiven(descriptor)) {
    return Error(Code::kInvalidConfig, "the table's lake format is {}, so {} would have no effect",
                 format, is_paimon ? Quote(kIcebergPartitionSpec.key, '\'') : "Paimon's options");
  }
  if (kLakeEnabled.Flag(options) && !HasLakeTable(descriptor)) {
    // A format changes how clients hash a bucket key.
    if (before.bucket_keys.empty()) options[std::string(kLakeFormat.key)] = format;
    options.merge(DefaultLocation(format));
    ARROW_RETURN_NOT_OK(CheckWritable(descriptor));
  }
  const bool is_new_spec =
      kIcebergPartitionSpec.IsSet(options) &&
      (!kIcebergPartitionSpec.IsSet(before.properties) ||
       kIcebergPartitionSpec.Text(before.properties) != kIcebergPartitionSpec.Text(options));
  if (!HasLakeTable(descriptor) && is_new_spec) {
    return Error(Code::kInvalidConfig, "'{}' has no effect without '{}' = 'true'",
                 kIcebergPartitionSpec.key, kLakeEnabled.key);
  }
  // Paimon's hash takes any key, so a table that only hashes by it has nothing to check.
  const bool is_bound =
      is_paimon ? paimon_option::AreGiven(descriptor) : kLakeFormat.IsSet(options);
  if (!HasLakeTable(descriptor) && !is_bound) return Status::OK();
  return CatalogAt(DefaultLocation(format))->Plan(descriptor).status();
}

Properties Lakes::LocationOptionsOf(const TableDescriptor& descriptor) {
  Properties location_options;
  for (const Option* option : kLocationOptions) {
    if (option->IsSet(descriptor.properties))
      location_options.emplace(option->key, option->Text(descriptor.properties));
  }
  return location_options;
}

void Lakes::Unbind(TableDescriptor& descriptor) {
  for (const Option* option : kLocationOptions)
    descriptor.properties.erase(std::string(option->key));
}

bool Lakes::HasLakeTable(const TableDescriptor& descriptor) {
  return !FormatOf(descriptor).empty();
}

std::string Lakes::FormatOf(const TableDescriptor& descriptor) {
  if (table_option::kPaimonWarehouse.IsSet(descriptor.properties)) return "paimon";
  return table_option::kIcebergWarehouse.IsSet(descriptor.properties) ? "iceberg" : "";
}

std::unique_ptr<LakeCatalog> Lakes::CatalogOf(const TableDescriptor& descriptor) const {
  return CatalogAt(descriptor.properties);
}

std::vector<Properties> Lakes::DefaultLocations() const {
  std::vector locations{DefaultLocation("iceberg"), DefaultLocation("paimon")};
  if (config()->format == "paimon") std::ranges::reverse(locations);
  return locations;
}

BegunPurges Lakes::begun_purges() const {
  return {*dead_letter_store_, ParentOf(dead_letter_root_) + "/begun-purges"};
}

std::unique_ptr<LakeCatalog> Lakes::CatalogAt(const Properties& location_options) const {
  using namespace table_option;
  if (kPaimonWarehouse.IsSet(location_options))
    return paimon::MakeCatalog(paimon_deps_, kPaimonWarehouse.Text(location_options));
  const std::string warehouse = kIcebergWarehouse.Text(location_options);
  if (kIcebergCatalogType.Text(location_options) != "rest")
    return iceberg::MakeHadoopCatalog(deps_, warehouse);
  const std::string uri = kIcebergUri.Text(location_options);
  const std::string root = dead_letter_root_.substr(0, dead_letter_root_.rfind('/'));
  return iceberg::MakeRestCatalog({local_, deps_.clock, deps_.random, deps_.key_index}, uri,
                                  [this, uri, warehouse] {
                                    const MutexLock lock(mutex_);
                                    auto& client = rest_clients_[{uri, warehouse}];
                                    if (client == nullptr) {
                                      iceberg::RestSettings settings = config_->rest;
                                      settings.uri = uri;
                                      client = std::make_shared<iceberg::RestClient>(
                                          std::move(settings), warehouse, deps_.clock);
                                    }
                                    return client;
                                  },
                                  {*dead_letter_store_, root + "/purges"});
}

Status Lakes::CheckWritable(const TableDescriptor& descriptor) const {
  if (table_option::kIcebergCatalogType.Text(descriptor.properties) == "rest") return Status::OK();
  const std::string format = FormatOf(descriptor);
  const bool is_paimon = format == "paimon";
  const auto cluster = config();
  const std::string warehouse =
      (is_paimon ? table_option::kPaimonWarehouse : table_option::kIcebergWarehouse)
          .Text(descriptor.properties);
  if (const auto path = LocalPathOf(warehouse); path.ok()) {
    const bool is_embedded =
        path->ends_with("/warehouse/" + format) &&
        warehouse != (is_paimon ? cluster->paimon_warehouse : cluster->warehouse);
    return is_embedded ? CheckOwnership(*path, format) : Status::OK();
  }
  if ((is_paimon ? cluster->paimon_store : cluster->rest.store).single_writer) return Status::OK();
  if (const MutexLock lock(mutex_); probed_.contains(warehouse)) return Status::OK();
  ARROW_RETURN_NOT_OK(
      CheckPutIfAbsent(is_paimon ? *paimon_routed_ : *routed_, warehouse, deps_.random));
  const MutexLock lock(mutex_);
  probed_.insert(warehouse);
  return Status::OK();
}

Status Lakes::CheckOwnership(const std::string& recorded, const std::string& format) const {
  const std::string own = fmt::format("{}/{}", warehouse_root_, format);
  if (recorded == own) return Status::OK();
  const auto theirs = disk_.Stat(recorded);
  const auto ours = disk_.Stat(own);
  if (theirs.ok() && ours.ok() && theirs->identity == ours->identity) return Status::OK();
  return Error(Code::kInvalidConfig,
               "the lake was created in {}, but this data directory's warehouse is {}. Lake files "
               "hold absolute paths: serve the directory from its old place, or make that a "
               "symbolic link to this one. If it is a warehouse of its own, name it in "
               "'datalake.{}.warehouse'",
               recorded, own, format);
}

DeadLetters Lakes::DeadLettersOf(const TableInfo& table) const {
  return {*dead_letter_store_, fmt::format("{}/{}/{}.{}", dead_letter_root_, table.path.database,
                                           table.path.table, table.id)};
}

void Lakes::KeepOnlyIndexesOf(const std::set<int64_t>& tables) const {
  (void)KeepOnlyIds(*deps_.key_index, tables);
}

void Lakes::DropIndexOf(TableId table) const { (void)KeyIndex(*deps_.key_index, table).Clear(); }

}  // namespace tarn
