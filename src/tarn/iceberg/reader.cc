#include "tarn/iceberg/reader.h"

#include <algorithm>
#include <condition_variable>

#include <nlohmann/json.hpp>

#include "tarn/base/mutex.h"
#include "tarn/base/text.h"
#include "tarn/iceberg/deletes.h"
#include "tarn/iceberg/evolution.h"
#include "tarn/iceberg/projection.h"
#include "tarn/iceberg/pruning.h"
#include "tarn/iceberg/schema.h"
#include "tarn/lake/rows/partition_buckets.h"
#include "tarn/model/partition_name.h"
#include "tarn/store/concurrent_requests.h"

namespace tarn::iceberg {
namespace {

/// The deleted rows of one partition's files, read when the first of them is opened. Thread-safe.
class LazyDeletes {
 public:
  LazyDeletes(ObjectStore& store, std::vector<FileEntry> deletes, Positions files)
      : store_(store), deletes_(std::move(deletes)), positions_(std::move(files)) {}

  Result<std::shared_ptr<const roaring::Roaring64Map>> Of(const std::string& path) {
    const Waiting waiting;  // All of the partition's files need what the first of them reads.
    const MutexLock lock(mutex_);
    std::vector<StoredFile> files;
    files.reserve(deletes_.size());
    for (const FileEntry& entry : deletes_) files.push_back({entry.file.uri, entry.file.bytes});
    ARROW_RETURN_NOT_OK(ReadInTurn(store_, ObjectCache::OfData(), files, [&](size_t i) {
      mutex_.AssumeHeld();
      return ReadDeletes(store_, deletes_[i], positions_);
    }));
    deletes_.clear();
    return std::make_shared<const roaring::Roaring64Map>(positions_.at(path));
  }

 private:
  ObjectStore& store_;
  Mutex mutex_;
  std::vector<FileEntry> deletes_ GUARDED_BY(mutex_);  ///< Until they have been read.
  Positions positions_ GUARDED_BY(mutex_);
};

std::string PartitionText(const Spec& spec, const PartitionValues& values) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < values.size(); ++i) {
    const PartitionField& field = spec.fields[i];
    const auto* unscaled = std::get_if<Int128>(&values[i]);
    parts.push_back(field.name + "=" +
                    (values[i].IsNull() ? "null"
                     : unscaled != nullptr
                         ? fmt::format("{}e-{}", *unscaled, field.type.scale)
                         : PartitionValueText(StoredType(field.type), values[i])));
  }
  return Join(parts, "/");
}

class IcebergReader final : public LakeReader, public std::enable_shared_from_this<IcebergReader> {
 public:
  IcebergReader(std::unique_ptr<MetadataSource> metadata, LakeSource source)
      : catalog_(std::move(metadata)), source_(std::move(source)) {}

  Result<std::optional<int64_t>> Head() override {
    return Catching(Code::kCorrupt, Name(), [&]() -> Result<std::optional<int64_t>> {
      ARROW_ASSIGN_OR_RAISE(const auto metadata, Peek());
      const MutexLock lock(peek_mutex_);
      seen_by_head_ = metadata;
      return IdMember(*metadata, "current-snapshot-id");
    });
  }

  Result<std::vector<SnapshotInfo>> ListSnapshots() override {
    return Catching(Code::kCorrupt, Name(), [&]() -> Result<std::vector<SnapshotInfo>> {
      ARROW_ASSIGN_OR_RAISE(const auto metadata, Owned(Peek()));
      std::multimap<int64_t, SnapshotInfo> by_sequence;
      for (const Json& snapshot : SnapshotsOf(*metadata)) {
        const Json summary = snapshot.value("summary", Json::object());
        const auto count = [&](const char* key) {
          return ParseNumber<int64_t>(summary.value(key, ""));
        };
        by_sequence.emplace(
            snapshot.value("sequence-number", int64_t{0}),
            SnapshotInfo{snapshot.at("snapshot-id"), IdMember(snapshot, "parent-snapshot-id"),
                         snapshot.at("timestamp-ms"), summary.value("operation", ""),
                         count("added-records"), count("total-records"),
                         count("total-data-files")});
      }
      std::vector<SnapshotInfo> snapshots;
      snapshots.reserve(by_sequence.size());
      for (auto& [sequence, snapshot] : by_sequence) snapshots.push_back(std::move(snapshot));
      return snapshots;
    });
  }

  Result<std::vector<LakeSplit>> Plan(int64_t snapshot_id, const Filter& filter) override {
    const auto plan = [&](const auto& load) {
      return Catching(Code::kCorrupt, Name(), [&]() -> Result<std::vector<LakeSplit>> {
        ARROW_ASSIGN_OR_RAISE(const auto metadata, Owned(load()));
        return PlanFrom(*metadata, snapshot_id, filter);
      });
    };
    // A scan asks for the head just before. If the snapshot is newer than that metadata, or has
    // expired since, the present metadata says so.
    if (MetadataPtr last = SeenByHead(true)) {
      if (auto splits = plan([&] { return last; }); splits.ok()) return splits;
    }
    auto splits = plan([this] { return Peek(); });
    return CodeOf(splits.status()) == Code::kNotFound ? plan([this] { return Peek(); })
                                                      : std::move(splits);
  }

  Result<std::vector<int>> RoundedColumns() override {
    const Schema& schema = source_.descriptor.schema;
    if (FractionsOf(schema).empty()) return std::vector<int>();
    return Catching(Code::kCorrupt, Name(), [&]() -> Result<std::vector<int>> {
      const MetadataPtr last = SeenByHead(false);
      ARROW_ASSIGN_OR_RAISE(const auto metadata, Owned(last != nullptr ? last : Peek()));
      return iceberg::RoundedColumns(*metadata, schema);
    });
  }

 private:
  using Entries = std::shared_ptr<const std::vector<FileEntry>>;
  using MetadataPtr = std::shared_ptr<const Json>;
  using ColumnsPtr = std::shared_ptr<const Projection>;

  struct Cached {
    Entries entries;
    int64_t stored_bytes;
  };

  struct Partition {
    std::string text;
    std::vector<FileEntry> data, deletes;
  };

  /// A log table's file with deletes, whose split must say exactly how many rows are left.
  struct Recount {
    size_t split;
    FileEntry data;
    std::shared_ptr<LazyDeletes> deleted;
  };

  std::string Name() const { return "the lake table at " + catalog_->Location(); }

  /// The metadata as of a moment after this call began. One request is under way at a time, and
  /// those who come meanwhile share the next.
  Result<MetadataPtr> Peek() {
    MutexLock lock(peek_mutex_);
    const uint64_t wanted = peeks_begun_ + 1;
    if (peeks_ended_ < peeks_begun_) {
      const Waiting waiting;
      while (peeks_ended_ < wanted && peeks_ended_ < peeks_begun_) peeked_.wait(lock);
    }
    if (peeks_ended_ >= wanted) return last_peek_;
    ++peeks_begun_;
    lock.unlock();
    auto metadata = Catching(Code::kCorrupt, Name(), [&]() -> Result<MetadataPtr> {
      ARROW_ASSIGN_OR_RAISE(auto head, catalog_->Peek());
      if (head.metadata == nullptr) return Error(Code::kNotFound, "{} is missing", Name());
      return std::move(head.metadata);
    });
    lock.lock();
    ++peeks_ended_;
    peeked_.notify_all();
    return last_peek_ = std::move(metadata);
  }

  /// What the last Head has loaded, or null. It serves only until a plan `takes` it.
  MetadataPtr SeenByHead(bool takes) {
    const MutexLock lock(peek_mutex_);
    return takes ? std::exchange(seen_by_head_, nullptr) : seen_by_head_;
  }

  /// A former owner may still read the snapshots that it knows.
  Result<MetadataPtr> Owned(Result<MetadataPtr> loaded) const {
    ARROW_ASSIGN_OR_RAISE(auto metadata, std::move(loaded));
    if (!OwnersOf(*metadata).Includes(source_.uuid))
      return Error(Code::kInvalidTable, "{} belongs to another table", Name());
    return metadata;
  }

  Result<ColumnsPtr> BindToLake(const Json& metadata) const {
    auto columns = AppliedColumns(metadata, source_.descriptor.schema);
    ARROW_RETURN_NOT_OK(WithContext(columns.status(), Name() + " was changed"));
    return Projection::Make(metadata, *std::move(columns));
  }

  Result<Entries> EntriesOf(const ManifestInfo& manifest, const Spec& spec) {
    constexpr int64_t kCachedBytes = 1 << 20;  // As they are stored. In memory they take far more.
    MutexLock lock(cache_mutex_);
    if (const auto found = cache_.find(manifest.path); found != cache_.end())
      return found->second.entries;
    lock.unlock();
    ARROW_ASSIGN_OR_RAISE(auto read,
                          ReadLiveFiles(catalog_->store(), manifest, &spec, Details::kRead));
    Entries entries = std::make_shared<const std::vector<FileEntry>>(std::move(read));
    lock.lock();
    if (cached_bytes_ + manifest.length <= kCachedBytes &&
        cache_.try_emplace(manifest.path, entries, manifest.length).second)
      cached_bytes_ += manifest.length;
    return entries;
  }

  void CacheOnly(const std::vector<ManifestInfo>& manifests) {
    const MutexLock lock(cache_mutex_);
    std::map<std::string, Cached> old = std::exchange(cache_, {});
    cached_bytes_ = 0;
    for (const ManifestInfo& manifest : manifests) {
      if (const auto kept = cache_.insert(old.extract(manifest.path)); kept.inserted)
        cached_bytes_ += kept.position->second.stored_bytes;
    }
  }

  Result<std::vector<LakeSplit>> PlanFrom(const Json& metadata, int64_t snapshot_id,
                                          const Filter& filter) {
    const Json* snapshot = FindSnapshot(metadata, snapshot_id);
    if (snapshot == nullptr)
      return Error(Code::kStale, "snapshot {} of {} has expired", snapshot_id, Name());
    ARROW_ASSIGN_OR_RAISE(const ColumnsPtr columns, BindToLake(metadata));
    const std::vector<Field>& fields = columns->fields();
    ARROW_ASSIGN_OR_RAISE(const auto manifests, ManifestsOf(catalog_->store(), *snapshot));
    CacheOnly(manifests);
    std::map<int64_t, std::pair<Spec, PartitionFilter>> specs;
    std::vector<const ManifestInfo*> wanted;
    std::vector<StoredFile> files;
    for (const ManifestInfo& manifest : manifests) {
      if (manifest.added_files + manifest.existing_files == 0) continue;
      const auto [position, is_new] = specs.try_emplace(manifest.spec_id);
      auto& [spec, by_partition] = position->second;
      if (is_new) {
        ARROW_ASSIGN_OR_RAISE(spec, SpecOf(metadata, static_cast<int>(manifest.spec_id), fields));
        ARROW_ASSIGN_OR_RAISE(by_partition, PartitionFilter::Make(filter, spec, fields));
      }
      if (!by_partition.MayPass(manifest)) continue;
      wanted.push_back(&manifest);
      files.push_back({manifest.path, manifest.length});
    }
    std::map<PartitionKey, Partition> partitions;
    std::vector<FileEntry> everywhere;
    const auto add_files = [&](size_t i) -> Status {
      const auto& [spec, by_partition] = specs.at(wanted[i]->spec_id);
      ARROW_ASSIGN_OR_RAISE(const Entries entries, EntriesOf(*wanted[i], spec));
      for (const FileEntry& entry : *entries) {
        const bool is_data = entry.content == FileEntry::kData;
        const auto bounds_of = [&](int column) { return ColumnBounds(entry, fields.at(column)); };
        if (!by_partition.MayPass(entry.partition) || (is_data && !MayPass(filter, bounds_of)))
          continue;
        // Equality deletes without a partition count in every spec.
        if (entry.content == FileEntry::kEqualityDeletes &&
            std::ranges::all_of(entry.partition, &Datum::IsNull))
          everywhere.push_back(entry);
        Partition& partition = partitions[entry.key()];
        if (partition.text.empty()) partition.text = PartitionText(spec, entry.partition);
        (is_data ? partition.data : partition.deletes).push_back(entry);
      }
      return Status::OK();
    };
    ARROW_RETURN_NOT_OK(ReadInTurn(catalog_->store(), ObjectCache::OfMetadata(), files, add_files));
    std::vector<LakeSplit> splits;
    std::vector<Recount> recounts;
    for (auto& [key, partition] : partitions) {
      partition.deletes.insert(partition.deletes.end(), everywhere.begin(), everywhere.end());
      ARROW_RETURN_NOT_OK(AddSplits(std::move(partition), columns, splits, recounts));
    }
    if (recounts.empty()) return splits;
    ARROW_RETURN_NOT_OK(ForEachAtOnce(recounts[0].data.file.uri, recounts.size(), [&](size_t i) {
      const auto& [split, data, deleted] = recounts[i];
      const auto rows = deleted->Of(data.file.uri);
      if (rows.ok()) splits[split].rows = LiveRows(data, **rows);
      return rows.status();
    }));
    return splits;
  }

  Status AddSplits(Partition partition, const ColumnsPtr& columns, std::vector<LakeSplit>& splits,
                   std::vector<Recount>& recounts) {
    std::ranges::stable_sort(partition.data, {}, &FileEntry::sequence);
    Positions marked;
    std::map<std::string, std::string> suffixes;
    std::vector<FileEntry> needed;
    std::ranges::sort(partition.deletes, {}, &FileEntry::name);
    for (FileEntry& deletes : partition.deletes) {
      bool is_needed = false;
      for (const FileEntry& data : partition.data) {
        if (!MayDeleteFrom(deletes, data)) continue;
        is_needed = true;
        marked[data.file.uri];
        const std::string name = deletes.name();
        suffixes[data.file.uri] += "," + name.substr(name.rfind('/') + 1);
      }
      if (is_needed && deletes.content == FileEntry::kEqualityDeletes) {
        return Error(Code::kInvalidTable,
                     "another engine has written equality deletes to {}, in {}, and Tarn cannot "
                     "apply them; have it compact them away",
                     Name(), deletes.file.uri);
      }
      if (is_needed) needed.push_back(std::move(deletes));
    }
    const auto deleted =
        std::make_shared<LazyDeletes>(catalog_->store(), std::move(needed), std::move(marked));
    for (const FileEntry& data : partition.data) {
      const std::string& uri = data.file.uri;
      const std::string& suffix = suffixes[uri];
      const auto system = columns->fields().begin() + SystemColumns(source_.descriptor).bucket;
      LakeSplit& split =
          splits.emplace_back(uri + suffix, partition.text, 1, data.file.bytes, data.file.rows,
                              ColumnBounds(data, system[0]), ColumnBounds(data, system[1]),
                              ColumnBounds(data, system[2]));
      if (!suffix.empty() && source_.descriptor.schema.primary_key.empty())
        recounts.push_back({splits.size() - 1, data, deleted});
      split.is_remote = IsRemoteUri(uri);
      split.open = [self = shared_from_this(), stored = StoredFile{uri, data.file.bytes},
                    key = data.key(), columns,
                    deleted = suffix.empty() ? nullptr
                                             : deleted]() -> Result<std::unique_ptr<SplitReader>> {
        ObjectStore& store = self->catalog_->store();
        std::shared_ptr<const roaring::Roaring64Map> rows;
        if (deleted != nullptr) {
          // A small file comes into the cache while its deletes are read.
          const Background fetch(IsRemoteUri(stored.uri), [&] {
            return OpenImmutable(store, stored.uri, stored.bytes).status();
          });
          ARROW_RETURN_NOT_OK(deleted->Of(stored.uri).Value(&rows));
        }
        ARROW_ASSIGN_OR_RAISE(auto file,
                              columns->Open({self, &store}, stored, key, std::move(rows)));
        const TableDescriptor& table = self->source_.descriptor;
        return WithFractions(std::move(file), FractionsOf(table.schema),
                             SystemColumns(table).timestamp + 1);
      };
    }
    return Status::OK();
  }

  const std::unique_ptr<MetadataSource> catalog_;  ///< Only Peek loads from it.
  const LakeSource source_;
  Mutex peek_mutex_;
  std::condition_variable peeked_;
  uint64_t peeks_begun_ GUARDED_BY(peek_mutex_) = 0;
  uint64_t peeks_ended_ GUARDED_BY(peek_mutex_) = 0;
  Result<MetadataPtr> last_peek_ GUARDED_BY(peek_mutex_) = MetadataPtr();
  MetadataPtr seen_by_head_ GUARDED_BY(peek_mutex_);
  Mutex cache_mutex_;
  /// By path, manifests of the last plan.
  std::map<std::string, Cached> cache_ GUARDED_BY(cache_mutex_);
  int64_t cached_bytes_ GUARDED_BY(cache_mutex_) = 0;
};

}  // namespace

std::shared_ptr<LakeReader> MakeReader(std::unique_ptr<MetadataSource> metadata,
                                       LakeSource source) {
  return std::make_shared<IcebergReader>(std::move(metadata), std::move(source));
}

}  // namespace tarn::iceberg
