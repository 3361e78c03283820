#include "tarn/kv/key_bucket.h"

#include <algorithm>

#include "tarn/base/logging.h"
#include "tarn/base/memory_cap.h"
#include "tarn/kv/key_restore.h"
#include "tarn/record/arrow_layout.h"

namespace tarn {
namespace {

// docs/formats/keys.md describes these.
constexpr char kStateTag = 's';
constexpr char kRowTag = 'r';
constexpr uint8_t kStateVersion = 1;

std::string PrefixOf(const BucketKey& bucket, char tag) { return KeyBucket::RootOf(bucket) + tag; }

/// Leaves `offset` and `rows` as they are if the bucket has never been written.
Status ReadBucketState(const RocksDatabase& database, const std::string& key,
                       const RocksDatabase::Snapshot& snapshot, Offset& offset, int64_t& rows) {
  ARROW_ASSIGN_OR_RAISE(const auto state, database.Get(key, snapshot));
  if (!state) return Status::OK();
  ByteReader reader(*state);
  const auto version = reader.Get<uint8_t>();
  offset = Offset(reader.Get<int64_t>());
  rows = reader.Get<int64_t>();
  if (reader.ok() && version == kStateVersion) return Status::OK();
  return Error(Code::kUnsupportedVersion,
               "they are in format {}, and this Tarn reads {}; upgrade Tarn", version,
               kStateVersion);
}

std::string BucketStateOf(Offset offset, int64_t rows) {
  std::string state(1, kStateVersion);
  Put(state, offset);
  Put(state, rows);
  return state;
}

}  // namespace

Status StoreKeys(RocksDatabase& database, const BucketKey& bucket, KeyCursor rows) {
  constexpr size_t kWriteBytes = 1 << 20;
  const std::string prefix = PrefixOf(bucket, kRowTag);
  RocksDatabase::Batch batch;
  while (!rows.AtEnd()) {
    ARROW_RETURN_NOT_OK(rows.Next([&](std::string_view key, std::string_view value) {
      batch.Put(prefix, key, value);
      return batch.bytes() < kWriteBytes;
    }));
    ARROW_RETURN_NOT_OK(database.Write(batch));
  }
  batch.Put(PrefixOf(bucket, kStateTag), "", BucketStateOf(rows.offset(), rows.rows()));
  return database.Write(batch);
}

KeyCursor KeyCursor::Over(Pages pages, Offset offset, int64_t rows) {
  KeyCursor cursor;
  cursor.pages_ = std::move(pages);
  cursor.offset_ = offset;
  cursor.rows_ = rows;
  return cursor;
}

Status KeyCursor::NextOfPages(const RocksDatabase::Visit& visit) {
  for (bool wants_more = true; !at_end_; ++in_page_) {
    if (in_page_ == page_.size()) {
      ARROW_ASSIGN_OR_RAISE(page_, pages_());
      in_page_ = 0;
      at_end_ = page_.empty();
    }
    if (at_end_ || !wants_more) break;
    wants_more = visit(page_[in_page_].first, page_[in_page_].second);
  }
  return Status::OK();
}

Status KeyCursor::Next(const RocksDatabase::Visit& visit) {
  if (pages_) return NextOfPages(visit);
  bool wants_more = true;
  at_end_ = true;
  return database_->Scan(
      prefix_, std::string(next_key_),
      [&](std::string_view key, std::string_view value) {
        if (!wants_more) {
          next_key_ = key;
          return at_end_ = false;
        }
        wants_more = visit(key, value);
        return true;
      },
      moment_);
}

std::string KeyBucket::RootOf(const BucketKey& bucket) {
  return OrderedId(bucket.owner()) + OrderedId(bucket.id.bucket).substr(4);
}

Result<Offset> KeyBucket::StoredOffset(const RocksDatabase& database, const BucketKey& bucket) {
  Offset offset;
  int64_t rows = 0;
  ARROW_RETURN_NOT_OK(ReadBucketState(database, PrefixOf(bucket, kStateTag), {}, offset, rows));
  return offset;
}

KeyBucket::KeyBucket(Context context, std::shared_ptr<BucketLog> log, Offset first_offset,
                     KeyTablePtr table)
    : context_(std::move(context)),
      log_(std::move(log)),
      first_offset_(first_offset),
      state_key_(PrefixOf(log_->key(), kStateTag)),
      prefix_(PrefixOf(log_->key(), kRowTag)),
      loaded_(context_.peers == nullptr),
      table_(std::move(table)) {
  if (!loaded_) return;
  const MutexLock lock(mutex_);
  const Status recovered = Recover(0);
  if (recovered.ok()) return;
  // Clients would retry the codes of storage errors without end.
  recovery_error_ = Recode(recovered, Code::kInvalidTable,
                           fmt::format("the keys of {} of {} cannot be recovered",
                                       log_->key().id.ToString(), table_->info().path.ToString()));
  LogWarning("{}", recovery_error_.message());
}

Status KeyBucket::Recover(uint64_t unloads) {
  constexpr size_t kReadBytes = 1 << 20;
  const Offset floor = log_->floor_offset();
  Offset offset = floor > 0 ? Offset() : first_offset_;
  ARROW_RETURN_NOT_OK(ReadBucketState(context_.database, state_key_, {}, offset, rows_));
  applied_ = flushed_ = offset;
  if (offset < floor) return Status::OK();  // The bucket's keys must first be loaded from its lake.
  const Offset end = log_->held_offset();
  if (offset < log_->local_start_offset() || offset > end) {
    return Error(Code::kCorrupt,
                 "they stand at offset {}, but the changelog holds {} to {}; restore the data "
                 "directory as a whole, or copy the table's rows from its lake",
                 offset, log_->local_start_offset(), end);
  }
  // A repair ends with the keys stored past its holes, so these keys have been lost since.
  if (offset < log_->repaired_offset() && !context_.log.repairs()) {
    return Error(Code::kCorrupt,
                 "they stand at offset {}, and a repair may have given up changes before offset "
                 "{}; `tarn repair` rebuilds the keys without those",
                 offset, log_->repaired_offset());
  }
  while (applied_ < end) {
    ARROW_RETURN_NOT_OK(CheckWanted(unloads));
    ARROW_ASSIGN_OR_RAISE(const std::string bytes, log_->Read(applied_, kReadBytes));
    ARROW_ASSIGN_OR_RAISE(const auto batches, SplitBatches(bytes));
    for (const BatchView batch : batches) {
      Pending replayed{batch.next_offset()};
      ARROW_RETURN_NOT_OK(ReplayChanges(*table_, batch, replayed.changes));
      // A repair that takes changes from the keys ends the log with an empty batch.
      if (batch.count() == 0 && batch.next_offset() == log_->repaired_offset())
        ARROW_RETURN_NOT_OK(Recount(replayed.changes));
      ARROW_RETURN_NOT_OK(Apply(replayed));
    }
  }
  ARROW_RETURN_NOT_OK(WriteApplied());
  if (end > offset)
    LogInfo("replayed offsets {} to {} of {} of {}", offset, end - 1, log_->key().id.ToString(),
            table_->info().path.ToString());
  return Status::OK();
}

Status KeyBucket::Recount(KeyChanges& changes) {
  ARROW_RETURN_NOT_OK(WriteApplied());
  changes.added_rows = -rows_;
  return context_.database.Scan(prefix_, "", [&](std::string_view, std::string_view) {
    ++changes.added_rows;
    return true;
  });
}

Result<std::vector<std::optional<std::string>>> KeyBucket::GetWithPending(
    std::span<const std::string_view> keys) {
  size_t capacity = KeyRowsCap().bytes();
  ARROW_ASSIGN_OR_RAISE(auto values, hot_rows_.GetAll(keys, capacity));
  for (size_t i = 0; i < keys.size() && !pending_.empty(); ++i) {
    for (const Pending& pending : pending_) {
      if (const auto found = pending.changes.values.find(keys[i]);
          found != pending.changes.values.end())
        values[i] = found->second;
    }
  }
  return values;
}

Status KeyBucket::ApplyDurable() {
  ARROW_RETURN_NOT_OK(recovery_error_);
  if (closed_)
    return Error(Code::kUnknownTableOrBucket, "{} has been dropped", log_->key().ToString());
  ARROW_RETURN_NOT_OK(CheckLoaded());
  for (; !pending_.empty() && pending_.front().end_offset <= log_->held_offset();
       pending_.pop_front()) {
    ARROW_RETURN_NOT_OK(Apply(pending_.front()));
  }
  // A gap in the log changes no key.
  if (const Offset resume = log_->resume_offset();
      pending_.empty() && applied_ < resume && resume <= log_->held_offset())
    return Recode(StandAt(resume, 0), Code::kKvStorage, "the key store takes no writes");
  return Status::OK();
}

Status KeyBucket::Apply(Pending& pending) {
  // If RocksDB takes no writes, changes must not pile up here.
  if (is_write_failing_) ARROW_RETURN_NOT_OK(WriteApplied());
  hot_rows_.Change(std::move(pending.changes.values));
  rows_ += pending.changes.added_rows;
  has_unwritten_ = true;
  applied_ = pending.end_offset;
  if (hot_rows_.IsFull()) (void)WriteApplied();  // The next change reports a failure.
  return Status::OK();
}

Status KeyBucket::StandAt(Offset offset, int64_t added_rows) {
  RocksDatabase::Batch batch;
  batch.Put(state_key_, "", BucketStateOf(offset, rows_ + added_rows));
  ARROW_RETURN_NOT_OK(hot_rows_.Write(batch));
  rows_ += added_rows;
  applied_ = offset;
  has_unwritten_ = false;
  return Status::OK();
}

Status KeyBucket::WriteApplied() {
  const Status written = has_unwritten_ ? StandAt(applied_, 0) : Status::OK();
  is_write_failing_ = !written.ok();
  return Recode(written, Code::kKvStorage, "the key store takes no writes");
}

Status KeyBucket::CatchUpDatabase() {
  ARROW_RETURN_NOT_OK(CatchUp());
  if (!has_unwritten_) return Status::OK();
  const MutexLock lock(mutex_);
  return WriteApplied();
}

Status KeyBucket::CatchUp() {
  ARROW_RETURN_NOT_OK(CheckLoaded());
  if (recovery_error_.ok() && !closed_ && applied_ >= log_->held_offset()) return Status::OK();
  const MutexLock lock(mutex_);
  return ApplyDurable();
}

Status KeyBucket::CheckLoaded() const {
  if (AwaitsLake()) {
    return Error(Code::kRecovering, "the keys of {} are being loaded from its lake; try again",
                 log_->key().ToString());
  }
  if (loaded_) return Status::OK();
  ARROW_RETURN_NOT_OK(log_->CheckServed());
  return Error(Code::kRecovering, "the keys of {} are being restored; try again",
               log_->key().ToString());
}

// A drop or a move may have taken the keys from under the read, or the lease may have run out.
Status KeyBucket::CheckRead(uint64_t unloads) {
  if (closed_) ARROW_RETURN_NOT_OK(CatchUp());
  ARROW_RETURN_NOT_OK(log_->CheckServed());
  return unloads == unloads_ ? Status::OK()
                             : Error(Code::kNotLeader, "{} has moved", log_->key().ToString());
}

Result<std::vector<std::optional<std::string>>> KeyBucket::Get(
    std::span<const std::string_view> keys, size_t& capacity) {
  const uint64_t unloads = unloads_;
  ARROW_RETURN_NOT_OK(CatchUp());
  auto values = hot_rows_.GetAll(keys, capacity);
  ARROW_RETURN_NOT_OK(CheckRead(unloads));
  return values;
}

Result<std::vector<std::string>> KeyBucket::GetByPrefix(std::string_view prefix, int64_t max_rows,
                                                        size_t max_bytes) {
  const uint64_t unloads = unloads_;
  ARROW_RETURN_NOT_OK(CatchUpDatabase());
  std::vector<std::string> values;
  size_t bytes = 0;
  ARROW_RETURN_NOT_OK(context_.database.Scan(
      prefix_ + std::string(prefix), "", [&](std::string_view, std::string_view value) {
        if (std::ssize(values) < max_rows) bytes += values.emplace_back(value).size();
        return std::ssize(values) < max_rows && bytes <= max_bytes;
      }));
  ARROW_RETURN_NOT_OK(CheckRead(unloads));
  if (bytes <= max_bytes) return values;
  return Error(Code::kTooLarge,
               "the rows take the answer past {}; ask for fewer, or scan the table",
               KeyRowsCap().ToString());
}

Result<std::vector<std::string>> KeyBucket::Find(std::span<const std::string> keys,
                                                 bool are_prefixes, size_t max_bytes) {
  const auto is_elsewhere = [&](const Status& status) {
    return context_.peers != nullptr && IsUnavailable(status);
  };
  std::vector<std::string> values;
  if (!are_prefixes) {
    const std::vector<std::string_view> views(keys.begin(), keys.end());
    auto found = Get(views, max_bytes);
    if (is_elsewhere(found.status())) found = context_.peers->Get(log_->key(), views, max_bytes);
    ARROW_RETURN_NOT_OK(found);
    for (std::optional<std::string>& value : *found) {
      if (value) values.push_back(*std::move(value));
    }
    return values;
  }
  for (const std::string& prefix : keys) {
    auto found = GetByPrefix(prefix, INT64_MAX, max_bytes);
    if (is_elsewhere(found.status()))
      found = context_.peers->GetByPrefix(log_->key(), prefix, max_bytes);
    ARROW_RETURN_NOT_OK(found);
    for (std::string& value : *found)
      max_bytes -= std::min(max_bytes, values.emplace_back(std::move(value)).size());
  }
  return values;
}

Result<KeyCursor> KeyBucket::OpenCursor() {
  auto cursor = OpenOwnCursor();
  if (!IsUnavailable(cursor.status()) || context_.peers == nullptr) return cursor;
  return context_.peers->OpenCursor(log_->key());
}

Result<KeyCursor> KeyBucket::OpenOwnCursor() {
  ARROW_RETURN_NOT_OK(log_->CheckServed() & CheckLoaded());
  const MutexLock lock(mutex_);
  ARROW_RETURN_NOT_OK(ApplyDurable());
  ARROW_RETURN_NOT_OK(WriteApplied());
  KeyCursor cursor;
  cursor.database_ = &context_.database;
  cursor.moment_ = context_.database.Now();
  cursor.prefix_ = prefix_;
  cursor.offset_ = applied_;
  cursor.rows_ = rows_;
  return cursor;
}

Result<Offset> KeyBucket::PrepareFlush() {
  (void)CatchUp();  // Readers and writers report a failure.
  if (const Offset applied = applied_; !has_unwritten_) return applied;
  const MutexLock lock(mutex_);
  ARROW_RETURN_NOT_OK(WriteApplied());
  return applied_.load();
}

void KeyBucket::Close() {
  closed_ = true;
  const MutexLock lock(mutex_);
  has_unwritten_ = false;
  hot_rows_.Forget();
}

Status KeyBucket::CheckWanted(uint64_t unloads) const {
  if (!closed_ && unloads == unloads_) return Status::OK();
  return Error(Code::kCancelled, "{} has left this node", log_->key().ToString());
}

Status KeyBucket::Clear() {
  pending_.clear();
  flushed_ = Offset();
  rows_ = 0;
  has_unwritten_ = false;
  // Range deletions slow RocksDB's reads down, and most buckets have never been here.
  if (applied_.exchange(Offset()) == 0) return Status::OK();
  RocksDatabase::Batch batch;
  batch.DeleteAll(prefix_);
  batch.Delete(state_key_, "");
  Status cleared = context_.database.Write(batch);
  hot_rows_.Forget();
  if (!cleared.ok()) applied_ = Offset(-1);
  return cleared;
}

Status KeyBucket::Load(std::optional<KeyCursor> checkpoint, KeyTablePtr table, uint64_t unloads) {
  constexpr size_t kWriteBytes = 1 << 20;
  const MutexLock lock(mutex_);
  ARROW_RETURN_NOT_OK(CheckWanted(unloads));
  if (loaded_) return Status::OK();
  ARROW_RETURN_NOT_OK(Clear());
  table_ = std::move(table);
  if (checkpoint) {
    applied_ = Offset(-1);
    RocksDatabase::Batch batch;
    while (!checkpoint->AtEnd()) {
      ARROW_RETURN_NOT_OK(CheckWanted(unloads));
      ARROW_RETURN_NOT_OK(checkpoint->Next([&](std::string_view key, std::string_view value) {
        batch.Put(prefix_, key, value);
        return batch.bytes() < kWriteBytes;
      }));
      ARROW_RETURN_NOT_OK(context_.database.Write(batch));
    }
    ARROW_RETURN_NOT_OK(StandAt(checkpoint->offset(), checkpoint->rows()));
  }
  ARROW_RETURN_NOT_OK(Recover(unloads));
  loaded_ = true;
  if (AwaitsLake()) context_.wants_lake(log_->key().table);
  return Status::OK();
}

void KeyBucket::Unload() {
  ++unloads_;  // This cancels a running Load.
  const MutexLock lock(mutex_);
  loaded_ = false;
  ++unloads_;                   // This makes a read that has begun fail in CheckRead.
  if (!closed_) (void)Clear();  // The next Load tries again.
}

void KeyBucket::MarkSaved(Offset offset, uint64_t unloads) {
  if (unloads != unloads_) return;
  const MutexLock lock(mutex_);
  if (unloads == unloads_) flushed_ = offset;
}

}  // namespace tarn
