// What a Flink job keeps on the server: key snapshots, their leases, and where it started.
#include <map>

#include "tarn/server/handlers.h"

namespace tarn {
namespace {

Status DescribeLatestSnapshots(Services& services, const pb::GetLatestKvSnapshotsRequest& request,
                               pb::GetLatestKvSnapshotsResponse& response) {
  ARROW_ASSIGN_OR_RAISE(const TablePtr table,
                        services.tables.Find(FromMessage(request.table_path())));
  int64_t partition = kNoPartition;
  if (request.has_partition_name()) {
    ARROW_RETURN_NOT_OK(table->CheckPartitioned());
    ARROW_ASSIGN_OR_RAISE(const Partition* found, table->FindPartition(request.partition_name()));
    response.set_partition_id(partition = found->id);
  }
  ARROW_RETURN_NOT_OK(table->Refresh());
  response.set_table_id(table->info.id);
  for (int32_t bucket = 0; bucket < table->info.descriptor.bucket_count; ++bucket) {
    ARROW_ASSIGN_OR_RAISE(const auto keys, table->KeysOf({partition, bucket}));
    ARROW_ASSIGN_OR_RAISE(const auto log, table->LogOf({partition, bucket}));
    ARROW_ASSIGN_OR_RAISE(const auto snapshot,
                          services.snapshots.Latest(table->info.path, *log, *keys));
    pb::PbKvSnapshot& out = *response.add_latest_snapshots();
    out.set_bucket_id(bucket);
    if (!snapshot) continue;
    out.set_snapshot_id(snapshot->id);
    out.set_log_offset(snapshot->offset);
  }
  return Status::OK();
}

/// The item of a list that is for this table, where the buckets come table by table.
template <typename Table>
Table& LastItemFor(int64_t table_id, google::protobuf::RepeatedPtrField<Table>& tables) {
  if (tables.empty() || tables.rbegin()->table_id() != table_id)
    tables.Add()->set_table_id(table_id);
  return *tables.rbegin();
}

}  // namespace

void Handle(Services& services, const pb::GetLatestKvSnapshotsRequest& request, const Call& call) {
  AnswerOn<pb::GetLatestKvSnapshotsResponse>(
      services.exports, call, [&services, request](auto& response) {
        return DescribeLatestSnapshots(services, request, response);
      });
}

Status Handle(Services& services, const pb::GetKvSnapshotMetadataRequest& request,
              pb::GetKvSnapshotMetadataResponse& response) {
  ARROW_ASSIGN_OR_RAISE(
      const KeySnapshot snapshot,
      services.snapshots.Find({request.table_id(), BucketOf(request)}, request.snapshot_id()));
  response.set_log_offset(snapshot.offset);
  for (const std::string& name : snapshot.files) {
    pb::PbRemotePathAndLocalFile& file = *response.add_snapshot_files();
    file.set_remote_path(fmt::format("{}/{}", snapshot.uri, name));
    file.set_local_file_name(name);
  }
  return Status::OK();
}

Status Handle(Services& services, const pb::AcquireKvSnapshotLeaseRequest& request,
              pb::AcquireKvSnapshotLeaseResponse& response) {
  KeySnapshots::Ids wanted;
  for (const pb::PbKvSnapshotLeaseForTable& table : request.snapshots_to_lease()) {
    for (const auto& bucket : table.bucket_snapshots())
      wanted[{table.table_id(), BucketOf(bucket)}] = bucket.snapshot_id();
  }
  ARROW_ASSIGN_OR_RAISE(
      const auto gone,
      services.snapshots.Acquire(request.lease_id(), Millis(request.lease_duration_ms()), wanted));
  for (const auto& [bucket, id] : gone) {
    auto& out = *LastItemFor(bucket.table, *response.mutable_unavailable_snapshots())
                     .add_bucket_snapshots();
    SetBucket(out, bucket.id);
    out.set_snapshot_id(id);
  }
  return Status::OK();
}

Status Handle(Services& services, const pb::ReleaseKvSnapshotLeaseRequest& request,
              pb::ReleaseKvSnapshotLeaseResponse&) {
  std::vector<BucketKey> buckets;
  for (const pb::PbTableBucket& bucket : request.buckets_to_release())
    buckets.push_back({bucket.table_id(), BucketOf(bucket)});
  return services.snapshots.Release(request.lease_id(), buckets);
}

Status Handle(Services& services, const pb::DropKvSnapshotLeaseRequest& request,
              pb::DropKvSnapshotLeaseResponse&) {
  return services.snapshots.DropLease(request.lease_id());
}

Status Handle(Services& services, const pb::RegisterProducerOffsetsRequest& request,
              pb::RegisterProducerOffsetsResponse& response) {
  std::map<BucketKey, int64_t> offsets;
  for (const pb::PbProducerTableOffsets& table : request.table_offsets()) {
    for (const pb::PbBucketOffset& bucket : table.bucket_offsets())
      offsets[{table.table_id(), BucketOf(bucket)}] = bucket.log_end_offset();
  }
  const Millis ttl = request.has_ttl_ms() ? Millis(request.ttl_ms()) : std::chrono::days(1);
  ARROW_ASSIGN_OR_RAISE(const bool is_new,
                        services.producers.Register(request.producer_id(), offsets, ttl));
  response.set_result(is_new ? 0 : 1);
  return Status::OK();
}

Status Handle(Services& services, const pb::GetProducerOffsetsRequest& request,
              pb::GetProducerOffsetsResponse& response) {
  ARROW_ASSIGN_OR_RAISE(const auto record, services.producers.Find(request.producer_id()));
  if (!record) return Status::OK();
  response.set_producer_id(request.producer_id());
  response.set_expiration_time(record->expires_ms);
  for (const auto& [bucket, offset] : record->offsets) {
    pb::PbBucketOffset& out =
        *LastItemFor(bucket.table, *response.mutable_table_offsets()).add_bucket_offsets();
    SetBucket(out, bucket.id);
    out.set_log_end_offset(offset);
  }
  return Status::OK();
}

Status Handle(Services& services, const pb::DeleteProducerOffsetsRequest& request,
              pb::DeleteProducerOffsetsResponse&) {
  return services.producers.Delete(request.producer_id());
}

}  // namespace tarn
