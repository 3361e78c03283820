#include "tarn/node/storage.h"

#include <algorithm>

#include "tarn/base/logging.h"
#include "tarn/kv/key_repair.h"
#include "tarn/meta/embedded_store.h"
#include "tarn/node/cluster_node.h"
#include "tarn/store/routed_store.h"

namespace tarn {
namespace {

/// The index can be built again from the lakes, so a damaged one is not worth refusing to start.
Result<std::unique_ptr<RocksDatabase>> OpenKeyIndex(RocksContext& rocks, const std::string& path,
                                                    bool verifies) {
  auto index = RocksDatabase::Open(rocks, path, RocksDatabase::Kind::kReplayable);
  const Status damage = index.ok() && verifies ? (*index)->Verify() : index.status();
  if (CodeOf(damage) != Code::kCorrupt) return index;
  LogWarning("building the lakes' key index again: {}", damage.message());
  index = damage;
  ARROW_RETURN_NOT_OK(RemoveTree(rocks.disk(), path));
  return RocksDatabase::Open(rocks, path, RocksDatabase::Kind::kReplayable);
}

/// Runs `task` after `delay`, and then after each `interval`. A failure is logged after `context`.
void RunPeriodically(Executor& executor, Millis delay, Millis interval, const char* context,
                     const std::function<Status()>& task) {
  executor.PostAfter(delay, [=, &executor] {
    if (const Status status = task(); !status.ok()) LogWarning("{}: {}", context, status.message());
    RunPeriodically(executor, interval, interval, context, task);
  });
}

}  // namespace

Storage::Storage(const ServerConfig& config, DataDirectory directory,
                 const Environment& environment)
    : config_(config),
      directory_(std::move(directory)),
      env_(environment),
      rocks_(env_.rocks_disk, config.key_memory_bytes),
      remote_(MakeRoutedStore(env_.objects, [settings = config.remote] { return settings; })) {}

Status Storage::OpenMetadata() {
  ARROW_ASSIGN_OR_RAISE(embedded_, OpenEmbeddedStore(rocks_, directory_.metadata(), env_.flushes));
  meta_ = embedded_.get();
  return Status::OK();
}

void Storage::UseCluster(ClusterNode& cluster) {
  cluster_ = &cluster;
  meta_ = &cluster.meta();
}

// The journal's own files cannot tell that all of them have gone.
Status Storage::CheckJournalIsThere(Repairer* repairer) {
  const auto names = env_.disk.List(directory_.journal());
  ARROW_RETURN_NOT_OK(IgnoreMissing(names.status()));
  const bool is_marked = env_.disk.Stat(directory_.lost_journal_mark()).ok();
  if (names.ok() && !names->empty() && !is_marked) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto known, catalog_->ListTables());
  if (known.empty()) return Status::OK();
  const std::string loss =
      fmt::format("{} is missing or empty, and may have held acknowledged writes of any table",
                  directory_.journal());
  if (repairer != nullptr) return repairer->OnJournalLost(loss);
  return Error(Code::kCorrupt,
               "{}. Restore the data directory from a backup, or give them up with `tarn repair`",
               loss);
}

Status Storage::OpenLog(Repairer* repairer) {
  ARROW_ASSIGN_OR_RAISE(remote_log_,
                        RemoteLog::Open(config_.remote_log, *meta_, *remote_, env_.random));
  Disk& disk = env_.disk;
  LogOptions options = config_.log;
  options.directory = directory_.log();
  if (cluster_ != nullptr) {
    ARROW_ASSIGN_OR_RAISE(journal_, cluster_->OpenJournal(*remote_log_->segments(), env_.journal));
    options.group_window = config_.cluster.journal_window;
    // A group of the journal is uploaded in one PUT.
    options.max_queued_bytes = std::min<uint64_t>(options.max_queued_bytes, 64 << 20);
  } else {
    ARROW_RETURN_NOT_OK(CheckJournalIsThere(repairer));
    options.repairs = repairer != nullptr;
    // Without its checkpoint, all of the log would seem to be in groups that are missing.
    options.gives_up_groups =
        options.repairs &&
        (disk.Stat(directory_.checkpoint()).ok() ||
         disk.List(directory_.log()).ValueOr(std::vector<std::string>()).empty());
    journal_ =
        MakeLocalJournal(disk, directory_.journal(), env_.journal, config_.journal_file_bytes,
                         options.gives_up_groups ? MissingGroups::kGiveUp : MissingGroups::kFail);
  }
  log_.emplace(std::move(options), disk, *journal_, env_.flushes, env_.clock,
               remote_log_->segments());
  if (cluster_ != nullptr) {
    cluster_->Share(*log_);
  } else {
    log_->PlaceLargeBatches(env_.journal, env_.segment_writers);
  }
  return Status::OK();
}

Status Storage::OpenKeys(const OpenOptions& options) {
  if (options.repairer != nullptr) ARROW_RETURN_NOT_OK(options.repairer->BeforeKeysOpen());
  ARROW_ASSIGN_OR_RAISE(auto database, OpenKeyDatabase(rocks_, directory_.keys()));
  keys_.emplace(std::move(database), *catalog_, *meta_, *log_, env_.workers,
                cluster_ != nullptr ? &cluster_->key_peers() : nullptr);
  KeySnapshots::Options snapshots = config_.snapshots;
  if (snapshots.root.empty()) snapshots.root = "file://" + directory_.remote();
  snapshots.scratch = directory_.scratch();
  snapshots.shared = cluster_ != nullptr;
  snapshots_.emplace(
      KeySnapshots::Dependencies{*meta_, rocks_, env_.disk, *remote_, env_.clock, env_.random},
      std::move(snapshots));
  return OpenKeyIndex(rocks_, directory_.key_index(), options.verifies_key_index)
      .Value(&key_index_);
}

Status Storage::OpenLakes() {
  lakes_.emplace(iceberg::Dependencies{env_.objects, env_.clock, env_.random, key_index_.get()},
                 env_.disk, directory_.warehouse(), directory_.dead_letters(),
                 directory_.spill() + "/merges");
  if (cluster_ != nullptr) lakes_->Share(config_.remote_log.root, *remote_, config_.remote);
  return dynamic_config_.emplace(config_.given, *meta_, *catalog_, *lakes_).Load();
}

Status Storage::OpenTables(const OpenOptions& options) {
  ARROW_RETURN_NOT_OK(catalog_.emplace(*meta_, env_.clock).Initialize());
  // A node must start on a full disk too, and its writers then have the ids that follow the last.
  if (options.takes_writes) (void)catalog_->SkipWriterIds();
  ARROW_RETURN_NOT_OK(OpenLog(options.repairer));
  ARROW_RETURN_NOT_OK(OpenKeys(options));
  ARROW_RETURN_NOT_OK(OpenLakes());
  const std::string spill = directory_.spill();
  ARROW_RETURN_NOT_OK(RemoveTree(env_.disk, spill));
  tables_.emplace(
      Tables::Dependencies{.catalog = *catalog_,
                           .log = *log_,
                           .keys = *keys_,
                           .snapshots = *snapshots_,
                           .lakes = *lakes_,
                           .tiering = env_.tiering,
                           .compaction_context = {env_.compaction, {&env_.disk, spill + "/sorts"}},
                           .clock = env_.clock,
                           .random = env_.random,
                           .sharing = cluster_ != nullptr ? &cluster_->tables() : nullptr,
                           .writer_pool = {env_.tiering_writers,
                                           static_cast<size_t>(config_.round_threads),
                                           {&env_.disk, spill + "/rounds"},
                                           config_.rows_per_tiering_thread}},
      config_.tables);
  replay_cache_.emplace(env_.disk, spill + "/replay", config_.replay_cache_bytes);
  cold_tier_.emplace(*tables_, *replay_cache_, env_.cold_reads);
  fetches_.emplace(*tables_, *cold_tier_, env_.workers, env_.cold_reads);
  if (options.takes_writes) tables_->RecoverWith(recovery_.emplace(*tables_, env_.recovery));
  if (options.before_recovery) ARROW_RETURN_NOT_OK(options.before_recovery());
  return tables_->Open(*fetches_, *cold_tier_, [&options] {
    return options.repairer != nullptr ? options.repairer->AfterLogRecovers() : Status::OK();
  });
}

Status Storage::ExpireSnapshots() {
  if (cluster_ != nullptr && !cluster_->tables().Leads()) return Status::OK();
  return snapshots_->Expire([this](const BucketKey& bucket) {
    const auto table = tables_->Find(bucket.table);
    return table.ok() && (*table)->LogOf(bucket.id).ok();
  });
}

void Storage::StartKeyMaintenance(Executor& exports) {
  const Millis interval = config_.log.checkpoint_interval, age = config_.purge_interval;
  keys_->KeepFlushing(env_.workers, interval);
  RunPeriodically(exports, Millis(0), interval, "cannot delete a key snapshot",
                  [this] { return ExpireSnapshots(); });
  // Otherwise its memory would grow for days, until a write buffer is full.
  RunPeriodically(exports, interval, interval, "the lakes' key index cannot be stored",
                  [this] { return key_index_->Flush(); });
  const Millis purges = std::min<Millis>(age / 8, std::chrono::hours(1));
  RunPeriodically(exports, purges, purges, "deleted keys cannot be purged",
                  [this, age] { return keys_->PurgeDeleted(age) & key_index_->PurgeDeleted(age); });
}

void Storage::InterruptUploads() {
  if (remote_log_) remote_log_->Interrupt();
}

void Storage::StopWrites() {
  if (recovery_) recovery_->Stop();
  if (log_) log_->StopAppends();
}

void Storage::StopTiering() {
  if (tables_) tables_->StopTiering();
}

void Storage::StopExports() {
  if (snapshots_) snapshots_->Stop();
}

void Storage::StopRemoteLog() {
  if (remote_log_) remote_log_->Stop();
}

Status Storage::WriteCheckpoint() {
  const Status flushed = keys_->Flush();
  return log_->WriteCheckpointNow() & flushed;
}

}  // namespace tarn
