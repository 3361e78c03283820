#include "tarn/service/key_snapshots.h"

#include "tarn/service/authorization.h"

namespace tarn::service {
namespace {

/// Passes over a table that is gone, as it may be in what was stored earlier.
Status AuthorizeIfPresent(const Context& context, Operation operation, TableId table_id) {
  return IgnoreIf(true, Code::kUnknownTableOrBucket, AuthorizeById(context, operation, table_id));
}

Status AuthorizeLease(const Context& context, const std::string& lease) {
  for (const TableId table : context.backend.storage.snapshots.TablesOf(lease))
    ARROW_RETURN_NOT_OK(AuthorizeIfPresent(context, Operation::kRead, table));
  return Status::OK();
}

Result<std::optional<ProducerOffsets::Record>> AuthorizedProducer(const Context& context,
                                                                  Operation operation,
                                                                  const std::string& producer) {
  ARROW_ASSIGN_OR_RAISE(auto record, context.backend.producers.Find(producer));
  if (!record) return record;
  for (const auto& [bucket, offset] : record->offsets)
    ARROW_RETURN_NOT_OK(AuthorizeIfPresent(context, operation, bucket.table));
  return record;
}

Result<LatestSnapshots> LatestSnapshotsOf(const Context& context, const TablePath& path,
                                          const std::optional<std::string>& partition) {
  ARROW_ASSIGN_OR_RAISE(const TablePtr table, AuthorizedTable(context, Operation::kRead, path));
  LatestSnapshots latest{table->info.id};
  if (partition) {
    ARROW_RETURN_NOT_OK(table->CheckPartitioned());
    ARROW_ASSIGN_OR_RAISE(const Partition* found, table->FindPartition(*partition));
    latest.partition_id = found->id;
  }
  ARROW_RETURN_NOT_OK(table->Refresh());
  for (BucketNumber bucket{0}; bucket < table->info.descriptor.bucket_count; ++bucket) {
    ARROW_ASSIGN_OR_RAISE(const auto keys, table->KeysOf({latest.partition_id, bucket}));
    ARROW_ASSIGN_OR_RAISE(const auto log, table->LogOf({latest.partition_id, bucket}));
    ARROW_ASSIGN_OR_RAISE(const auto snapshot,
                          context.backend.storage.snapshots.Latest(path, *log, *keys));
    auto& out = latest.buckets.emplace_back();
    if (snapshot) out = {snapshot->id, snapshot->offset};
  }
  return latest;
}

}  // namespace

Job<Result<LatestSnapshots>> GetLatestSnapshots(const Context& context, const TablePath& path,
                                                const std::optional<std::string>& partition) {
  return {context, context.backend.exports,
          [=](const Context& c) { return LatestSnapshotsOf(c, path, partition); }};
}

Job<Result<SnapshotFiles>> GetSnapshotFiles(const Context& context, const BucketKey& bucket,
                                            int64_t snapshot_id) {
  return {context, context.backend.workers, [=](const Context& c) -> Result<SnapshotFiles> {
            ARROW_RETURN_NOT_OK(AuthorizeById(c, Operation::kRead, bucket.table));
            ARROW_ASSIGN_OR_RAISE(KeySnapshot snapshot,
                                  c.backend.storage.snapshots.Find(bucket, snapshot_id));
            return SnapshotFiles{snapshot.offset, snapshot.uri, std::move(snapshot.files)};
          }};
}

Job<Result<SnapshotIds>> AcquireLease(const Context& context, const std::string& lease,
                                      Millis duration, SnapshotIds snapshots) {
  return {context, context.backend.workers,
          [=, snapshots = std::move(snapshots)](const Context& c) -> Result<SnapshotIds> {
            for (const auto& [bucket, id] : snapshots)
              ARROW_RETURN_NOT_OK(AuthorizeIfPresent(c, Operation::kRead, bucket.table));
            ARROW_RETURN_NOT_OK(AuthorizeLease(c, lease));
            return c.backend.storage.snapshots.Acquire(lease, duration, snapshots);
          }};
}

Job<Status> ReleaseLease(const Context& context, const std::string& lease,
                         std::vector<BucketKey> buckets) {
  return {context, context.backend.workers, [=, buckets = std::move(buckets)](const Context& c) {
            for (const BucketKey& bucket : buckets)
              ARROW_RETURN_NOT_OK(AuthorizeIfPresent(c, Operation::kRead, bucket.table));
            return c.backend.storage.snapshots.Release(lease, buckets);
          }};
}

Job<Status> DropLease(const Context& context, const std::string& lease) {
  return {context, context.backend.workers, [=](const Context& c) {
            ARROW_RETURN_NOT_OK(AuthorizeLease(c, lease));
            return c.backend.storage.snapshots.DropLease(lease);
          }};
}

Job<Result<bool>> RegisterProducerOffsets(const Context& context, const std::string& producer,
                                          std::map<BucketKey, Offset> offsets, Millis ttl) {
  return {context, context.backend.workers,
          [=, offsets = std::move(offsets)](const Context& c) -> Result<bool> {
            if (offsets.empty()) ARROW_RETURN_NOT_OK(Authorize(c, Operation::kWrite));
            for (const auto& [bucket, offset] : offsets)
              ARROW_RETURN_NOT_OK(AuthorizeById(c, Operation::kWrite, bucket.table));
            return c.backend.producers.Register(producer, offsets, ttl);
          }};
}

Job<Result<std::optional<ProducerOffsets::Record>>> GetProducerOffsets(
    const Context& context, const std::string& producer) {
  return {context, context.backend.workers,
          [=](const Context& c) { return AuthorizedProducer(c, Operation::kRead, producer); }};
}

Job<Status> DeleteProducerOffsets(const Context& context, const std::string& producer) {
  return {context, context.backend.workers, [=](const Context& c) {
            // So that a record that cannot be read can still be deleted.
            if (!c.backend.access.IsUnrestricted(c.who))
              ARROW_RETURN_NOT_OK(AuthorizedProducer(c, Operation::kWrite, producer));
            return c.backend.producers.Delete(producer);
          }};
}

}  // namespace tarn::service
