// A backup is made in passes. Each asks the server to pin what the backup is to hold, and copies
// what earlier passes and backups lack. A pass whose data has left the server meanwhile, as when a
// table was dropped, is followed by another, which has little left to copy.
#include "tarn/backup/take.h"

#include <algorithm>
#include <map>

#include "tarn/base/mutex.h"
#include "tarn/base/parallel.h"
#include "tarn/record/batch.h"

namespace tarn::backup {
namespace {

using Pieces = google::protobuf::RepeatedPtrField<pb::PbPiece>;

/// What has been stored of a bucket.
struct KnownBucket {
  pb::PbBackupBucket stored;
  bool is_of_this_run = false;  ///< Then its keys are known to fit the server's log.
};

class Taker {
 public:
  Taker(client::Session& server, Repository& repository, const pb::PbBackup& earlier,
        Progress& progress)
      : server_(server), repository_(repository), progress_(progress) {
    for (const pb::PbBackupBucket& bucket : earlier.buckets()) buckets_[KeyOf(bucket)] = {bucket};
    for (const pb::PbBackupFile& file : earlier.files()) files_[std::string(file.path())] = file;
  }

  /// kStale asks for another pass. With `extends`, a bucket may end later than the others, where
  /// its keys stand.
  Result<pb::PbBackup> RunPass(bool extends) {
    constexpr Millis kBeginTimeout = std::chrono::minutes(5);
    ARROW_ASSIGN_OR_RAISE(const auto begun, Ask(api::kBeginBackup, {}, kBeginTimeout));
    pb::PbBackup backup;
    ARROW_RETURN_NOT_OK(ParseMessage(begun.manifest(), backup));
    if (backup.version() != kVersion)
      return Error(Code::kUnsupportedVersion, "use the server's version of tarn to back it up");
    id_ = begun.id();
    extends_ = extends;
    // The workers then change only the entries, each its own.
    for (const pb::PbBackupBucket& bucket : backup.buckets()) buckets_[KeyOf(bucket)];
    for (const pb::PbBackupFile& file : backup.files()) files_[std::string(file.path())];
    progress_.parts_done = 0;
    progress_.parts = backup.buckets_size() + backup.files_size();

    Mutex mutex;  // Guards `outrun`.
    Status outrun;
    const Status copied = InParallel(&helpers_, kWorkers, progress_.parts, [&](size_t part) {
      const int bucket = static_cast<int>(part), file = bucket - backup.buckets_size();
      Status status = file < 0 ? CopyBucket(bucket, *backup.mutable_buckets(bucket))
                               : CopyFile(file, *backup.mutable_files(file));
      ++progress_.parts_done;
      if (CodeOf(status) != Code::kStale) return status;
      const MutexLock lock(mutex);
      outrun &= status;
      // The other parts are still worth copying, unless the server has gone.
      return is_cut_off_ ? status : Status::OK();
    });
    pb::ReadBackupRequest close;
    close.set_close(true);
    if (!is_cut_off_) (void)Read(close);  // The end of the connection closes it too.
    is_cut_off_ = false;
    ARROW_RETURN_NOT_OK(copied & outrun);
    return backup;
  }

 private:
  template <typename Request, typename Response>
  Result<Response> Ask(Api<Request, Response> api, const Request& request, Millis least_timeout) {
    auto response =
        server_.Call(api, request, {}, std::max(least_timeout, server_.request_timeout()));
    const Code code = CodeOf(response.status());
    if (code == Code::kNetwork || code == Code::kTimeout) is_cut_off_ = true;
    if (client::IsPassing(response.status()) || code == Code::kUnknownScanner)
      return MakeError(Code::kStale, response.status().message());
    return response;
  }

  Result<pb::ReadBackupResponse> Read(pb::ReadBackupRequest& request) {
    request.set_id(id_);
    ARROW_ASSIGN_OR_RAISE(auto response, Ask(api::kReadBackup, request, std::chrono::minutes(1)));
    progress_.bytes_read += std::ssize(response.data());
    return response;
  }

  bool HasAll(const Pieces& pieces) const {
    return std::ranges::all_of(pieces, std::bind_front(&Repository::Has, &repository_));
  }

  Status CopyFile(int index, pb::PbBackupFile& file) {
    pb::PbBackupFile& known = files_.at(std::string(file.path()));
    if (known.size() == file.size() && known.modified() == file.modified() &&
        HasAll(known.pieces())) {
      *file.mutable_pieces() = known.pieces();
      return Status::OK();
    }
    pb::ReadBackupRequest request;
    request.set_file(index);
    while (request.from() < file.size()) {
      ARROW_ASSIGN_OR_RAISE(const auto response, Read(request));
      if (response.data().empty())
        return Error(Code::kStale, "{} has become shorter", std::string(file.path()));
      ARROW_ASSIGN_OR_RAISE(*file.add_pieces(), repository_.Put(response.data()));
      request.set_from(request.from() + std::ssize(response.data()));
    }
    known = file;
    return Status::OK();
  }

  Status CopyBucket(int index, pb::PbBackupBucket& bucket) {
    KnownBucket& known = buckets_.at(KeyOf(bucket));
    if (known.stored.table_uuid() != bucket.table_uuid()) known = {};
    ARROW_RETURN_NOT_OK(ReuseLog(index, known.stored, bucket));
    const int64_t shared_until = bucket.log().empty() ? -1 : bucket.log().rbegin()->end();
    ARROW_RETURN_NOT_OK(CopyLog(index, bucket));
    Status status;
    if (CanReuseKeys(known, shared_until, bucket)) {
      *bucket.mutable_keys() = known.stored.keys();
    } else if (bucket.keyed() && bucket.end() > 0) {
      status = CopyKeys(index, bucket);
    }
    known = {bucket, true};
    return status;
  }

  /// Takes over the stored pieces that the log still has. A server that was set back has other
  /// batches at the same offsets, so the last of them is compared with the server's.
  Status ReuseLog(int index, const pb::PbBackupBucket& stored, pb::PbBackupBucket& bucket) {
    int64_t next = bucket.start();
    for (const pb::PbPiece& piece : stored.log()) {
      if (piece.end() <= bucket.start()) continue;
      if (piece.start() > next || piece.end() > bucket.end() || !repository_.Has(piece)) break;
      *bucket.add_log() = piece;
      next = piece.end();
    }
    if (bucket.log().empty()) return Status::OK();
    pb::ReadBackupRequest request;
    request.set_log(index);
    request.set_from(next - 1);
    request.set_until(next);
    request.set_one_batch(true);
    ARROW_ASSIGN_OR_RAISE(const auto response, Read(request));
    if (!response.data().starts_with(bucket.log().rbegin()->last_header())) bucket.clear_log();
    return Status::OK();
  }

  /// Adds the batches between the bucket's pieces and its end.
  Status CopyLog(int index, pb::PbBackupBucket& bucket) {
    int64_t piece_start = bucket.log().empty() ? bucket.start() : bucket.log().rbegin()->end();
    std::string bytes;
    pb::ReadBackupRequest request;
    request.set_log(index);
    request.set_until(bucket.end());
    for (request.set_from(piece_start); request.from() < bucket.end();) {
      ARROW_ASSIGN_OR_RAISE(const auto response, Read(request));
      // The server lets rows expire that are in a lake, or past their table's time to live.
      if (response.has_log_start()) {
        piece_start = std::min(response.log_start(), bucket.end());
        bucket.set_start(piece_start);
        bucket.clear_log();
        bytes.clear();
        request.set_from(piece_start);
        continue;
      }
      ARROW_ASSIGN_OR_RAISE(const auto batches, SplitBatches(response.data()));
      if (batches.empty() || batches.back().next_offset() <= request.from())
        return Error(Code::kStale, "the log of {} ends early", KeyOf(bucket).ToString());
      if (!std::ranges::all_of(batches, [](BatchView b) { return b.crc() == b.ComputeCrc(); }))
        return Error(Code::kStale, "a batch of {} arrived damaged", KeyOf(bucket).ToString());
      bytes += response.data();
      request.set_from(batches.back().next_offset());
      if (bytes.size() < kPieceBytes / 2 && request.from() < bucket.end()) continue;
      ARROW_ASSIGN_OR_RAISE(pb::PbPiece piece, repository_.Put(std::exchange(bytes, {})));
      piece.set_start(std::exchange(piece_start, request.from()));
      piece.set_end(request.from());
      piece.set_last_header(batches.back().bytes().substr(0, BatchView::kHeaderSize));
      *bucket.add_log() = std::move(piece);
    }
    return Status::OK();
  }

  /// An older copy of the keys will do if the changelog leads from it to the bucket's end. The
  /// stored log is known to be the server's up to `shared_until`.
  bool CanReuseKeys(const KnownBucket& known, int64_t shared_until,
                    const pb::PbBackupBucket& bucket) const {
    constexpr int64_t kFewChanges = 10'000;
    const pb::PbKeyCheckpoint& checkpoint = known.stored.keys();
    if (!known.stored.has_keys() || checkpoint.offset() > bucket.end() ||
        checkpoint.offset() < std::max(bucket.start(), bucket.repaired_offset()) ||
        !HasAll(checkpoint.pieces()))
      return false;
    if (known.is_of_this_run || bucket.start() == bucket.end()) return true;
    // A restored server replays those changes before it starts.
    return checkpoint.offset() <= shared_until &&
           bucket.end() - checkpoint.offset() <= std::max(checkpoint.rows(), kFewChanges);
  }

  Status CopyKeys(int index, pb::PbBackupBucket& bucket) {
    pb::PbKeyCheckpoint checkpoint;
    pb::ReadBackupRequest request;
    request.set_keys(index);
    pb::ReadBackupResponse page;
    for (; !page.at_end(); request.set_from(request.from() + 1)) {
      ARROW_ASSIGN_OR_RAISE(page, Read(request));
      if (!page.data().empty())
        ARROW_RETURN_NOT_OK(repository_.Put(page.data()).Value(checkpoint.add_pieces()));
    }
    checkpoint.set_offset(page.offset());
    checkpoint.set_rows(page.rows());
    *bucket.mutable_keys() = std::move(checkpoint);
    if (page.offset() >= bucket.start() && page.offset() <= bucket.end()) return Status::OK();
    if (page.offset() < bucket.start() || !extends_ || page.has_newer_schema())
      return Error(Code::kStale, "the keys of {} keep changing", KeyOf(bucket).ToString());
    bucket.set_end(page.offset());
    return CopyLog(index, bucket);
  }

  client::Session& server_;
  Repository& repository_;
  Progress& progress_;
  std::map<BucketKey, KnownBucket> buckets_;
  std::map<std::string, pb::PbBackupFile> files_;
  std::string id_;
  bool extends_ = false;
  std::atomic<bool> is_cut_off_ = false;
  ThreadPool helpers_{"backup", kWorkers};
};

}  // namespace

Result<pb::PbBackup> Take(client::Session& server, Repository& repository,
                          const pb::PbBackup& earlier, Progress& progress) {
  // Keys that were read in one pass are older than the next pass's end, so two or three passes give
  // all buckets one point in time, unless a changelog expires faster than that.
  constexpr int kExactPasses = 3;
  constexpr int kMostPasses = 40;
  ARROW_RETURN_NOT_OK(repository.ListObjects());
  Taker taker(server, repository, earlier, progress);
  for (int pass = 1;; ++pass) {
    auto backup = taker.RunPass(pass > kExactPasses);
    if (CodeOf(backup.status()) != Code::kStale) return backup;
    if (pass == kMostPasses) {
      return Recode(backup.status(), Code::kTimeout,
                    fmt::format("no backup was made in {} tries", kMostPasses));
    }
    if (pass > kExactPasses) std::this_thread::sleep_for(std::chrono::seconds(1));
  }
}

}  // namespace tarn::backup
