#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "tarn/lake/stopping.h"
#include "tarn/paimon/contents.h"
#include "tarn/store/uploads.h"

namespace tarn::paimon {

/// The files of one commit that is being made. For one thread at a time, but for NewDataUri and the
/// uploads.
class PendingCommit {
 public:
  PendingCommit(DefinitionPtr table, std::string_view kind);

  const Definition& table() const { return *table_; }
  /// All of its files go through this, and Commit waits for them.
  Uploads& uploads() { return uploads_; }

  /// For a new Parquet file whose name starts with `prefix`.
  Result<std::string> NewDataUri(const Slot& slot, std::string_view prefix);
  /// Adds these hashes to those of `before`, in a new file that replaces it.
  Result<HashFile> ExtendHashFile(const Slot& slot, const HashFile* before,
                                  std::span<const int32_t> hashes);

  /// On top of the state's snapshot. It may be called again, with a later one.
  Result<CommitResult> Commit(const TableState& state,
                              const std::optional<CommittedOffsets>& committed);
  /// Deletes all files that it has written.
  void Discard() { uploads_.Discard(); }

  Entries entries;
  Entries changelog;
  std::optional<int64_t> watermark;

 private:
  std::string NewName(std::string_view prefix);
  Status WriteManifests(std::span<const Entry> files, std::vector<Manifest>& manifests);
  Result<Snapshot::List> WriteList(std::span<const Manifest> manifests);
  /// Those of the head, merged if they are many.
  Result<std::vector<Manifest>> BaseManifests(const TableState& state);

  const DefinitionPtr table_;
  const std::string kind_;
  const std::string stem_;
  Uploads uploads_;
  std::atomic<int64_t> named_ = 0;
  HashFiles hash_files_;
  Snapshot::List delta_list_, changelog_list_;
};

/// When the commit that named this file was begun, if the file is Tarn's.
std::optional<int64_t> CommitTimeOf(std::string_view file_name);

}  // namespace tarn::paimon
