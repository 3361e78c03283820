#include "tarn/backup/restore.h"

#include <filesystem>

#include "tarn/backup/lake_links.h"
#include "tarn/backup/lake_relocation.h"
#include "tarn/base/parallel.h"
#include "tarn/base/text.h"
#include "tarn/kv/key_restore.h"
#include "tarn/log/gaps.h"
#include "tarn/log/local_journal.h"
#include "tarn/log/log_store.h"
#include "tarn/meta/embedded_store.h"

namespace tarn::backup {
namespace {

constexpr std::string_view kWarehouseFolder = "warehouse/";

/// A backup may come from anywhere, and must not write outside these two folders.
Status CheckFilePath(const std::string& path) {
  if ((path.starts_with(kWarehouseFolder) || path.starts_with("set-aside/")) &&
      std::filesystem::path(path).lexically_normal() == path &&
      path.find('\0') == std::string::npos)
    return Status::OK();
  return Error(Code::kCorrupt, "the backup has a file {}, which no backup of Tarn's has",
               Excerpt(path));
}

/// Writes one bucket's batches as segments.
class SegmentWriter {
 public:
  SegmentWriter(Disk& disk, std::string directory, const pb::PbBackupBucket& bucket)
      : files_(disk, 4),
        directory_(std::move(directory)),
        key_(KeyOf(bucket)),
        stored_{.end_offset = Offset(bucket.start()),
                .repaired_offset = Offset(bucket.repaired_offset())} {}

  /// Passes over the batches that end before the log's start.
  Status Add(std::string_view bytes) {
    ARROW_ASSIGN_OR_RAISE(const auto views, SplitBatches(bytes));
    std::vector<SharedBytes> batches;
    Offset first = stored_.end_offset;
    for (const BatchView view : views) {
      if (view.next_offset() <= stored_.end_offset) continue;
      if (stored_.segments.empty() && batches.empty())
        first = stored_.end_offset = std::min(first, view.base_offset());
      // The server shows a gap in its offsets as an empty batch at the gap's last offset.
      const bool ends_gap = view.base_offset() > stored_.end_offset && view.count() == 0;
      if (view.base_offset() != stored_.end_offset && !ends_gap) {
        return Error(Code::kCorrupt, "the backup lacks offset {} of {}", stored_.end_offset,
                     key_.ToString());
      }
      batches.emplace_back(
          ends_gap ? MakeGap(stored_.end_offset, view.next_offset(), kNoWriter, view.timestamp())
                   : std::string(view.bytes()));
      stored_.writers.Record(view);
      stored_.end_offset = view.next_offset();
      stored_.last_timestamp = view.timestamp();
    }
    if (batches.empty()) return Status::OK();
    if (stored_.segments.empty() || stored_.segments.back().size >= LogOptions().segment_bytes) {
      ARROW_RETURN_NOT_OK(SyncLast());
      stored_.segments.push_back({first});
    }
    Segment segment(files_, directory_, key_, stored_.segments.back());
    ARROW_RETURN_NOT_OK(segment.Append(batches));
    stored_.segments.back() = segment.info();
    return Status::OK();
  }

  Result<StoredBucket> Finish() {
    ARROW_RETURN_NOT_OK(SyncLast());
    return std::move(stored_);
  }

 private:
  Status SyncLast() {
    if (stored_.segments.empty()) return Status::OK();
    stored_.segments.back().closed = true;
    const Segment segment(files_, directory_, key_, stored_.segments.back());
    ARROW_ASSIGN_OR_RAISE(const auto data, segment.Open());
    return segment.Sync(*data);
  }

  FileCache files_;
  const std::string directory_;
  const BucketKey key_;
  StoredBucket stored_;
};

class Restorer {
 public:
  Restorer(const Repository& repository, const pb::PbBackup& backup, Disk& disk,
           const RestoreTarget& target, Progress& progress)
      : repository_(repository),
        backup_(backup),
        disk_(disk),
        target_(target),
        progress_(progress),
        paths_(target.warehouse),
        logs_(backup.buckets_size()) {
    for (const auto& root : backup.data_directories())
      paths_.AddOldPath(fmt::format("{}/warehouse", root));
  }

  Status Run() {
    ARROW_RETURN_NOT_OK(MakeFolders());
    ARROW_ASSIGN_OR_RAISE(
        keys_, RocksDatabase::Open(rocks_, target_.keys, RocksDatabase::Kind::kReplayable));
    progress_.parts = backup_.buckets_size() + backup_.files_size();
    ARROW_RETURN_NOT_OK(InParallel(&helpers_, kWorkers, progress_.parts, [&](size_t part) {
      const int bucket = static_cast<int>(part), file = bucket - backup_.buckets_size();
      Status status = file < 0 ? RestoreBucket(bucket) : RestoreFile(file);
      ++progress_.parts_done;
      return status;
    }));
    ARROW_RETURN_NOT_OK(keys_->Flush());
    for (const std::string& folder : folders_) ARROW_RETURN_NOT_OK(disk_.SyncDirectory(folder));

    const std::string staged = target_.scratch + "/warehouse";
    ARROW_ASSIGN_OR_RAISE(const auto lakes, LakeFoldersOf(disk_, staged));
    for (const std::string& lake : lakes) {
      ARROW_RETURN_NOT_OK(RelocateLake(disk_, random_, paths_, fmt::format("{}/{}", staged, lake),
                                       fmt::format("{}/{}", target_.warehouse, lake)));
    }
    ARROW_RETURN_NOT_OK(FinishLog());
    return RestoreMetadata();
  }

 private:
  /// A lake's files wait in the scratch folder until their paths have been changed.
  std::string PathOf(const pb::PbBackupFile& file) const {
    const bool is_staged = file.path().starts_with(kWarehouseFolder);
    return fmt::format("{}/{}", is_staged ? target_.scratch : target_.root, file.path());
  }

  Status MakeFolders() {
    folders_ = {target_.scratch, target_.log};
    for (const pb::PbBackupFile& file : backup_.files()) {
      ARROW_RETURN_NOT_OK(CheckFilePath(std::string(file.path())));
      folders_.insert(ParentOf(PathOf(file)));
    }
    for (const pb::PbBackupBucket& bucket : backup_.buckets()) {
      if (!bucket.log().empty())
        folders_.insert(Segment::DirectoryOf(target_.log, KeyOf(bucket).owner()));
    }
    for (const std::string& folder : folders_) ARROW_RETURN_NOT_OK(MakeDirectories(disk_, folder));
    return Status::OK();
  }

  Result<std::string> Get(const pb::PbPiece& piece) {
    progress_.bytes_read += piece.size();
    return repository_.Get(piece);
  }

  Status RestoreFile(int index) {
    const pb::PbBackupFile& file = backup_.files(index);
    const std::string destination = PathOf(file);
    if (disk_.Stat(destination).ok()) return Status::OK();
    const std::string pending_commit = fmt::format("{}/file-{}", target_.scratch, index);
    ARROW_ASSIGN_OR_RAISE(const auto out, disk_.Open(pending_commit, Disk::Mode::kReplace));
    uint64_t position = 0;
    for (const pb::PbPiece& piece : file.pieces()) {
      ARROW_ASSIGN_OR_RAISE(const std::string bytes, Get(piece));
      ARROW_RETURN_NOT_OK(out->Write(position, bytes));
      position += bytes.size();
    }
    ARROW_RETURN_NOT_OK(out->Sync());
    return disk_.Rename(pending_commit, destination);
  }

  Status RestoreBucket(int index) {
    const pb::PbBackupBucket& bucket = backup_.buckets(index);
    ARROW_ASSIGN_OR_RAISE(logs_[index], RestoreLog(bucket));
    ARROW_ASSIGN_OR_RAISE(const Offset stored, KeyBucket::StoredOffset(*keys_, KeyOf(bucket)));
    const pb::PbKeyCheckpoint& remote_checkpoint = bucket.keys();
    if (stored == remote_checkpoint.offset()) return Status::OK();
    const auto pages = [&, next = 0]() mutable -> Result<KeyCursor::Page> {
      KeyCursor::Page page;
      if (next == remote_checkpoint.pieces_size()) return page;
      ARROW_ASSIGN_OR_RAISE(const std::string bytes, Get(remote_checkpoint.pieces(next++)));
      ByteReader reader(bytes);
      while (reader.ok() && reader.remaining() > 0) {
        const std::string_view key = reader.Take(reader.GetVarint());
        page.emplace_back(key, reader.Take(reader.GetVarint()));
      }
      if (reader.ok()) return page;
      return Error(Code::kCorrupt, "the keys of {} are malformed", KeyOf(bucket).ToString());
    };
    return StoreKeys(
        *keys_, KeyOf(bucket),
        KeyCursor::Over(pages, Offset(remote_checkpoint.offset()), remote_checkpoint.rows()));
  }

  /// A log that is finished leaves a checkpoint of its own, so that a second run passes over it.
  Result<StoredBucket> RestoreLog(const pb::PbBackupBucket& bucket) {
    const BucketKey key = KeyOf(bucket);
    const std::string mark =
        fmt::format("{}/log-{}-{}", target_.scratch, key.owner(), key.id.bucket);
    ARROW_ASSIGN_OR_RAISE(Checkpoint done, ReadCheckpoint(disk_, mark));
    if (done.buckets.contains(key)) return std::move(done.buckets[key]);
    SegmentWriter writer(disk_, target_.log, bucket);
    for (const pb::PbPiece& piece : bucket.log()) {
      ARROW_ASSIGN_OR_RAISE(const std::string bytes, Get(piece));
      ARROW_RETURN_NOT_OK(writer.Add(bytes));
    }
    ARROW_ASSIGN_OR_RAISE(StoredBucket stored, writer.Finish());
    if (stored.end_offset != bucket.end())
      return Error(Code::kCorrupt, "the backup lacks the end of {}", key.ToString());
    if (stored.segments.empty()) return stored;
    ARROW_RETURN_NOT_OK(disk_.SyncDirectory(Segment::DirectoryOf(target_.log, key.owner())));
    ARROW_RETURN_NOT_OK(WriteCheckpoint(disk_, mark, {0, {{key, stored}}}));
    return stored;
  }

  Status FinishLog() {
    Checkpoint checkpoint;
    for (int i = 0; i < backup_.buckets_size(); ++i) {
      if (logs_[i].end_offset > 0)
        checkpoint.buckets[KeyOf(backup_.buckets(i))] = std::move(logs_[i]);
    }
    ARROW_RETURN_NOT_OK(WriteCheckpoint(disk_, target_.checkpoint, checkpoint));
    // A server takes a missing journal for a lost one. Replaying it makes an empty one.
    ARROW_RETURN_NOT_OK(
        MakeLocalJournal(disk_, target_.journal, helpers_)->Replay(0, [](const JournalGroup&) {
          return Status::OK();
        }));
    return disk_.SyncDirectory(target_.journal);
  }

  Status RestoreMetadata() {
    ARROW_ASSIGN_OR_RAISE(const auto store, OpenEmbeddedStore(rocks_, target_.metadata, helpers_));
    // The server's start sees this key, and makes the gaps that follow a restore.
    MetaStore::Transaction all{.changes = {{"restored", ""}}};
    for (const pb::PbMetadataEntry& entry : backup_.metadata())
      all.changes.push_back({std::string(entry.key()), paths_.Moved(std::string(entry.value()))});
    return store->Commit(all).status();
  }

  const Repository& repository_;
  const pb::PbBackup& backup_;
  Disk& disk_;
  const RestoreTarget& target_;
  Progress& progress_;
  PathMover paths_;
  std::vector<StoredBucket> logs_;  ///< In the order of the backup's buckets.
  std::set<std::string> folders_;
  SystemRandom random_;
  RocksContext rocks_{disk_, 128 << 20};
  std::unique_ptr<RocksDatabase> keys_;
  ThreadPool helpers_{"restore", kWorkers};
};

}  // namespace

Status Restore(const Repository& repository, const pb::PbBackup& backup, Disk& disk,
               const RestoreTarget& target, Progress& progress) {
  return Restorer(repository, backup, disk, target, progress).Run();
}

}  // namespace tarn::backup
