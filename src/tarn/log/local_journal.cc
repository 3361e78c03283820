#include "tarn/log/local_journal.h"

#include <deque>
#include <optional>

#include "tarn/base/logging.h"
#include "tarn/base/mutex.h"
#include "tarn/base/spare_core.h"
#include "tarn/base/text.h"
#include "tarn/log/file_format.h"
#include "tarn/log/group_frame.h"
#include "tarn/store/block_buffer.h"

namespace tarn {
namespace {

constexpr std::string_view kJournalSuffix = ".journal";
constexpr size_t kMostBytesOfWrite = 1 << 20;
constexpr uint64_t kSmallGroupBytes = 16 << 10;
constexpr uint64_t kBulkGroupBytes = 256 << 10;
constexpr uint64_t kZeroedBytes = 512 << 10;

class LocalJournal final : public Journal {
 public:
  using Apply = std::function<Status(const JournalGroup&)>;

  LocalJournal(Disk& disk, std::string directory, Executor& executor, uint64_t file_bytes,
               MissingGroups missing)
      : disk_(disk),
        directory_(std::move(directory)),
        executor_(executor),
        file_bytes_(file_bytes),
        missing_(missing) {}

  Status Replay(uint64_t after, const Apply& apply) override {
    const MutexLock lock(mutex_);
    ARROW_RETURN_NOT_OK(MakeDirectories(disk_, directory_));
    ARROW_ASSIGN_OR_RAISE(const auto names, disk_.List(directory_));
    for (const std::string_view name : names) {
      if (!name.ends_with(kJournalSuffix)) continue;
      const auto first = ParseNumber<uint64_t>(name.substr(0, name.size() - kJournalSuffix.size()));
      if (first) files_.push_back(*first);
    }
    ARROW_ASSIGN_OR_RAISE(uint64_t known_durable, OpenMark());
    // A file is started only when all groups before it are durable.
    if (!files_.empty()) known_durable = std::max(known_durable, files_.back() - 1);

    last_ = after;
    for (size_t i = 0; i < files_.size(); ++i) {
      const uint64_t end = i + 1 < files_.size() ? files_[i + 1] : UINT64_MAX;
      if (end <= last_ + 1) continue;
      ARROW_RETURN_NOT_OK(RequireThrough(files_[i] - 1));
      ARROW_RETURN_NOT_OK(ReplayFile(PathOf(files_[i]), end, known_durable, apply));
    }
    ARROW_RETURN_NOT_OK(RequireThrough(known_durable));
    // Skipped groups at the end still take their sequences.
    if (last_ > after) ARROW_RETURN_NOT_OK(apply({last_}));
    WriteMark();
    return Status::OK();
  }

  void Append(std::shared_ptr<const JournalGroup> group,
              std::function<void(const Status&)> done) override {
    executor_.Post(
        [this, group = std::move(group), done = std::move(done)] { done(Write(*group)); });
  }

  Result<bool> Trim(uint64_t through) override {
    MutexLock lock(mutex_);
    if (files_.empty() || (files_.size() > 1 ? files_[1] - 1 : last_) > through) {
      lock.unlock();
      ARROW_RETURN_NOT_OK(mark_->Sync());
      return false;
    }
    const std::string path = PathOf(files_.front());
    files_.pop_front();
    if (files_.empty()) active_.reset();
    // Removing a large file is slow. Only the name of a file with no group can be used again.
    if (path != PathOf(last_ + 1)) lock.unlock();
    ARROW_RETURN_NOT_OK(IgnoreMissing(disk_.Remove(path)));
    return true;
  }

 private:
  std::string PathOf(uint64_t first) const {
    return fmt::format("{}/{:020}{}", directory_, first, kJournalSuffix);
  }

  /// The groups up to `sequence` were durable, so none of them may be missing.
  Status RequireThrough(uint64_t sequence) REQUIRES(mutex_) {
    if (last_ >= sequence) return Status::OK();
    const std::string what = fmt::format(
        "the journal in {} lacks acknowledged writes (groups {} to {}), of tables that cannot be "
        "told: a file is missing, cut short or widely damaged",
        directory_, last_ + 1, sequence);
    if (missing_ == MissingGroups::kFail) {
      return Error(Code::kCorrupt,
                   "{}. Restore the data directory from a backup, or give them up with `tarn "
                   "repair`",
                   what);
    }
    LogWarning("{}. They are given up", what);
    last_ = sequence;
    return Status::OK();
  }

  /// Applies the groups that follow `last_` and come before `end`.
  Status ReplayFile(const std::string& path, uint64_t end, uint64_t known_durable,
                    const Apply& apply) REQUIRES(mutex_) {
    ARROW_ASSIGN_OR_RAISE(const auto file, disk_.Open(path, Disk::Mode::kUpdate));
    ARROW_ASSIGN_OR_RAISE(const std::string bytes, ReadFile(disk_, path));
    Status header = kJournalFormat.CheckHeader(bytes, path);
    if (CodeOf(header) == Code::kUnsupportedVersion) return header;

    uint64_t position = FileFormat::kHeaderSize;
    while (last_ + 1 < end) {
      const auto frame = GroupFrame::Find(bytes, position);
      if (!frame || frame->group.sequence >= end) break;
      const JournalGroup& group = frame->group;
      // A group is written only once the one before is durable.
      ARROW_RETURN_NOT_OK(RequireThrough(group.sequence - 1));
      const bool was_durable = group.sequence <= known_durable ||
                               (!frame->is_whole && GroupFrame::Find(bytes, frame->end));
      if (!was_durable && frame->has_losses) break;
      position = frame->end;
      if (group.sequence <= last_) continue;
      if (was_durable &&
          (!frame->is_whole || (!header.ok() && frame->start == FileFormat::kHeaderSize)))
        LogWarning("{} is damaged before byte {}", path, frame->end);
      // Readers are about to see a group that may be in the page cache alone. A sync is not
      // enough, as the kernel marks the pages of a failed one clean.
      if (!was_durable) {
        if (frame->start == FileFormat::kHeaderSize)
          ARROW_RETURN_NOT_OK(file->Write(0, kJournalFormat.Header()));
        ARROW_RETURN_NOT_OK(file->WriteAt(frame->start, GroupFrame(group, frame->start).parts()));
      }
      ARROW_RETURN_NOT_OK(apply(group));
      ++last_;
    }
    const size_t written = bytes.find_last_not_of('\0') + 1;
    if (position < written && last_ >= std::min(known_durable, end - 1)) {
      LogInfo("ignoring {} bytes of a write that was never finished, at the end of {}",
              written - position, path);
    }
    return file->Sync();
  }

  /// The mark is a small file that holds the last sequence known to be durable, which tells damage
  /// from a torn tail. It is written after each sync but not itself synced, so it can lag after a
  /// power cut, never lead.
  Result<uint64_t> OpenMark() {
    const std::string path = directory_ + "/synced";
    auto file = disk_.Open(path, Disk::Mode::kUpdate);
    if (CodeOf(file.status()) == Code::kNotFound) {
      ARROW_ASSIGN_OR_RAISE(file, disk_.Open(path, Disk::Mode::kReplace));
      // The next start would take an empty directory for a lost journal.
      ARROW_RETURN_NOT_OK(disk_.SyncDirectory(directory_));
    }
    ARROW_ASSIGN_OR_RAISE(mark_, file);
    ARROW_ASSIGN_OR_RAISE(const std::string bytes, mark_->Read(0, FileFormat::kHeaderSize + 12));
    const Status header_status = kSyncMarkFormat.CheckHeader(bytes, path);
    if (CodeOf(header_status) == Code::kUnsupportedVersion) return header_status;
    if (!header_status.ok() || !EndsWithCrc(bytes.substr(FileFormat::kHeaderSize))) return 0;
    return ByteReader(std::string_view(bytes).substr(FileFormat::kHeaderSize)).Get<uint64_t>();
  }

  void WriteMark() REQUIRES(mutex_) {
    std::string bytes = kSyncMarkFormat.Header();
    Put(bytes, last_);
    AppendCrc(bytes, FileFormat::kHeaderSize);
    // The group is durable all the same, and the synced mark is allowed to lag.
    (void)mark_->Write(0, bytes);
  }

  /// A sync that must also record a file's new size takes twice as long, and waits for a kernel
  /// thread when the cores are busy. So small groups are written over zeros.
  void ZeroAhead(uint64_t end) REQUIRES(mutex_) {
    if (end <= zeroed_end_) return;
    blocks_.Clear();
    blocks_.AddZeros(RoundUpToBlock(std::min(kZeroedBytes, file_bytes_ / 64)));
    zeroed_end_ = end + blocks_.view().size();
    // The zeros only save time, so a failure here does not fail the group.
    (void)WriteBlocks(end);
  }

  Status WriteBlocks(uint64_t position) REQUIRES(mutex_) {
    const std::string_view bytes = blocks_.view();
    return active_->WriteBlocks(position, {&bytes, 1});
  }

  /// Only a recovery reads the journal, so it is written past the page cache, which takes a
  /// fraction of the CPU time. Returns what the file then has of its last block.
  Result<std::string> WriteFrame(const GroupFrame& frame) REQUIRES(mutex_) {
    uint64_t position = active_size_ - last_block_.size();
    blocks_.Clear();
    blocks_.Add(last_block_);
    for (std::string_view part : frame.parts()) {
      while (!(part = blocks_.Add(part)).empty()) {
        ARROW_RETURN_NOT_OK(WriteBlocks(position));
        position += blocks_.view().size();
        blocks_.Clear();
      }
    }
    const size_t size = blocks_.view().size();
    std::string last_block(blocks_.view().substr(size - size % File::kBlockBytes));
    blocks_.AddZeros(RoundUpToBlock(size) - size);
    ARROW_RETURN_NOT_OK(WriteBlocks(position));
    return last_block;
  }

  /// A retry writes the same bytes to the same position, which is also what a failed sync needs.
  Status Write(const JournalGroup& group) {
    const MutexLock lock(mutex_);
    if (active_ == nullptr || active_size_ >= file_bytes_) {
      ARROW_ASSIGN_OR_RAISE(auto file, disk_.Open(PathOf(group.sequence), Disk::Mode::kReplace));
      if (files_.empty() || files_.back() != group.sequence) files_.push_back(group.sequence);
      ARROW_RETURN_NOT_OK(disk_.SyncDirectory(directory_));
      active_ = std::move(file);
      last_block_ = kJournalFormat.Header();
      active_size_ = last_block_.size();
      zeroed_end_ = 0;
    }
    const GroupFrame frame(group, active_size_);
    // Whoever sends large batches is after bandwidth, and does not notice a few milliseconds.
    if (group.placements.empty() && frame.size() < kBulkGroupBytes) NoteSmallWrite();
    ARROW_ASSIGN_OR_RAISE(std::string last_block, WriteFrame(frame));
    if (frame.size() < kSmallGroupBytes) ZeroAhead(RoundUpToBlock(active_size_ + frame.size()));
    ARROW_RETURN_NOT_OK(active_->Sync());
    active_size_ += frame.size();
    last_block_ = std::move(last_block);
    last_ = group.sequence;
    WriteMark();
    return Status::OK();
  }

  Disk& disk_;
  const std::string directory_;
  Executor& executor_;
  const uint64_t file_bytes_;
  const MissingGroups missing_;
  std::shared_ptr<File> mark_;

  Mutex mutex_;
  std::deque<uint64_t> files_ GUARDED_BY(mutex_);  ///< The first sequence of each file.
  uint64_t last_ GUARDED_BY(mutex_) = 0;           ///< The last durable sequence.
  /// Null until the first append: old files are never extended.
  std::shared_ptr<File> active_ GUARDED_BY(mutex_);
  uint64_t active_size_ GUARDED_BY(mutex_) = 0;
  uint64_t zeroed_end_ GUARDED_BY(mutex_) = 0;
  /// What the active file has of its last block, which the next group writes again.
  std::string last_block_ GUARDED_BY(mutex_);
  BlockBuffer blocks_ GUARDED_BY(mutex_){kMostBytesOfWrite};
};

}  // namespace

std::unique_ptr<Journal> MakeLocalJournal(Disk& disk, std::string directory, Executor& executor,
                                          uint64_t file_bytes, MissingGroups missing) {
  return std::make_unique<LocalJournal>(disk, std::move(directory), executor, file_bytes, missing);
}

}  // namespace tarn
