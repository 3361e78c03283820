#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tarn/iceberg/manifest_list.h"
#include "tarn/iceberg/metadata.h"
#include "tarn/lake/files/partitioned_writer.h"

namespace tarn::iceberg {

/// The columns of a position delete file.
inline constexpr int kDeletedPathId = 2147483546;
inline constexpr int kDeletedRowId = 2147483545;

/// The columns of row lineage, from format version 3 on.
inline constexpr int kRowIdId = 2147483540;
inline constexpr int kRowSequenceId = 2147483539;

/// What a manifest says of one column of a file.
struct ColumnMetrics {
  std::optional<int64_t> bytes, values, nulls, nans;
  std::optional<std::string> lower, upper;
};

/// The rest of an entry, which only pruning and a copy of the entry need.
struct FileDetails {
  std::map<int, ColumnMetrics> columns;  ///< By field id.
  std::optional<std::string> key_metadata;
  std::vector<int64_t> equality_ids;
  std::optional<int64_t> sort_order_id;
};

/// One partition of one spec. A delete counts only in that of its data file.
struct PartitionKey {
  bool operator<(const PartitionKey& other) const;

  int spec_id = 0;
  PartitionValues values;
};

/// A file, as a manifest lists it.
struct FileEntry : PartitionFile {
  enum State { kExisting, kAdded, kDeleted };
  enum Content { kData, kPositionDeletes, kEqualityDeletes };

  /// Where a deletion vector lies in its Puffin file.
  struct Blob {
    int64_t offset = 0;
    int64_t size = 0;
  };

  PartitionKey key() const { return {spec_id, partition}; }
  /// Unique in a snapshot: the path, and for a vector also its position in the file.
  std::string name() const;

  State state = kAdded;
  Content content = kData;
  int spec_id = 0;
  /// An entry that is being added inherits these three, so that one manifest serves every attempt
  /// at a commit.
  int64_t snapshot_id = 0, sequence = 0, file_sequence = 0;
  std::optional<std::string> data_file;  ///< Of deletes that are all in one.
  std::optional<Blob> vector;
  std::optional<int64_t> first_row_id;  ///< Inherited too.
  /// If it is null, the metrics come from `file`.
  std::shared_ptr<const FileDetails> details;
};

/// Stores a manifest of data or of deletes. The caller sets its snapshot id and its sequence
/// number, and lowers `min_sequence` to that.
Result<ManifestInfo> WriteManifest(Uploads& uploads, const std::string& uri,
                                   const WriteLayout& layout, const Spec& spec,
                                   const std::vector<FileEntry>& entries, Random& random);

enum class Details { kLeftOut, kRead };

/// The files that a manifest, by any writer, adds or keeps. Without its spec, partition values are
/// left out. Position delete files have the bounds of their paths in `file.columns`.
Result<std::vector<FileEntry>> ReadLiveFiles(ObjectStore& store, const ManifestInfo& manifest,
                                             const Spec* spec = nullptr,
                                             Details details = Details::kLeftOut);

/// Visits each of these manifests in turn, while the later ones are fetched into the cache.
Status VisitManifests(ObjectStore& store, const std::vector<const ManifestInfo*>& manifests,
                      const std::function<Status(const ManifestInfo&)>& visit);

/// Whether it keeps or deletes a file that the snapshot with this sequence number added.
Result<bool> HasEntryFrom(ObjectStore& store, const ManifestInfo& manifest, int64_t sequence);

}  // namespace tarn::iceberg
