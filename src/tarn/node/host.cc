#include "tarn/node/host.h"

#include "tarn/store/local_object_store.h"

namespace tarn {

Host::Threads::Threads(const ServerConfig& config)
    : workers("worker", config.worker_threads),
      tiering("tiering", config.tiering_threads, ThreadPool::Priority::kLow, 128),
      tiering_writers("tiering writers", config.round_threads - 1, ThreadPool::Priority::kLow),
      compaction("compaction", config.tiering_threads, ThreadPool::Priority::kLow, 32) {}

Host::Host(const ServerConfig& config)
    : config_(config),
      disk_(MakePosixDisk()),
      objects_(MakeLocalObjectStore(disk_, random_)),
      threads_(config) {}

Status Host::LockDirectory() {
  ARROW_ASSIGN_OR_RAISE(DataDirectory directory, DataDirectory::Open(disk_, config_.data_dir));
  storage_.emplace(config_, std::move(directory),
                   Environment{.disk = disk_,
                               .rocks_disk = disk_,
                               .objects = *objects_,
                               .clock = clock_,
                               .random = random_,
                               .workers = threads_.workers,
                               .journal = threads_.journal,
                               .flushes = threads_.flushes,
                               .cold_reads = threads_.cold_reads,
                               .recovery = threads_.recovery,
                               .tiering = threads_.tiering,
                               .compaction = threads_.compaction,
                               .tiering_writers = &threads_.tiering_writers,
                               .segment_writers = &threads_.segment_writers});
  return Status::OK();
}

Status Host::OpenStoppedNode() {
  if (!disk_.Stat(DataDirectory{config_.data_dir}.metadata()).ok())
    return Error(Code::kInvalidConfig, "{} holds no single node's data", config_.data_dir);
  ARROW_RETURN_NOT_OK(LockDirectory());
  return storage_->OpenMetadata();
}

void Host::Stop() {
  if (!storage_) return;
  storage_->InterruptUploads();
  storage_->StopWrites();
  threads_.journal.Stop();
  threads_.segment_writers.Stop();
  threads_.workers.Stop();
  // This comes first, as DDL and scans may wait for a tiering round.
  storage_->StopTiering();
  threads_.ddl.Stop();
  threads_.recovery.Stop();
  threads_.scans.Stop();
  threads_.backups.Stop();
  threads_.cold_reads.Stop();
  storage_->StopExports();
  threads_.exports.Stop();
  // Once more, for the tables that the last DDL has made.
  storage_->StopTiering();
  threads_.compaction.Stop();
  threads_.tiering.Stop();
  threads_.tiering_writers.Stop();
  storage_->StopRemoteLog();
  threads_.flushes.Stop();
}

}  // namespace tarn
