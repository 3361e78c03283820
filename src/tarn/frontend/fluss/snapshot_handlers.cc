// What a Flink job keeps on the server: key snapshots, their leases, and where it started.

#include "tarn/frontend/fluss/routes.h"
#include "tarn/service/key_snapshots.h"

namespace tarn {
namespace {

/// The item of a list that is for this table, where the buckets come table by table.
template <typename Item>
Item& LastItemFor(TableId table_id, google::protobuf::RepeatedPtrField<Item>& tables) {
  if (tables.empty() || tables.rbegin()->table_id() != table_id)
    tables.Add()->set_table_id(table_id);
  return *tables.rbegin();
}

void OnGetLatestKvSnapshots(const Context& context, const pb::GetLatestKvSnapshotsRequest& request,
                            const Call& call) {
  Answer<pb::GetLatestKvSnapshotsResponse>(
      call,
      service::GetLatestSnapshots(context, FromMessage(request.table_path()),
                                  IfSet(request.has_partition_name(), request.partition_name())),
      [](const service::LatestSnapshots& latest, auto& response) {
        response.set_table_id(latest.table_id);
        if (latest.partition_id != kNoPartition) response.set_partition_id(latest.partition_id);
        for (BucketNumber bucket{0}; const auto& snapshot : latest.buckets) {
          pb::PbKvSnapshot& out = *response.add_latest_snapshots();
          out.set_bucket_id(bucket++);
          if (!snapshot) continue;
          out.set_snapshot_id(snapshot->id);
          out.set_log_offset(snapshot->offset);
        }
      });
}

void OnGetKvSnapshotMetadata(const Context& context,
                             const pb::GetKvSnapshotMetadataRequest& request, const Call& call) {
  Answer<pb::GetKvSnapshotMetadataResponse>(
      call,
      service::GetSnapshotFiles(context, {TableId(request.table_id()), BucketOf(request)},
                                request.snapshot_id()),
      [](const service::SnapshotFiles& files, auto& response) {
        response.set_log_offset(files.offset);
        for (const std::string& name : files.names) {
          pb::PbRemotePathAndLocalFile& file = *response.add_snapshot_files();
          file.set_remote_path(fmt::format("{}/{}", files.folder, name));
          file.set_local_file_name(name);
        }
      });
}

void OnAcquireKvSnapshotLease(const Context& context,
                              const pb::AcquireKvSnapshotLeaseRequest& request, const Call& call) {
  service::SnapshotIds wanted;
  for (const pb::PbKvSnapshotLeaseForTable& table : request.snapshots_to_lease()) {
    for (const auto& bucket : table.bucket_snapshots())
      wanted[{TableId(table.table_id()), BucketOf(bucket)}] = bucket.snapshot_id();
  }
  Answer<pb::AcquireKvSnapshotLeaseResponse>(
      call,
      service::AcquireLease(context, request.lease_id(), Millis(request.lease_duration_ms()),
                            std::move(wanted)),
      [](const service::SnapshotIds& gone, auto& response) {
        for (const auto& [bucket, id] : gone) {
          auto& out = *LastItemFor(bucket.table, *response.mutable_unavailable_snapshots())
                           .add_bucket_snapshots();
          SetBucket(out, bucket.id);
          out.set_snapshot_id(id);
        }
      });
}

void OnReleaseKvSnapshotLease(const Context& context,
                              const pb::ReleaseKvSnapshotLeaseRequest& request, const Call& call) {
  std::vector<BucketKey> buckets;
  for (const pb::PbTableBucket& bucket : request.buckets_to_release())
    buckets.push_back({TableId(bucket.table_id()), BucketOf(bucket)});
  Answer<pb::ReleaseKvSnapshotLeaseResponse>(
      call, service::ReleaseLease(context, request.lease_id(), std::move(buckets)));
}

void OnDropKvSnapshotLease(const Context& context, const pb::DropKvSnapshotLeaseRequest& request,
                           const Call& call) {
  Answer<pb::DropKvSnapshotLeaseResponse>(call, service::DropLease(context, request.lease_id()));
}

void OnRegisterProducerOffsets(const Context& context,
                               const pb::RegisterProducerOffsetsRequest& request,
                               const Call& call) {
  std::map<BucketKey, Offset> offsets;
  for (const pb::PbProducerTableOffsets& table : request.table_offsets()) {
    for (const pb::PbBucketOffset& bucket : table.bucket_offsets())
      offsets[{TableId(table.table_id()), BucketOf(bucket)}] = Offset(bucket.log_end_offset());
  }
  const Millis ttl = request.has_ttl_ms() ? Millis(request.ttl_ms()) : std::chrono::days(1);
  Answer<pb::RegisterProducerOffsetsResponse>(
      call,
      service::RegisterProducerOffsets(context, request.producer_id(), std::move(offsets), ttl),
      [](bool is_new, auto& response) { response.set_result(is_new ? 0 : 1); });
}

void OnGetProducerOffsets(const Context& context, const pb::GetProducerOffsetsRequest& request,
                          const Call& call) {
  Answer<pb::GetProducerOffsetsResponse>(
      call, service::GetProducerOffsets(context, request.producer_id()),
      [producer = request.producer_id()](const auto& record, auto& response) {
        if (!record) return;
        response.set_producer_id(producer);
        response.set_expiration_time(record->expires_ms);
        for (const auto& [bucket, offset] : record->offsets) {
          pb::PbBucketOffset& out =
              *LastItemFor(bucket.table, *response.mutable_table_offsets()).add_bucket_offsets();
          SetBucket(out, bucket.id);
          out.set_log_end_offset(offset);
        }
      });
}

void OnDeleteProducerOffsets(const Context& context,
                             const pb::DeleteProducerOffsetsRequest& request, const Call& call) {
  Answer<pb::DeleteProducerOffsetsResponse>(
      call, service::DeleteProducerOffsets(context, request.producer_id()));
}

}  // namespace

std::vector<Route> SnapshotRoutes() {
  return {RouteOf<OnGetLatestKvSnapshots>(api::kGetLatestKvSnapshots),
          RouteOf<OnGetKvSnapshotMetadata>(api::kGetKvSnapshotMetadata),
          RouteOf<OnAcquireKvSnapshotLease>(api::kAcquireKvSnapshotLease),
          RouteOf<OnReleaseKvSnapshotLease>(api::kReleaseKvSnapshotLease),
          RouteOf<OnDropKvSnapshotLease>(api::kDropKvSnapshotLease),
          RouteOf<OnRegisterProducerOffsets>(api::kRegisterProducerOffsets),
          RouteOf<OnGetProducerOffsets>(api::kGetProducerOffsets),
          RouteOf<OnDeleteProducerOffsets>(api::kDeleteProducerOffsets)};
}

}  // namespace tarn
