#pragma once

#include <string>
#include <vector>

#include <nlohmann/json.hpp>
#include "tarn/iceberg/manifest_list.h"
#include "tarn/iceberg/metadata.h"
#include "tarn/iceberg/table.h"

namespace tarn::iceberg {

/// A table, as of its last Refresh. The functions throw on malformed metadata.
struct TableState {
  TableState(const Dependencies& outer, std::unique_ptr<MetadataSource> metadata, LakeSource stream)
      : deps{metadata->store(), outer.clock, outer.random, outer.key_index},
        catalog(std::move(metadata)),
        source(std::move(stream)) {}

  std::string Name() const { return "the lake table at " + catalog->Location(); }

  std::optional<int64_t> CurrentSnapshotId() const {
    const Json* snapshot = CurrentSnapshot(*head.metadata);
    return snapshot == nullptr ? std::nullopt
                               : std::optional(snapshot->at("snapshot-id").get<int64_t>());
  }

  Result<std::vector<ManifestInfo>> CurrentManifests() const {
    const Json* snapshot = CurrentSnapshot(*head.metadata);
    if (snapshot == nullptr) return std::vector<ManifestInfo>();
    return ManifestsOf(deps.store, *snapshot);
  }

  Result<Spec> SpecOf(int id) const { return iceberg::SpecOf(*head.metadata, id, layout.columns); }

  Dependencies deps;
  std::shared_ptr<MetadataSource> catalog;  ///< A copy on another thread uses only its store.
  LakeSource source;
  MetadataSource::Version head;
  WriteLayout layout;
  /// From before the head was read. Orphans are judged as of then: after a pause, what others have
  /// committed meanwhile would look old and unlisted.
  int64_t refreshed_ms = 0;
  LakeOwners owners;
};

}  // namespace tarn::iceberg
