#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tarn/iceberg/manifest_list.h"
#include "tarn/iceberg/metadata.h"
#include "tarn/lake/partitioned_writer.h"

namespace tarn::iceberg {

/// The columns of a position delete file.
inline constexpr int kDeletedPathId = 2147483546;
inline constexpr int kDeletedRowId = 2147483545;

/// A file, as a manifest lists it.
struct FileEntry : PartitionFile {
  enum State { kExisting, kAdded, kDeleted };
  enum Content { kData, kPositionDeletes, kEqualityDeletes };

  /// Where a deletion vector lies in its Puffin file.
  struct Blob {
    int64_t offset = 0;
    int64_t size = 0;
  };

  State state = kAdded;
  Content content = kData;
  int spec_id = 0;
  /// An entry that is being added inherits these three, so that one manifest serves every attempt
  /// at a commit.
  int64_t snapshot_id = 0, sequence = 0, file_sequence = 0;
  std::optional<std::string> data_file;  ///< Of deletes that are all in one.
  std::optional<Blob> vector;
};

/// Stores a manifest of data or of deletes. The caller sets its snapshot id and its sequence
/// number, and lowers `min_sequence` to that.
Result<ManifestInfo> WriteManifest(ObjectStore& store, const std::string& uri,
                                   const WriteLayout& layout, const Spec& spec,
                                   const std::vector<FileEntry>& entries, Random& random);

/// The files that a manifest, by any writer, adds or keeps. Of their statistics, only the bounds of
/// deleted paths are read. Without its spec, partition values are left out.
Result<std::vector<FileEntry>> ReadLiveFiles(ObjectStore& store, const ManifestInfo& manifest,
                                             const Spec* spec = nullptr);

}  // namespace tarn::iceberg
