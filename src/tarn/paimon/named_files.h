#pragma once

#include <atomic>
#include <map>
#include <string>
#include <vector>

#include "tarn/paimon/contents.h"

namespace tarn::paimon {

/// Gathers the files that snapshots name. They are told apart by their names alone, which are
/// unique, since a store may list a folder under another spelling.
class NamedFiles {
 public:
  explicit NamedFiles(const Definition& table) : table_(table), folder_(table.folder) {}

  bool Has(const std::string& uri) const;
  /// False if it was there.
  bool Add(const std::string& uri);

  /// Its lists, manifests and hash files.
  Status AddMetadata(const Snapshot& snapshot);
  Status AddFilesOf(const Snapshot::List& list);
  /// By their names alone, so they cannot be deleted.
  void AddLiveFiles(const Contents& contents);
  /// Adds the files that the snapshot took out of the table, and takes back those that it put in:
  /// at another level, or again after a rollback.
  Status AddRemovedBy(const Snapshot& snapshot);
  /// With the head's live files, these are all that any snapshot has: a file that an earlier one
  /// has is either live, or named by the one that removed it.
  Status AddAllSnapshots(const std::atomic<bool>& stop);
  /// All that a tag holds on to, in a form that can be deleted.
  Status AddTag(const std::string& uri);
  Status AddTagsAndBranches();

  /// Takes out those that are live. It costs less than to add them all to another set.
  void RemoveLiveFiles(const Contents& contents);

  /// The URIs of those that `others` lacks.
  std::vector<std::string> Without(const NamedFiles& others) const;

 private:
  Status AddFile(const Entry& entry);
  /// It shares the files of its first snapshot or, once it is fast-forwarded, those of any.
  Status AddBranch(const Folder& branch);
  Status AddTagsOf(const Folder& branch);
  Status AddWhole(const std::string& snapshot_uri, Contents& contents);

  const Definition& table_;
  const Folder& folder_;
  /// By name. Those of AddLiveFiles are empty.
  std::map<std::string, std::string, std::less<>> uris_;
};

}  // namespace tarn::paimon
