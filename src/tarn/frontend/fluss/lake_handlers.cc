// Tables' lakes.

#include "tarn/frontend/fluss/routes.h"
#include "tarn/model/table_json.h"
#include "tarn/service/lakes.h"

namespace tarn {
namespace {

template <typename Request>
std::optional<TablePath> TableNamedBy(const Request& request) {
  return IfSet(request.has_table_path(), FromMessage(request.table_path()));
}

void OnGetLakeSnapshot(const Context& context, const pb::GetLakeSnapshotRequest& request,
                       const Call& call) {
  Answer<pb::GetLakeSnapshotResponse>(
      call,
      service::GetConnectorSnapshot(context, FromMessage(request.table_path()),
                                    IfSet(request.has_snapshot_id(), request.snapshot_id())),
      [](const service::ConnectorSnapshot& snapshot, auto& response) {
        response.set_table_id(snapshot.table_id);
        response.set_snapshotid(snapshot.snapshot_id);
        for (const service::ConnectorSnapshot::Bucket& bucket : snapshot.buckets) {
          pb::PbLakeSnapshotForBucket& out = *response.add_bucket_snapshots();
          SetBucket(out, bucket.id);
          out.set_log_offset(bucket.offset);
          if (bucket.id.partition != kNoPartition) out.set_partition_name(bucket.partition_name);
        }
      });
}

void OnSyncLake(const Context& context, const pb::SyncLakeRequest& request, const Call& call) {
  service::SyncLakes(context, TableNamedBy(request), Acknowledging<pb::SyncLakeResponse>(call));
}

void OnCompactLake(const Context& context, const pb::CompactLakeRequest& request,
                   const Call& call) {
  service::CompactLakes(context, TableNamedBy(request),
                        {request.sort_by().begin(), request.sort_by().end()}, request.z_order(),
                        Acknowledging<pb::CompactLakeResponse>(call));
}

void EncodeLakeReports(const std::vector<service::LakeReport>& lakes,
                       pb::GetLakeStatusResponse& response) {
  for (const service::LakeReport& lake : lakes) {
    pb::PbLakeStatus& out = *response.add_tables();
    ToMessage(lake.path, out.mutable_table_path());
    out.set_format(lake.format);
    out.set_location(lake.location);
    out.set_layout(lake.mirrored ? "mirrored" : "independent");
    out.set_partition_spec(lake.partition_spec);
    if (lake.snapshot_id) out.set_snapshot_id(*lake.snapshot_id);
    out.set_lag_rows(lake.lag_rows);
    out.set_rows_only_in_lake(lake.rows_only_in_lake);
    out.set_set_aside_rows(lake.dead_letter_rows);
    out.set_mode(lake.mode);
    out.set_warning(lake.warning);
    if (!lake.error.ok()) out.set_error(lake.error.message());
  }
}

void OnGetLakeStatus(const Context& context, const pb::GetLakeStatusRequest& request,
                     const Call& call) {
  Answer<pb::GetLakeStatusResponse>(call, service::GetLakeStatus(context, TableNamedBy(request)),
                                    EncodeLakeReports);
}

void OnDropLake(const Context& context, const pb::DropLakeRequest& request, const Call& call) {
  Answer<pb::DropLakeResponse>(
      call, service::DropLake(context, FromMessage(request.table_path()), request.with_stream()));
}

void EncodeAttachedLakes(const std::vector<service::AttachedLake>& lakes,
                         pb::AttachLakeResponse& response) {
  for (const auto& [path, attachment, status] : lakes) {
    pb::PbAttachedLake& out = *response.add_tables();
    ToMessage(path, out.mutable_table_path());
    out.set_outcome(attachment.outcome);
    if (attachment.complete_ms) out.set_rows_until(*attachment.complete_ms);
    if (attachment.resume_offset) out.set_resume_offset(*attachment.resume_offset);
    if (attachment.kept) out.set_kept_table(attachment.kept->ToString());
    if (attachment.described) out.set_known_table_json(TableToJson(*attachment.described));
    if (!status.ok()) out.set_error(status.message());
  }
}

void OnAttachLake(const Context& context, const pb::AttachLakeRequest& request, const Call& call) {
  const auto definition = [request]() -> Result<std::optional<TableDescriptor>> {
    if (!request.has_table_json()) return std::nullopt;
    return TableFromJson(request.table_json());
  };
  Answer<pb::AttachLakeResponse>(
      call, service::AttachLakes(context, TableNamedBy(request), definition), EncodeAttachedLakes);
}

}  // namespace

std::vector<Route> LakeRoutes() {
  return {RouteOf<OnGetLakeSnapshot>(api::kGetLakeSnapshot),
          RouteOf<OnSyncLake>(api::kSyncLake),
          RouteOf<OnCompactLake>(api::kCompactLake),
          RouteOf<OnGetLakeStatus>(api::kGetLakeStatus),
          RouteOf<OnDropLake>(api::kDropLake),
          RouteOf<OnAttachLake>(api::kAttachLake)};
}

}  // namespace tarn
