#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "tarn/iceberg/metadata_source.h"
#include "tarn/lake/lake.h"
#include "tarn/model/table_json.h"
#include "tarn/store/object_store.h"

namespace tarn::iceberg {

/// The `vN.metadata.json` files of a table in a Hadoop catalog. Creating the next is the commit.
class VersionFiles final : public MetadataSource {
 public:
  /// How many earlier versions are kept. Readers hold snapshots, not versions.
  static constexpr int64_t kKeptVersions = 100;

  VersionFiles(ObjectStore& store, const std::string& location)
      : store_(store), location_(location), directory_(location + "/metadata") {}

  std::string Location() const override { return location_; }
  ObjectStore& store() override { return store_; }

  /// The highest version that is listed. It also points `version-hint.text` there and deletes old
  /// versions. Commit does neither: a committer that was paused can create a name that clean-up has
  /// freed, so only a listing shows what counts.
  ///
  /// If the head is the version that was last seen or sent, one round trip finds it.
  Result<Version> Load() override { return ReadHead(true); }
  Result<Version> Peek() override { return ReadHead(false); }

  /// Creates the version after `base`.
  CommitResult Commit(const Version& base, Json metadata) override;

  /// Deletes the hint and all versions, the newest last. The table is then gone.
  Status DeleteVersions(const DropGuard& guard);

  std::string UriOf(int64_t version) const;

 private:
  Result<Version> ReadHead(bool tidies);
  /// `uris` are all versions, and `hint` is what the hint was just seen to say.
  Status Tidy(const std::map<int64_t, std::string>& uris, const std::string& hint);

  ObjectStore& store_;
  const std::string location_, directory_;
  Version seen_;
  std::string seen_text_;
  int64_t sent_ = 0;  ///< The version that Commit has tried to create since then, if any.
};

}  // namespace tarn::iceberg
