#pragma once

#include <string>
#include <vector>

#include "tarn/base/mutex.h"
#include "tarn/meta/meta_store.h"
#include "tarn/model/table_change.h"
#include "tarn/service/settings.h"
#include "tarn/tables/tables.h"

namespace tarn {

/// The lake's settings, which can change while the node runs. Changes are stored, and win over the
/// configuration file. Thread-safe; calls block.
class DynamicConfig {
 public:
  DynamicConfig(Properties initial, MetaStore& meta, Catalog& catalog, Lakes& lakes)
      : initial_(std::move(initial)), meta_(meta), catalog_(catalog), lakes_(lakes) {}

  /// Configures the lakes from what is stored. Call it before any table is opened.
  Status Load();
  /// Likewise, if another node has changed what is stored.
  Status Reload();
  /// Makes all the changes, or none. The DDL transaction keeps tables from being created meanwhile.
  Status Alter(const Tables::DdlTransaction& ddl, const OptionChanges& changes);
  Result<std::vector<Setting>> Describe();
  /// That of new tables, or empty if none is set.
  std::string LakeFormat();

  /// What `tarn config set` has stored.
  static Result<Properties> StoredIn(MetaStore& meta);
  /// `dynamic` wins over `initial`, in any spelling.
  static Properties Effective(Properties initial, const Properties& dynamic);

 private:
  /// Checks the settings, and commits `change` if they hold.
  Status Apply(const Properties& dynamic, MetaStore::Transaction change) REQUIRES(mutex_);

  const Properties initial_;
  MetaStore& meta_;
  Catalog& catalog_;
  Lakes& lakes_;
  Mutex mutex_;
  /// The stored settings that the lakes last got.
  std::optional<Properties> applied_ GUARDED_BY(mutex_);
  std::string lake_format_ GUARDED_BY(mutex_);
};

}  // namespace tarn
