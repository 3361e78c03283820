#pragma once

#include <memory>
#include <string>

#include <set>
#include "tarn/iceberg/table.h"
#include "tarn/lake/lake.h"
#include "tarn/store/disk.h"
#include "tarn/tiering/set_aside.h"

namespace tarn {

/// Decides which lake a new table gets, and finds the lake of an old one. Thread-safe.
class Lakes {
 public:
  /// The paths are absolute. `warehouse_root` has a folder for each format.
  Lakes(iceberg::Dependencies dependencies, Disk& disk, const std::string& warehouse_root,
        std::string set_aside_root)
      : deps_(dependencies),
        disk_(disk),
        warehouse_(warehouse_root + "/iceberg"),
        set_aside_root_(std::move(set_aside_root)) {}

  /// Checks a new table's lake options, and records in them the format, catalog and warehouse that
  /// it keeps for life. A table that asks for no lake gets no format, since a format changes how
  /// clients hash keys.
  Status BindNew(TableDescriptor& descriptor) const;
  /// Likewise after ALTER TABLE, where a table with a bucket key keeps its hash and gets no format.
  Status BindAltered(const TableDescriptor& before, TableDescriptor& after) const;
  /// Forgets the catalog and the warehouse.
  static void Unbind(TableDescriptor& descriptor);

  /// Also while its tiering is turned off.
  static bool HasLakeTable(const TableDescriptor& descriptor);
  /// Of the lake table, which a table with no `table.datalake.format` may have too.
  static std::string FormatOf(const TableDescriptor& descriptor);
  /// Needs a table that has a lake table.
  std::unique_ptr<LakeCatalog> CatalogOf(const TableDescriptor& descriptor) const;
  /// Where new lake tables go.
  std::unique_ptr<LakeCatalog> DefaultCatalog() const;

  /// Fails if the table's lake is in another data directory. A copy of a directory has the same
  /// absolute paths and UUIDs, and would otherwise write to the original's lake.
  Status CheckOwnership(const TableDescriptor& descriptor) const;

  SetAside SetAsideOf(const TableInfo& table) const;

  // These free the key index's space. What they leave after a failure does no harm.
  void KeepOnlyIndexesOf(const std::set<int64_t>& tables) const;
  void DropIndexOf(int64_t table) const;

 private:
  Status Bind(TableDescriptor& descriptor, bool may_change_hash, bool spec_is_new) const;
  const iceberg::Dependencies deps_;
  Disk& disk_;
  const std::string warehouse_;
  const std::string set_aside_root_;
};

}  // namespace tarn
