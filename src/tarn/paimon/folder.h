#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tarn/base/clock.h"
#include "tarn/base/random.h"
#include "tarn/lake/lake.h"
#include "tarn/lake/owners.h"
#include "tarn/store/object_store.h"

namespace tarn {
class RocksDatabase;
}

namespace tarn::paimon {

struct Dependencies {
  ObjectStore& store;
  const Clock& clock;
  Random& random;
  RocksDatabase* key_index = nullptr;  ///< Cross-partition tables need it.
  Scratch scratch;                     ///< For reads that merge many files.
};

inline constexpr std::string_view kAppendKind = "APPEND";
inline constexpr std::string_view kCompactKind = "COMPACT";
inline constexpr std::string_view kOverwriteKind = "OVERWRITE";

/// In the table's folder: the files that an expiry has yet to delete.
inline constexpr char kExpiryNote[] = "/manifest/tarn-expiry.json";

/// A snapshot's file, or a tag's.
struct Snapshot {
  struct List {
    std::string name;  ///< Empty if there is none.
    int64_t bytes = 0;
  };

  /// Ids come again after a rollback; the names of lists never do.
  bool IsSame(const Snapshot& other) const {
    return id == other.id && delta.name == other.delta.name;
  }
  void SetMark(const std::string& table_uuid, const CommittedOffsets& committed);
  /// The snapshot's committed offsets, or nothing if it has none. Fails if they are of a table that
  /// is not among `owners`.
  Result<std::optional<CommittedOffsets>> Mark(const LakeOwners& owners) const;

  int64_t id = 0;
  int64_t schema_id = 0;
  std::string kind;
  int64_t time_ms = 0;
  List base, delta, changelog;
  std::string index_manifest;
  int64_t total_rows = 0, delta_rows = 0, changelog_rows = 0;
  std::optional<int64_t> watermark;
  Properties properties;
  std::string statistics;  ///< The name of a file that only other engines write.
};

/// Where a table's files are. Thread-safe.
struct Folder {
  std::string Name() const { return "the lake table at " + location; }
  /// The error for something that another engine has done, and that pauses tiering.
  Status Changed(const Status& cause) const;
  std::string ManifestUri(std::string_view name) const;
  std::string IndexUri(std::string_view name) const;
  std::string SnapshotUri(int64_t id) const;
  std::string SchemaUri(int64_t id) const;

  /// The numbers of the files KIND/KIND-N, in order.
  Result<std::vector<int64_t>> ListNumbered(std::string_view kind) const;
  /// The names in a folder. None if it is missing, or if it is a file.
  Result<std::vector<std::string>> ListFolder(const std::string& directory) const;
  /// Visits the files that lie `depth` folders of partitions and buckets below `directory`. An
  /// empty folder is visited too, with a '/' after its name.
  Status VisitFiles(const std::string& directory, size_t depth,
                    const std::function<Status(const std::string& uri)>& visit) const;
  Result<Snapshot> ReadSnapshot(int64_t id) const;
  /// Likewise, side by side.
  Result<std::vector<Snapshot>> ReadSnapshots(std::span<const int64_t> ids) const;
  Result<Snapshot> ReadSnapshotAt(const std::string& uri) const;
  /// As LakeTable::Refresh gives it. `ids` are all snapshots, and `head` is the last of them.
  Result<LakeHistory> HistoryFrom(std::optional<Snapshot> head, const std::vector<int64_t>& ids,
                                  const LakeOwners& owners) const;
  /// This is the commit.
  CommitResult Publish(const Snapshot& snapshot) const;
  /// Sets LATEST or EARLIEST.
  Status PutHint(std::string_view name, int64_t id) const;

  Dependencies deps;
  std::string location;
};

}  // namespace tarn::paimon
