#include "tarn/rocks/database.h"

#include <rocksdb/advanced_cache.h>
#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/env.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/listener.h>
#include <rocksdb/table.h>
#include <rocksdb/write_buffer_manager.h>

#include <algorithm>
#include <utility>

#include "tarn/base/bytes.h"
#include "tarn/base/key_order.h"
#include "tarn/base/logging.h"
#include "tarn/base/memory_budget.h"
#include "tarn/base/memory_cap.h"
#include "tarn/rocks/disk_file_system.h"

namespace tarn {
namespace {

Status FromRocks(const rocksdb::Status& status) {
  if (status.ok()) return Status::OK();
  const bool is_damage = status.IsCorruption() || status.IsPathNotFound();
  return Error(is_damage ? Code::kCorrupt : Code::kStorage, "RocksDB: {}", status.ToString());
}

/// Sends errors to our log, so that RocksDB keeps no growing file of its own.
class ErrorLogger final : public rocksdb::Logger {
 public:
  ErrorLogger() : Logger(rocksdb::ERROR_LEVEL) {}

  using Logger::Logv;
  void LogHeader(const char*, va_list) override {}
  void Logv(const char* format, va_list arguments) override {
    char line[1024];
    if (std::vsnprintf(line, sizeof line, format, arguments) > 0) LogWarning("RocksDB: {}", line);
  }
};

/// RocksDB would refuse all writes once a compaction has met damage in any one key's block.
class DamageListener final : public rocksdb::EventListener {
 public:
  explicit DamageListener(std::atomic<bool>& met_damage) : met_damage_(met_damage) {}

  void OnBackgroundError(rocksdb::BackgroundErrorReason reason, rocksdb::Status* error) override {
    if (reason != rocksdb::BackgroundErrorReason::kCompaction || !error->IsCorruption()) return;
    met_damage_ = true;
    *error = rocksdb::Status::OK();
  }

 private:
  std::atomic<bool>& met_damage_;
};

/// The first key after all that have this prefix, or "" if there is none.
std::string EndOfPrefix(std::string_view prefix) {
  std::string end(prefix.substr(0, prefix.find_last_not_of('\xff') + 1));
  if (!end.empty()) ++end.back();
  return end;
}

void TuneFor(RocksDatabase::Kind kind, rocksdb::Options& options,
             rocksdb::BlockBasedTableOptions& tables) {
  if (kind == RocksDatabase::Kind::kDurable || kind == RocksDatabase::Kind::kReadOnly) {
    // It holds each change of a few small values, and a start reads as much of the log.
    options.write_buffer_size = 1 << 20;
    return;
  }
  // Write and Flush resume after an error. RocksDB's own retries would shut them out, and each
  // flush that was asked for meanwhile would put those retries off again.
  options.max_bgerror_resume_count = 0;
  options.write_buffer_size = 32 << 20;
  options.compression = rocksdb::kLZ4Compression;
  if (kind == RocksDatabase::Kind::kOldFormat) {
    options.disable_auto_compactions = true;
    options.write_dbid_to_manifest = false;
    options.write_identity_file = true;
    tables.format_version = 4;
    tables.checksum = rocksdb::kCRC32c;
    return;
  }
  options.max_open_files = 192;
  options.write_buffer_size = 64 << 20;
  options.max_write_buffer_number = 3;
  options.enable_write_thread_adaptive_yield = false;
  // Compression would double the cost of a compaction, and slow lookups. So flushed files and two
  // levels are left as they are, which is all of a store of up to 2.5 GB.
  options.compression_per_level = {rocksdb::kNoCompression, rocksdb::kNoCompression,
                                   rocksdb::kNoCompression, rocksdb::kLZ4Compression};
  tables.block_size = 2 << 10;
  tables.block_restart_interval = 8;
  tables.data_block_hash_table_util_ratio = 0.5;
  tables.pin_l0_filter_and_index_blocks_in_cache = true;
  tables.data_block_index_type = rocksdb::BlockBasedTableOptions::kDataBlockBinaryAndHash;
  options.memtable_prefix_bloom_size_ratio = 0.05;
  options.memtable_whole_key_filtering = true;
  // In partitions, so that a large file's index and filter need not fit the cache at once.
  tables.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  tables.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  tables.partition_filters = true;
  tables.metadata_block_size = 32 << 10;
}

/// The same cache, whose use shows in the metrics. Memtables are charged to it too.
std::shared_ptr<rocksdb::Cache> Gauged(const std::shared_ptr<rocksdb::Cache>& cache) {
  const auto gauge = std::make_shared<MemoryGauge>(
      MemoryUse::kKeys, [cache] { return static_cast<int64_t>(cache->GetUsage()); });
  return {gauge, cache.get()};
}

}  // namespace

RocksContext::RocksContext(Disk& disk, size_t memory_bytes)
    : disk_(disk),
      env_(rocksdb::NewCompositeEnv(MakeDiskFileSystem(disk))),
      cache_(Gauged(rocksdb::HyperClockCacheOptions(memory_bytes, 0).MakeSharedCache())),
      write_buffers_(std::make_shared<rocksdb::WriteBufferManager>(memory_bytes / 2, cache_)) {}

RocksContext::~RocksContext() = default;

RocksDatabase::RocksDatabase() = default;

RocksDatabase::~RocksDatabase() {
  if (!purge_.valid()) return;
  db_->DisableManualCompaction();
  purge_.wait();
}

Result<std::unique_ptr<RocksDatabase>> RocksDatabase::Open(RocksContext& context,
                                                           const std::string& path, Kind kind) {
  rocksdb::BlockBasedTableOptions tables;
  tables.block_cache = context.cache_;
  tables.cache_index_and_filter_blocks = true;

  rocksdb::Options options;
  options.env = context.env_.get();
  options.write_buffer_manager = context.write_buffers_;

  options.info_log = std::make_shared<ErrorLogger>();
  options.create_if_missing = kind != Kind::kReadOnly;
  options.max_open_files = 64;
  options.max_file_opening_threads = 1;
  options.stats_dump_period_sec = 0;
  // Otherwise the blocks of deleted files would slowly fill the cache.
  options.uncache_aggressiveness = 300;
  options.db_host_id = "";
  // The default mode would drop every write after a damaged record, without a word.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  // A power cut can tear an append to the manifest, and RocksDB takes that for damage. So each
  // flush or compaction writes a new manifest, which counts only once it is synced.
  if (kind != Kind::kOldFormat) {
    options.max_manifest_file_size = 1;
    options.max_manifest_space_amp_pct = 0;
  }
  TuneFor(kind, options, tables);
  // Memtables that wait for their flush are outside the manager's control, so three must fit.
  options.write_buffer_size =
      std::min(options.write_buffer_size, context.write_buffers_->buffer_size() / 3);
  // Each compaction of flushed files rewrites the level below, so small ones must gather longer.
  if (kind == Kind::kReplayable && options.write_buffer_size < 16 << 20) {
    options.min_write_buffer_number_to_merge = 2;
    options.level0_file_num_compaction_trigger = 6;
  }
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(tables));

  if (kind != Kind::kReadOnly) ARROW_RETURN_NOT_OK(MakeDirectories(context.disk_, path));
  std::unique_ptr<RocksDatabase> database(new RocksDatabase());
  database->kind_ = kind;
  if (kind == Kind::kReplayable)
    options.listeners.push_back(std::make_shared<DamageListener>(database->met_damage_));
  rocksdb::Status opened = kind == Kind::kReadOnly
                               ? rocksdb::DB::OpenForReadOnly(options, path, &database->db_)
                               : rocksdb::DB::Open(options, path, &database->db_);
  if (kind == Kind::kReplayable && CodeOf(FromRocks(opened)) == Code::kCorrupt) {
    // A table file that cannot be opened then fails only the reads that need it.
    LogWarning("{}: {}", path, FromRocks(opened).message());
    options.paranoid_checks = false;
    opened = rocksdb::DB::Open(options, path, &database->db_);
  }
  ARROW_RETURN_NOT_OK(WithContext(FromRocks(opened), path));
  return database;
}

RocksDatabase::Snapshot RocksDatabase::Now() const {
  return {db_->GetSnapshot(),
          [this](const rocksdb::Snapshot* snapshot) { db_->ReleaseSnapshot(snapshot); }};
}

Result<std::optional<std::string>> RocksDatabase::Get(std::string_view key,
                                                      const Snapshot& rocks_snapshot) const {
  rocksdb::ReadOptions options;
  options.snapshot = rocks_snapshot.get();
  std::string value;
  const rocksdb::Status status = db_->Get(options, key, &value);
  if (status.IsNotFound()) return std::nullopt;
  ARROW_RETURN_NOT_OK(FromRocks(status));
  return value;
}

Result<std::vector<std::optional<std::string>>> RocksDatabase::GetAll(
    std::string_view prefix, std::span<const std::string_view> keys, size_t& capacity) const {
  // A value pins its block in the cache until it is copied.
  constexpr size_t kKeysAtOnce = 256;
  // A prime, so that buckets that are read in rotation all get their share.
  constexpr uint32_t kReadsPerFill = 17;
  std::vector<std::optional<std::string>> found(keys.size());
  const std::vector<uint32_t> order = SortedPositions(keys);
  std::string whole;
  for (size_t start = 0; start < keys.size(); start += kKeysAtOnce) {
    const size_t count = std::min(kKeysAtOnce, keys.size() - start);
    whole.clear();
    for (size_t i = 0; i < count; ++i) whole.append(prefix).append(keys[order[start + i]]);
    std::vector<rocksdb::Slice> slices(count);
    for (size_t i = 0, at = 0; i < count; at += slices[i++].size())
      slices[i] = {&whole[at], prefix.size() + keys[order[start + i]].size()};
    // Caching a block costs more than reading it again from the page cache. So few reads do that,
    // and the blocks that are read often still get in.
    rocksdb::ReadOptions options;
    options.fill_cache = reads_++ % kReadsPerFill == 0;
    options.value_size_soft_limit = capacity;  // Past it, the other keys are aborted unread.
    std::vector<rocksdb::PinnableSlice> values(count);
    std::vector<rocksdb::Status> statuses(count);
    db_->MultiGet(options, db_->DefaultColumnFamily(), count, slices.data(), values.data(),
                  statuses.data(), true);
    for (size_t i = 0; i < count; ++i) {
      if (statuses[i].IsNotFound()) continue;
      if (statuses[i].IsAborted() || values[i].size() > capacity) return TooManyValues();
      ARROW_RETURN_NOT_OK(FromRocks(statuses[i]));
      capacity -= values[i].size();
      found[order[start + i]] =
          values[i].IsPinned() ? values[i].ToString() : std::move(*values[i].GetSelf());
    }
  }
  return found;
}

Status RocksDatabase::TooManyValues() {
  return Error(Code::kTooLarge, "the keys' rows take over {} together; send fewer keys at once",
               KeyRowsCap().ToString());
}

Status RocksDatabase::Scan(std::string_view prefix, std::string_view from, const Visit& visit,
                           const Snapshot& rocks_snapshot) const {
  const std::string end = EndOfPrefix(prefix);
  const rocksdb::Slice bound(end);
  rocksdb::ReadOptions options;
  options.snapshot = rocks_snapshot.get();
  options.fill_cache = rocks_snapshot == nullptr;
  if (!end.empty()) options.iterate_upper_bound = &bound;
  const std::unique_ptr<rocksdb::Iterator> cursor(db_->NewIterator(options));
  cursor->Seek(std::string(prefix).append(from));
  while (cursor->Valid() &&
         visit(cursor->key().ToStringView().substr(prefix.size()), cursor->value().ToStringView()))
    cursor->Next();
  return FromRocks(cursor->status());
}

RocksDatabase::Batch::Batch() : batch_(std::make_unique<rocksdb::WriteBatch>()) {}
RocksDatabase::Batch::~Batch() = default;
size_t RocksDatabase::Batch::bytes() const { return batch_->GetDataSize(); }

void RocksDatabase::Batch::Put(std::string_view prefix, std::string_view key,
                               std::string_view value) {
  const rocksdb::Slice parts[] = {prefix, key, value};
  error_ &=
      FromRocks(batch_->Put(rocksdb::SliceParts(parts, 2), rocksdb::SliceParts(parts + 2, 1)));
}

void RocksDatabase::Batch::Delete(std::string_view prefix, std::string_view key) {
  const rocksdb::Slice parts[] = {prefix, key};
  error_ &= FromRocks(batch_->Delete(rocksdb::SliceParts(parts, 2)));
}

void RocksDatabase::Batch::DeleteAll(std::string_view prefix) {
  error_ &= FromRocks(batch_->DeleteRange(prefix, EndOfPrefix(prefix)));
}

Status RocksDatabase::Write(Batch& batch) {
  ARROW_RETURN_NOT_OK(batch.error_);
  if (met_damage_ && met_damage_.exchange(false)) {
    // Writes would stall behind a compaction that can never end.
    LogWarning("{} is damaged, and is no longer compacted; run `tarn repair`", db_->GetName());
    if (!db_->SetOptions({{"disable_auto_compactions", "true"}}).ok()) met_damage_ = true;
  }
  rocksdb::WriteOptions options;
  options.sync = kind_ == Kind::kDurable;
  options.disableWAL = !options.sync;
  options.memtable_insert_hint_per_batch = true;
  rocksdb::Status status = db_->Write(options, batch.batch_.get());
  // After a failed flush, RocksDB takes no writes until it is told to try again.
  if (!status.ok() && !options.sync && db_->Resume().ok())
    status = db_->Write(options, batch.batch_.get());
  batch.batch_->Clear();
  return FromRocks(status);
}

std::shared_ptr<void> RocksDatabase::TakeWriteTurn() {
  const bool is_first = write_turns_++ == 0;
  std::shared_ptr<void> turn(this, [this](void*) { --write_turns_; });
  const auto is_set = [this](const std::string& property) {
    uint64_t value = 0;
    return db_->GetIntProperty(property, &value) && value != 0;
  };
  using Properties = rocksdb::DB::Properties;
  if (!is_first &&
      (is_set(Properties::kIsWriteStopped) || is_set(Properties::kActualDelayedWriteRate)))
    return nullptr;
  return turn;
}

Status RocksDatabase::Flush() {
  const rocksdb::Status status = db_->Flush({});
  return FromRocks(!status.ok() && db_->Resume().ok() ? db_->Flush({}) : status);
}

Status RocksDatabase::Verify() const {
  ARROW_RETURN_NOT_OK(FromRocks(db_->VerifyChecksum()));
  // That passes over the filters, whose damage can keep a whole file from being opened.
  return Scan("", "", [](std::string_view, std::string_view) { return true; });
}

Status RocksDatabase::PurgeDeleted(Millis age) {
  const auto now = std::chrono::steady_clock::now();
  if (purged_at_ && (std::chrono::duration_cast<Millis>(now - *purged_at_) < age ||
                     purge_.wait_for(Millis(0)) != std::future_status::ready))
    return Status::OK();
  ARROW_RETURN_NOT_OK(Flush());
  // RocksDB dates its files by the system's clock.
  const int64_t cut_off = (SystemClock().NowMs() - age.count()) / 1000;
  rocksdb::TablePropertiesCollection properties;
  ARROW_RETURN_NOT_OK(FromRocks(db_->GetPropertiesOfAllTables(&properties)));
  if (std::ranges::none_of(properties, [&](const auto& file) {
        return file.second->num_deletions > 0 &&
               static_cast<int64_t>(file.second->creation_time) <= cut_off;
      }))
    return Status::OK();
  purged_at_ = now;
  purge_ = std::async(std::launch::async, [this] {
    rocksdb::CompactRangeOptions options;
    options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
    if (const rocksdb::Status status = db_->CompactRange(options, nullptr, nullptr);
        !status.ok() && !status.IsManualCompactionPaused())
      LogWarning("deleted keys cannot be purged: {}", FromRocks(status).message());
  });
  return Status::OK();
}

std::string OrderedId(int64_t id) {
  std::string bytes;
  Put(bytes, __builtin_bswap64(id));
  return bytes;
}

Status KeepOnlyIds(RocksDatabase& database, const std::set<int64_t>& ids) {
  for (std::optional<int64_t> id = -1; id;) {
    const std::string from = OrderedId(*std::exchange(id, std::nullopt) + 1);
    ARROW_RETURN_NOT_OK(database.Scan("", from, [&](std::string_view key, std::string_view) {
      id = static_cast<int64_t>(__builtin_bswap64(ByteReader(key).Get<uint64_t>()));
      return false;
    }));
    if (!id || ids.contains(*id)) continue;
    RocksDatabase::Batch batch;
    batch.DeleteAll(OrderedId(*id));
    ARROW_RETURN_NOT_OK(database.Write(batch));
  }
  return Status::OK();
}

}  // namespace tarn
