#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tarn/base/random.h"
#include "tarn/store/object_store.h"

namespace tarn::iceberg {

/// One partition field over all the files of a manifest.
struct FieldSummary {
  bool contains_null = false;
  std::optional<bool> contains_nan = false;
  std::optional<std::string> lower, upper;
};

/// An entry of a manifest list.
struct ManifestInfo {
  std::string path;
  int64_t length = 0;
  int64_t spec_id = 0;
  int64_t content = 0;  ///< 0 for data, 1 for deletes.
  int64_t sequence = 0;
  int64_t min_sequence = 0;
  int64_t added_snapshot_id = 0;
  int64_t added_files = 0, existing_files = 0, deleted_files = 0;
  int64_t added_rows = 0, existing_rows = 0, deleted_rows = 0;
  std::optional<std::vector<FieldSummary>> partitions;
  std::optional<std::string> key_metadata;
  std::optional<int64_t> first_row_id;  ///< Of data, from format version 3 on.
};

struct SnapshotIds {
  int64_t id = 0;
  std::optional<int64_t> parent;
  std::optional<int64_t> first_row_id;  ///< Set from format version 3 on.
  int64_t sequence = 0;
};

Result<std::string> EncodeManifestList(const std::vector<ManifestInfo>& manifests,
                                       const SnapshotIds& snapshot, Random& random);

/// Reads a list of format version 2 or 3, by any writer.
Result<std::vector<ManifestInfo>> ReadManifestList(ObjectStore& store, const std::string& uri);

}  // namespace tarn::iceberg
