#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "tarn/paimon/manifest.h"

namespace tarn::paimon {

/// The live files of one snapshot.
class Contents {
 public:
  /// By Entry::Identity.
  using Files = std::map<std::pair<std::string, int>, Entry>;

  /// From a snapshot a little earlier, it reads only what has changed. A failure leaves it empty.
  /// `is_child` promises that the target was committed on top of the present snapshot.
  Status MoveTo(const Folder& folder, const std::optional<Snapshot>& target, bool is_child = false);

  const std::optional<Snapshot>& snapshot() const { return snapshot_; }
  /// Of the base list and then of the delta list.
  const std::vector<Manifest>& manifests() const { return manifests_; }
  /// None is empty.
  const std::map<Slot, Files>& slots() const { return slots_; }
  const HashFiles& hash_files() const { return hash_files_; }
  /// It rises whenever the rows may have changed, which a compaction does not do.
  int64_t version() const { return version_; }

  /// How many files were written for each number of buckets.
  const std::map<int, int64_t>& bucket_counts() const { return bucket_counts_; }
  /// The sizes of the slots that hold over 1 GB.
  const std::map<Slot, int64_t>& large_slots() const { return large_slots_; }
  /// The slots that have changed since a compaction last found nothing to do in them.
  std::set<Slot>& unsettled() const { return unsettled_; }
  /// For when the rules of compaction have changed.
  void UnsettleAll() const;

  /// A slot's files, oldest rows first.
  Entries FilesOf(const Slot& slot) const;
  bool IsLive(const Entry& entry) const;
  int64_t NextSequence(const Slot& slot) const;

 private:
  Status Move(const Folder& folder, const Snapshot& target, bool is_child);
  /// False if the snapshots from this one to the target are not all there.
  Result<bool> ApplyDeltas(const Folder& folder, const Snapshot& target);
  void Apply(Entries entries);
  void Clear();

  std::optional<Snapshot> snapshot_;
  std::vector<Manifest> manifests_;
  std::map<Slot, Files> slots_;
  HashFiles hash_files_;
  int64_t version_ = 0;
  std::map<int, int64_t> bucket_counts_;
  std::map<Slot, int64_t> large_slots_;
  mutable std::set<Slot> unsettled_;
};

/// A table, as of its last Refresh.
struct TableState {
  DefinitionPtr definition;
  Contents contents;
  /// From before the head was read. Orphans are judged as of then: after a pause, what others have
  /// committed meanwhile would look old and unlisted.
  int64_t refreshed_ms = 0;
  /// The last snapshot that was sent on top of `contents`, whatever came of it.
  mutable std::optional<Snapshot> sent;
};

}  // namespace tarn::paimon
