#pragma once

#include <string>
#include <vector>

#include "tarn/base/options.h"
#include "tarn/store/object_store.h"

namespace tarn::iceberg {

/// What a purge has to delete. A REST catalog that has dropped a table no longer tells.
struct PurgeList {
  std::string table_uuid;
  std::string location;
  std::vector<std::string> files;
  /// Metadata files, whose names another table at that location may come to use.
  std::vector<std::string> versions;
  Properties store_address;  ///< As the catalog gave it, without keys.
  bool is_dropped = false;   ///< The catalog has said so.
};

/// The unfinished purges of the tables that have had one name, in a folder of Tarn's own.
class PurgeLists {
 public:
  PurgeLists(ObjectStore& store, std::string folder) : store_(store), folder_(std::move(folder)) {}

  Result<std::vector<PurgeList>> Load() const;
  /// As one whose table the catalog still has.
  Status Save(const PurgeList& list) const;
  Status MarkDropped(const PurgeList& list) const;
  Status Remove(const PurgeList& list) const;

  std::string UriOf(const PurgeList& list) const;
  /// The empty file that says that the catalog has dropped the table.
  std::string MarkOf(const PurgeList& list) const;

 private:
  ObjectStore& store_;
  const std::string folder_;
};

}  // namespace tarn::iceberg
