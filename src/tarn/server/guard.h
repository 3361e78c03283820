#pragma once

// What a request needs the right to, and what of a response its caller may see. dispatch.cc
// applies both to every call.

#include "tarn/server/handlers.h"

namespace tarn {

/// One request's caller, and the right that its route names.
struct Guard {
  Services& services;
  Principal who;
  Operation operation;
  Resource resource;

  Status Check(const Target& target) const { return services.access.Check(who, operation, target); }
  /// The table, or its database if the route is about that.
  Status Check(const TablePath& path) const;
  Status CheckTable(int64_t id) const;
  /// Passes over a table that is gone, as it may be in what was stored earlier.
  Status CheckStoredTable(int64_t id) const;
  bool Shows(const TablePath& path) const {
    return services.access.Allows(who, Operation::kDescribe, Target::Table(path));
  }
};

/// A request that names nothing in one of these ways needs the right on the whole cluster.
template <typename Request>
Status Admit(const Guard& guard, const Request& request) {
  if (guard.resource == Resource::kCluster) return guard.Check(Target());
  if constexpr (requires { request.has_table_path(); }) {
    if (request.has_table_path()) return guard.Check(FromMessage(request.table_path()));
  } else if constexpr (requires { request.has_table_id(); }) {
    if (request.has_table_id()) return guard.CheckTable(request.table_id());
  } else if constexpr (requires { request.has_database_name(); }) {
    return guard.Check(Target::Database(request.database_name()));
  }
  return guard.Check(Target());
}

Status Admit(const Guard&, const pb::MetadataRequest&);
Status Admit(const Guard&, const pb::InitWriterRequest&);
Status Admit(const Guard&, const pb::FetchLogRequest&);
Status Admit(const Guard&, const pb::LookupRequest&);
Status Admit(const Guard&, const pb::ScanKvRequest&);
Status Admit(const Guard&, const pb::AcquireKvSnapshotLeaseRequest&);
Status Admit(const Guard&, const pb::ReleaseKvSnapshotLeaseRequest&);
Status Admit(const Guard&, const pb::DropKvSnapshotLeaseRequest&);
Status Admit(const Guard&, const pb::RegisterProducerOffsetsRequest&);
Status Admit(const Guard&, const pb::GetProducerOffsetsRequest&);
Status Admit(const Guard&, const pb::DeleteProducerOffsetsRequest&);
Status Admit(const Guard&, const pb::CreateAclsRequest&);
Status Admit(const Guard&, const pb::DropAclsRequest&);

// A call with one of these is let in, and its response is cut down to what the caller may see.

Status Screen(const Guard&, const pb::ListDatabasesRequest&, pb::ListDatabasesResponse&);
Status Screen(const Guard&, const pb::DatabaseExistsRequest&, pb::DatabaseExistsResponse&);
Status Screen(const Guard&, const pb::ListTablesRequest&, pb::ListTablesResponse&);
Status Screen(const Guard&, const pb::TableExistsRequest&, pb::TableExistsResponse&);
Status Screen(const Guard&, const pb::GetLakeStatusRequest&, pb::GetLakeStatusResponse&);
Status Screen(const Guard&, const pb::ListAclsRequest&, pb::ListAclsResponse&);

/// Where a response has an entry for each bucket, the error goes there: some clients retry an error
/// of the whole request for ever.
template <typename Response, typename Request>
void Refuse(const Request& request, const Call& call, const Status& error) {
  Response response;
  const auto refuse_buckets = [&](const auto& asked, auto& answer) {
    for (const auto& bucket : asked.buckets_req()) {
      auto& out = *answer.add_buckets_resp();
      SetBucket(out, BucketOf(bucket));
      SetError(out, error);
    }
  };
  if constexpr (requires { request.buckets_req(), response.buckets_resp(); }) {
    refuse_buckets(request, response);
  } else if constexpr (requires { request.tables_req(), response.tables_resp(); }) {
    for (const auto& table : request.tables_req()) {
      auto& out = *response.add_tables_resp();
      out.set_table_id(table.table_id());
      refuse_buckets(table, out);
    }
  } else {
    return call.Fail(error);
  }
  call.Reply(response);
}

}  // namespace tarn
