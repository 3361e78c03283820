#pragma once

#include <memory>
#include <string>

#include <map>
#include <set>
#include "tarn/base/mutex.h"
#include "tarn/iceberg/table.h"
#include "tarn/lake/lake.h"
#include "tarn/paimon/folder.h"
#include "tarn/store/disk.h"
#include "tarn/tables/lakes/begun_purges.h"
#include "tarn/tables/lakes/lake_config.h"
#include "tarn/tiering/dead_letters.h"

namespace tarn {

/// Decides which lake a new table gets, and finds the lake of an old one. Thread-safe.
class Lakes {
 public:
  /// The paths are absolute. `warehouse_root` has a folder for each format, and `scratch` is for
  /// spill files.
  Lakes(iceberg::Dependencies dependencies, Disk& disk, std::string warehouse_root,
        std::string dead_letter_root, std::string scratch);

  /// For a cluster, before any other call: the default warehouses and the dead letters go under the
  /// URI `root`, and a lake with no keys of its own for a store takes `settings`.
  void Share(const std::string& root, ObjectStore& store, StoreSettings settings);

  /// New tables use this configuration. Old ones keep their catalog and warehouse, and take its
  /// credentials.
  void Configure(LakeConfig config);

  /// Checks a new table's lake options, and records in them the format, catalog and warehouse that
  /// it keeps for life. With the embedded default, a table that asks for no lake gets no format,
  /// since a format changes how clients hash keys.
  Status BindNew(TableDescriptor& descriptor) const;
  /// Likewise after ALTER TABLE, where a table with a bucket key keeps its hash and gets no format.
  Status BindAltered(const TableDescriptor& before, TableDescriptor& after) const;
  /// The options that name the catalog and the warehouse.
  static Properties LocationOptionsOf(const TableDescriptor& descriptor);
  /// Removes the options that name the catalog and the warehouse.
  static void Unbind(TableDescriptor& descriptor);

  /// Also while its tiering is turned off.
  static bool HasLakeTable(const TableDescriptor& descriptor);
  /// Of the lake table, which a table with no `table.datalake.format` may have too.
  static std::string FormatOf(const TableDescriptor& descriptor);
  /// Needs a table that has a lake table.
  std::unique_ptr<LakeCatalog> CatalogOf(const TableDescriptor& descriptor) const;
  /// The table options that name the catalog where new lake tables go, for each format. The one
  /// that the cluster is set to comes first.
  std::vector<Properties> DefaultLocations() const;
  std::unique_ptr<LakeCatalog> CatalogAt(const Properties& location_options) const;
  BegunPurges begun_purges() const;

  /// Fails if commits to the table's lake would not be safe. That is so on a store that ignores a
  /// put's condition, and in another data directory: a copy of a directory has the same absolute
  /// paths and UUIDs, and would write to the original's lake. It may block.
  Status CheckWritable(const TableDescriptor& descriptor) const;

  DeadLetters DeadLettersOf(const TableInfo& table) const;

  // These free the key index's space. What they leave after a failure does no harm.
  void KeepOnlyIndexesOf(const std::set<int64_t>& tables) const;
  void DropIndexOf(TableId table) const;

 private:
  /// A new table has next to nothing `before`.
  Status Bind(const TableDescriptor& before, TableDescriptor& descriptor) const;
  std::shared_ptr<const LakeConfig> config() const;
  /// The table options that name the catalog for new lakes.
  Properties DefaultLocation(std::string_view format) const;
  Status CheckOwnership(const std::string& recorded, const std::string& format) const;

  ObjectStore& local_;
  const std::unique_ptr<ObjectStore> routed_;
  const iceberg::Dependencies deps_;
  const std::unique_ptr<ObjectStore> paimon_routed_;
  const paimon::Dependencies paimon_deps_;
  Disk& disk_;
  std::string warehouse_root_;  ///< A path, or the URI of a remote store.
  std::string dead_letter_root_;
  ObjectStore* dead_letter_store_ = routed_.get();
  StoreSettings shared_settings_;

  mutable Mutex mutex_;
  std::shared_ptr<const LakeConfig> config_ GUARDED_BY(mutex_) = std::make_shared<LakeConfig>();
  /// By URI and warehouse.
  mutable std::map<std::pair<std::string, std::string>, std::shared_ptr<iceberg::RestClient>>
      rest_clients_ GUARDED_BY(mutex_);
  /// Warehouses that honour a put's condition.
  mutable std::set<std::string> probed_ GUARDED_BY(mutex_);
};

}  // namespace tarn
