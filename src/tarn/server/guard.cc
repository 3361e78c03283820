#include "tarn/server/guard.h"

#include "tarn/rpc/acl_messages.h"

namespace tarn {
namespace {

template <typename Items, typename Keep>
void KeepOnly(Items& items, const Keep& keep) {
  items.erase(std::remove_if(items.begin(), items.end(), std::not_fn(keep)), items.end());
}

template <typename Parts>
Status CheckStoredTables(const Guard& guard, const Parts& parts) {
  for (const auto& part : parts) ARROW_RETURN_NOT_OK(guard.CheckStoredTable(part.table_id()));
  return Status::OK();
}

Status CheckProducer(const Guard& guard, const std::string& producer) {
  ARROW_ASSIGN_OR_RAISE(const auto record, guard.services.producers.Find(producer));
  if (!record) return Status::OK();
  for (const auto& [bucket, offset] : record->offsets)
    ARROW_RETURN_NOT_OK(guard.CheckStoredTable(bucket.table));
  return Status::OK();
}

Status CheckLease(const Guard& guard, const std::string& lease) {
  for (const int64_t table : guard.services.snapshots.TablesOf(lease))
    ARROW_RETURN_NOT_OK(guard.CheckStoredTable(table));
  return Status::OK();
}

}  // namespace

Status Guard::Check(const TablePath& path) const {
  return Check(resource == Resource::kDatabase ? Target::Database(path.database)
                                               : Target::Table(path));
}

Status Guard::CheckTable(int64_t id) const {
  ARROW_ASSIGN_OR_RAISE(const TablePtr table, services.tables.Find(id));
  return Check(table->info.path);
}

Status Guard::CheckStoredTable(int64_t id) const {
  return Unless(true, Code::kUnknownTableOrBucket, CheckTable(id));
}

Status Admit(const Guard& guard, const pb::MetadataRequest& request) {
  for (const pb::PbTablePath& path : request.table_path())
    ARROW_RETURN_NOT_OK(guard.Check(FromMessage(path)));
  for (const pb::PbPhysicalTablePath& path : request.partitions_path())
    ARROW_RETURN_NOT_OK(guard.Check(TablePath{path.database_name(), path.table_name()}));
  for (const int64_t id : request.partitions_id()) {
    ARROW_ASSIGN_OR_RAISE(const TablePtr table, guard.services.tables.FindByPartition(id));
    ARROW_RETURN_NOT_OK(guard.Check(table->info.path));
  }
  return Status::OK();
}

// One id serves all of a client's tables, and each write is checked too.
Status Admit(const Guard& guard, const pb::InitWriterRequest& request) {
  const auto& paths = request.table_path();
  const bool may_write = std::ranges::any_of(paths, [&](const pb::PbTablePath& path) {
    return guard.services.access.Allows(guard.who, guard.operation,
                                        Target::Table(FromMessage(path)));
  });
  return may_write       ? Status::OK()
         : paths.empty() ? guard.Check(Target())
                         : guard.Check(FromMessage(paths[0]));
}

Status Admit(const Guard& guard, const pb::FetchLogRequest& request) {
  for (const auto& table : request.tables_req())
    ARROW_RETURN_NOT_OK(guard.CheckTable(table.table_id()));
  return Status::OK();
}

Status Admit(const Guard& guard, const pb::LookupRequest& request) {
  ARROW_RETURN_NOT_OK(guard.CheckTable(request.table_id()));
  const Guard writing{guard.services, guard.who, Operation::kWrite, guard.resource};
  return request.insert_if_not_exists() ? writing.CheckTable(request.table_id()) : Status::OK();
}

// A later page takes the scanner's random id, which only the first call's caller has.
Status Admit(const Guard& guard, const pb::ScanKvRequest& request) {
  return request.has_bucket_scan_req() ? guard.CheckTable(request.bucket_scan_req().table_id())
                                       : Status::OK();
}

Status Admit(const Guard& guard, const pb::AcquireKvSnapshotLeaseRequest& request) {
  ARROW_RETURN_NOT_OK(CheckStoredTables(guard, request.snapshots_to_lease()));
  return CheckLease(guard, request.lease_id());
}

Status Admit(const Guard& guard, const pb::ReleaseKvSnapshotLeaseRequest& request) {
  return CheckStoredTables(guard, request.buckets_to_release());
}

Status Admit(const Guard& guard, const pb::DropKvSnapshotLeaseRequest& request) {
  return CheckLease(guard, request.lease_id());
}

Status Admit(const Guard& guard, const pb::RegisterProducerOffsetsRequest& request) {
  if (request.table_offsets().empty()) return guard.Check(Target());
  for (const auto& table : request.table_offsets())
    ARROW_RETURN_NOT_OK(guard.CheckTable(table.table_id()));
  return Status::OK();
}

Status Admit(const Guard& guard, const pb::GetProducerOffsetsRequest& request) {
  return CheckProducer(guard, request.producer_id());
}

Status Admit(const Guard& guard, const pb::DeleteProducerOffsetsRequest& request) {
  return CheckProducer(guard, request.producer_id());
}

Status Admit(const Guard& guard, const pb::CreateAclsRequest& request) {
  for (const pb::PbAclInfo& acl : request.acl())
    ARROW_RETURN_NOT_OK(guard.Check(FromMessage(acl).target));
  return Status::OK();
}

// A filter that does not name one resource could match a rule about any.
Status Admit(const Guard& guard, const pb::DropAclsRequest& request) {
  for (const pb::PbAclFilter& filter : request.acl_filter()) {
    const auto type = static_cast<Resource>(filter.resource_type());
    const bool names_one = filter.has_resource_name() && type != Resource::kAny;
    ARROW_RETURN_NOT_OK(guard.Check(names_one ? Target{type, filter.resource_name()} : Target()));
  }
  return Status::OK();
}

Status Screen(const Guard& guard, const pb::ListDatabasesRequest&,
              pb::ListDatabasesResponse& response) {
  const auto shows = [&](const std::string& name) {
    return guard.services.access.Shows(guard.who, name);
  };
  KeepOnly(*response.mutable_database_name(), shows);
  KeepOnly(*response.mutable_database_summary(),
           [&](const pb::PbDatabaseSummary& summary) { return shows(summary.database_name()); });
  return Status::OK();
}

// Every cluster starts with the default database, and Flink's catalog will not open without it.
Status Screen(const Guard& guard, const pb::DatabaseExistsRequest& request,
              pb::DatabaseExistsResponse& response) {
  const std::string& name = request.database_name();
  if (name != kDefaultDatabase && !guard.services.access.Shows(guard.who, name))
    response.set_exists(false);
  return Status::OK();
}

Status Screen(const Guard& guard, const pb::ListTablesRequest& request,
              pb::ListTablesResponse& response) {
  KeepOnly(*response.mutable_table_name(),
           [&](const std::string& name) { return guard.Shows({request.database_name(), name}); });
  return Status::OK();
}

Status Screen(const Guard& guard, const pb::TableExistsRequest& request,
              pb::TableExistsResponse& response) {
  if (!guard.Shows(FromMessage(request.table_path()))) response.set_exists(false);
  return Status::OK();
}

Status Screen(const Guard& guard, const pb::GetLakeStatusRequest& request,
              pb::GetLakeStatusResponse& response) {
  KeepOnly(*response.mutable_tables(), [&](const pb::PbLakeStatus& lake) {
    return guard.Shows(FromMessage(lake.table_path()));
  });
  return request.has_table_path() ? guard.Check(FromMessage(request.table_path())) : Status::OK();
}

Status Screen(const Guard& guard, const pb::ListAclsRequest&, pb::ListAclsResponse& response) {
  KeepOnly(*response.mutable_acl(), [&](const pb::PbAclInfo& acl) {
    return guard.services.access.Allows(guard.who, guard.operation, FromMessage(acl).target);
  });
  return Status::OK();
}

}  // namespace tarn
