#pragma once

#include <memory>
#include <string>

#include "tarn/store/reserving_disk.h"

namespace tarn {

/// A node's directory, locked for as long as this lives. docs/formats/README.md describes it.
struct DataDirectory {
  enum class Use { kServer, kRestore };

  /// Only names it, and takes no lock. Refuses a path that cannot be a data directory's.
  static Result<DataDirectory> At(const std::string& path);
  /// Creates it if need be. Refuses, and leaves untouched, one that another server holds, one of a
  /// newer format, one with files that Tarn could take for its own, and for a server one whose
  /// restore has not finished.
  static Result<DataDirectory> Open(Disk& disk, const std::string& path, Use use = Use::kServer);

  /// Refuses a directory that has been a cluster's, or has moved into one. Otherwise it makes
  /// the metadata's folder, which only this user can read.
  Status PrepareForSingleNode(Disk& disk) const;
  /// Refuses a single node's directory. Otherwise it deletes what an earlier start has cached.
  Status ClearForCluster(Disk& disk) const;
  /// Reserves disk space for DDL and retention, which are the way out of a full disk.
  Status ReserveSpace(ReservingDisk& disk) const;

  std::string root;  ///< Absolute.
  std::shared_ptr<File> lock;

  std::string cluster_mark() const { return root + "/CLUSTER"; }
  std::string moved_mark() const { return root + "/MOVED"; }
  std::string lost_journal_mark() const { return root + "/JOURNAL-LOST"; }
  std::string restoring_mark() const { return root + "/RESTORING"; }
  std::string metadata() const { return root + "/metadata"; }
  std::string journal() const { return root + "/journal"; }
  std::string log() const { return root + "/log"; }
  std::string checkpoint() const { return log() + "/checkpoint"; }
  std::string keys() const { return root + "/keys"; }
  std::string key_index() const { return root + "/lake-index"; }
  std::string scratch() const { return root + "/scratch"; }
  std::string spill() const { return root + "/spill"; }
  std::string remote() const { return root + "/remote"; }
  std::string dead_letters() const { return root + "/set-aside"; }
  std::string warehouse() const { return root + "/warehouse"; }
};

}  // namespace tarn
