#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tarn/backup/lake_links.h"
#include "tarn/base/mutex.h"
#include "tarn/tables/requests.h"
#include "tarn/tables/tables.h"

namespace tarn {

namespace pb {
class PbBackup;
}

/// The server's side of one pass of a backup: a manifest of all that it is to hold, as of one point
/// in time, and the reads of that data. The client names things by their index in the manifest, and
/// never by a path. Thread-safe. Calls block.
class BackupSource {
 public:
  struct Dependencies {
    Tables& tables;
    MetaStore& meta;
    Disk& disk;
    ObjectStore& store;  ///< Takes local paths too.
    // The data directory, and those of its folders that a backup uses.
    std::string root, warehouse, dead_letters, spill;
  };

  /// It holds up DDL while it makes the manifest, and no write. `manifest` gets a PbBackup's bytes.
  static Result<std::shared_ptr<BackupSource>> Begin(const Dependencies& deps,
                                                     std::string& manifest);

  Result<BackupPage> Read(const BackupRead& request);

 private:
  struct Bucket {
    std::shared_ptr<BucketLog> log;
    std::shared_ptr<KeyBucket> keys;
    SchemaId schema_id;
    Mutex mutex;
    std::optional<KeyCursor> cursor GUARDED_BY(mutex);
    int64_t next_page GUARDED_BY(mutex) = 0;
  };

  struct SourceFile {
    std::string uri;
    int64_t size = 0;
  };

  /// By key, a value that replaces the metadata store's. Nothing leaves the key out.
  using Overrides = std::map<std::string, std::optional<std::string>>;

  explicit BackupSource(const Dependencies& deps);

  Status ListLakes(const std::vector<TablePtr>& tables, pb::PbBackup& list, Overrides& overrides);
  Status ListMetadata(const Overrides& overrides, pb::PbBackup& list) const;
  Status ListBuckets(const std::vector<TablePtr>& tables, pb::PbBackup& list);
  Status ListDeadLetters(const std::vector<TablePtr>& tables, pb::PbBackup& list);
  Status AddFile(const std::string& path, const std::string& uri, pb::PbBackup& list);

  Result<BackupPage> ReadLog(const Bucket& bucket, const BackupRead& request) const;
  Result<BackupPage> ReadKeys(Bucket& bucket, int64_t page) const;
  Result<BackupPage> ReadPart(const SourceFile& file, int64_t position) const;

  const Dependencies deps_;
  backup::LakeLinks links_;
  std::vector<std::shared_ptr<const LakeProgress>> pins_;
  std::vector<std::unique_ptr<Bucket>> buckets_;
  std::vector<SourceFile> files_;
};

}  // namespace tarn
