#pragma once

#include <string>
#include <vector>

#include "tarn/base/options.h"
#include "tarn/model/table.h"
#include "tarn/store/object_store.h"

namespace tarn {

/// A lake table whose files are being deleted. No table may take its name until that has ended.
struct BegunPurge {
  int64_t id = 0;  ///< Random.
  TablePath path;
  /// The stream table that owns it. It is empty if the lake is too damaged to tell.
  std::string uuid;
  Properties location_options;  ///< See Lakes::LocationOptionsOf.
};

/// The notes of such purges, in a folder that all nodes share. Save and Remove are for the holder
/// of the DDL transaction.
class BegunPurges {
 public:
  BegunPurges(ObjectStore& store, std::string folder) : store_(store), folder_(std::move(folder)) {}

  Result<std::vector<BegunPurge>> All() const { return Load(""); }
  Result<std::vector<BegunPurge>> Of(const TablePath& path) const;
  Result<bool> Has(const BegunPurge& purge) const;
  /// For a statement that would give a lake of that name to a table.
  Status CheckNone(const TablePath& path) const;

  Status Save(const BegunPurge& purge) const;
  Status Remove(const BegunPurge& purge) const { return store_.Delete(UriOf(purge)); }

 private:
  std::string UriOf(const BegunPurge& purge) const;
  Result<std::vector<BegunPurge>> Load(const std::string& prefix) const;

  ObjectStore& store_;
  const std::string folder_;
};

}  // namespace tarn
