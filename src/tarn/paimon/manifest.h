#pragma once

// Manifests, their lists and the index manifest, as Avro.

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tarn/paimon/definition.h"

namespace tarn::paimon {

/// A bound or a count that is NULL is unknown.
struct Stats {
  static Stats Of(std::span<const Field> fields, const Values& min, const Values& max,
                  std::vector<std::optional<int64_t>> nulls);

  std::string min = EncodeRow({}, {});
  std::string max = min;
  std::vector<std::optional<int64_t>> nulls;
};

struct DataFile {
  std::string name;
  int64_t bytes = 0, rows = 0;
  std::string min_key = EncodeRow({}, {});
  std::string max_key = min_key;
  Stats key_stats, value_stats;
  int64_t min_sequence = 0, max_sequence = 0;
  int64_t schema_id = 0;
  int level = 0;
  std::optional<int64_t> created_ms, retractions;
  std::optional<int64_t> source;  ///< 0 for new rows, 1 for a compaction's.
  /// Without it, `value_stats` has all columns of the file's schema.
  std::optional<std::vector<std::string>> stats_columns;
  // Only other engines write these.
  std::vector<std::string> extra_files;
  std::optional<std::string> embedded_index, external_path;
};

struct Entry {
  /// What an entry that deletes has in common with the one that it cancels, besides the slot.
  std::pair<std::string, int> Identity() const { return {file->name, file->level}; }
  Result<std::string> Uri(const Definition& table) const;

  Slot slot;
  int total_buckets = -1;
  std::shared_ptr<const DataFile> file;
  bool deletes = false;
};

using Entries = std::vector<Entry>;

/// A row of a manifest list.
struct Manifest {
  std::string name;
  int64_t bytes = 0;
  int64_t added = 0, deleted = 0;
  Stats partitions;
  int64_t schema_id = 0;
  std::optional<int64_t> min_bucket, max_bucket, min_level, max_level;
};

/// The hashes of the keys of a dynamic bucket.
struct HashFile {
  bool operator==(const HashFile&) const = default;

  std::string name;
  int64_t hashes = 0;
};

using HashFiles = std::map<Slot, HashFile>;

Result<std::string> EncodeEntries(std::span<const Entry> entries, Random& random);
/// All of a manifest's row but for its name and size.
Result<Manifest> Summarize(const Definition& table, std::span<const Entry> entries);
Result<std::string> EncodeManifestList(std::span<const Manifest> manifests, Random& random);
Result<std::string> EncodeHashFiles(const HashFiles& files, Random& random);

Result<Entries> ReadEntries(const Folder& folder, std::span<const Manifest> manifests);
/// Likewise, a manifest at a time.
Status VisitEntries(const Folder& folder, std::span<const Manifest> manifests,
                    const std::function<void(Entries)>& visit);
/// None for a list with no name.
Result<std::vector<Manifest>> ReadManifestList(const Folder& folder, const Snapshot::List& list);
Result<Entries> ReadEntries(const Folder& folder, const Snapshot::List& list);
/// Fetches the lists of a few dozen snapshots into the cache, and then the manifests that they have
/// added. A failure is left to the read.
void PrefetchSnapshots(const Folder& folder, std::span<const Snapshot> snapshots);
/// The files of all kinds that an index manifest names.
Result<std::vector<std::string>> ReadIndexFileNames(const Folder& folder,
                                                    const std::string& index_manifest);
/// Refuses any other kind of index.
Result<HashFiles> ReadHashFiles(const Folder& folder, const std::string& index_manifest);

}  // namespace tarn::paimon
