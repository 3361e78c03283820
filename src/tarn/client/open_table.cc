#include "tarn/client/open_table.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include "tarn/base/text.h"
#include "tarn/client/fluss_server.h"
#include "tarn/client/handle.h"
#include "tarn/model/table_json.h"

namespace tarn::client {
namespace {

std::optional<int32_t> AcksOf(const std::string& text) {
  const int32_t acks = EqualsIgnoreCase(text, "all") ? -1 : ParseNumber<int32_t>(text).value_or(2);
  return acks >= -1 && acks <= 1 ? std::optional(acks) : std::nullopt;
}

stream::Options StreamOptionsOf(const fluss::Configuration& config) {
  return {.request_timeout = Bounded(config.request_timeout_ms),
          .writer = {.acks = AcksOf(config.writer_acks).value_or(-1),
                     .batch_bytes = config.writer_batch_size,
                     .linger = Bounded(std::max<int64_t>(config.writer_batch_timeout_ms, 0)),
                     .request_bytes = config.writer_request_max_size,
                     .batches_in_flight = config.writer_max_inflight_requests_per_bucket,
                     .buffer_bytes = config.writer_buffer_memory_size,
                     .buffer_wait = Bounded(config.writer_buffer_wait_timeout_ms),
                     .is_idempotent = config.writer_enable_idempotence,
                     .retries = config.writer_retries,
                     .retry_timeout = Bounded(config.writer_retry_timeout_ms),
                     .round_robin = config.writer_bucket_no_key_assigner == "round_robin"},
          .scanner = {.max_bytes = config.scanner_log_fetch_max_bytes,
                      .max_bucket_bytes = config.scanner_log_fetch_max_bytes_for_bucket,
                      .min_bytes = config.scanner_log_fetch_min_bytes,
                      .max_wait = Millis(config.scanner_log_fetch_wait_max_time_ms)}};
}

}  // namespace

OpenTable::OpenTable(std::shared_ptr<Session> session, TableInfo info)
    : Table(std::move(info), StreamOptionsOf(session->config())), session_(std::move(session)) {}

Result<std::shared_ptr<OpenTable>> OpenTable::Open(std::shared_ptr<Session> session,
                                                   const TablePath& path) {
  ARROW_ASSIGN_OR_RAISE(TableInfo described, session->Describe(path));
  return std::shared_ptr<OpenTable>(new OpenTable(std::move(session), std::move(described)));
}

Result<std::shared_ptr<stream::Table>> OpenTable::Reopen() { return Open(session_, info().path); }

Result<OpenTable::Placement> OpenTable::Locate(const PartitionRef& partition) {
  pb::MetadataRequest request;
  ToMessage(info().path, request.add_table_path());
  if (const auto* name = std::get_if<std::string>(&partition)) {
    pb::PbPhysicalTablePath& path = *request.add_partitions_path();
    path.set_database_name(info().path.database);
    path.set_table_name(info().path.table);
    path.set_partition_name(*name);
  } else if (const PartitionId id = std::get<PartitionId>(partition); id != kNoPartition) {
    request.add_partitions_id(id);
  }
  ARROW_ASSIGN_OR_RAISE(const auto response, session_->Metadata(request));
  ARROW_RETURN_NOT_OK(CheckIsNotReplaced(response.table_metadata().empty()
                                             ? kNoTable
                                             : TableId(response.table_metadata(0).table_id())));
  const auto owners_in = [&](const auto& description) {
    std::map<BucketNumber, stream::NodeId> owners;
    for (const pb::PbBucketMetadata& bucket : description.bucket_metadata()) {
      if (bucket.has_leader_id() &&
          std::ranges::count(response.tablet_servers(), bucket.leader_id(),
                             &pb::PbServerNode::node_id) > 0)
        owners[BucketNumber(bucket.bucket_id())] = bucket.leader_id();
    }
    return owners;
  };
  for (const pb::PbServerNode& node : response.tablet_servers()) {
    const MutexLock lock(addresses_mutex_);
    addresses_[node.node_id()] = AddressOf(node);
  }
  if (request.partitions_id_size() + request.partitions_path_size() == 0)
    return Placement{.owners = owners_in(response.table_metadata(0))};
  for (const pb::PbPartitionMetadata& found : response.partition_metadata()) {
    if (found.table_id() == info().id)
      return Placement{PartitionId(found.partition_id()), found.partition_name(), owners_in(found)};
  }
  return Error(Code::kPartitionNotExist, "table {} has no such partition", info().path.ToString());
}

Address OpenTable::AddressOfNode(stream::NodeId node) {
  const MutexLock lock(addresses_mutex_);
  return addresses_.at(node);
}

Result<Address> OpenTable::LeaderOf(BucketId bucket) {
  ARROW_ASSIGN_OR_RAISE(const stream::NodeId node, OwnerOf(bucket));
  return AddressOfNode(node);
}

std::unique_ptr<stream::BucketServer> OpenTable::ServerOf(stream::NodeId node) {
  return std::make_unique<FlussServer>(*session_, AddressOfNode(node));
}

Result<int64_t> OpenTable::NewWriterId(stream::NodeId node) {
  pb::InitWriterRequest request;
  ToMessage(info().path, request.add_table_path());
  ARROW_ASSIGN_OR_RAISE(const auto response,
                        session_->Call(api::kInitWriter, request, AddressOfNode(node)));
  return response.writer_id();
}

Status OpenTable::CreatePartition(const Properties& spec) {
  pb::CreatePartitionRequest request;
  ToMessage(info().path, request.mutable_table_path());
  ToMessage(spec, request.mutable_partition_spec());
  request.set_ignore_if_not_exists(true);
  return session_->Call(api::kCreatePartition, request).status();
}

Result<std::vector<PartitionId>> OpenTable::ListPartitions(const Properties& spec) {
  pb::ListPartitionInfosRequest request;
  ToMessage(info().path, request.mutable_table_path());
  if (!spec.empty()) ToMessage(spec, request.mutable_partial_partition_spec());
  ARROW_ASSIGN_OR_RAISE(const auto response, session_->Call(api::kListPartitionInfos, request));
  std::vector<PartitionId> ids;
  ids.reserve(response.partitions_info_size());
  for (const pb::PbPartitionInfo& partition : response.partitions_info())
    ids.emplace_back(partition.partition_id());
  return ids;
}

Result<Schema> OpenTable::GetSchema(SchemaId schema_id) {
  pb::GetTableSchemaRequest request;
  ToMessage(info().path, request.mutable_table_path());
  request.set_schema_id(schema_id);
  ARROW_ASSIGN_OR_RAISE(const auto response, session_->Call(api::kGetTableSchema, request));
  return SchemaFromJson(response.schema_json());
}

Result<bool> OpenTable::HasRows(const std::vector<std::string>& columns,
                                const std::string& filter) {
  fluss::Admin admin;
  fluss::detail::Access::StateOf(admin) = session_;
  std::shared_ptr<arrow::RecordBatchReader> reader;
  ARROW_RETURN_NOT_OK(FromPublic(admin.Query(
      ToPublic(info().path), {.columns = columns, .filter = filter, .limit = 1}, reader)));
  ARROW_ASSIGN_OR_RAISE(const auto found, reader->ToRecordBatches());
  return std::ranges::any_of(found, [](const RowsPtr& rows) { return rows->num_rows() > 0; });
}

Status CheckWriterSettings(const fluss::Configuration& config, bool appends) {
  const std::string& assigner = config.writer_bucket_no_key_assigner;
  if (appends && assigner != "sticky" && assigner != "round_robin") {
    return Error(Code::kClient,
                 "writer_bucket_no_key_assigner must be sticky or round_robin, not {}",
                 Excerpt(assigner));
  }
  if (AcksOf(config.writer_acks)) return Status::OK();
  return Error(Code::kInvalidAcks, "writer_acks must be all, -1, 0 or 1, not {}",
               Excerpt(config.writer_acks));
}

Result<std::vector<int>> ChosenColumns(const OpenTable& table, const std::vector<size_t>& indexes,
                                       const std::vector<std::string>& names, Code code) {
  ARROW_ASSIGN_OR_RAISE(std::vector<int> chosen, FindFields(table.columns(), names, code));
  for (const size_t index : indexes) {
    if (index >= table.columns().size())
      return Error(code, "there is no column {}: the table has {}", index, table.columns().size());
    chosen.push_back(static_cast<int>(index));
  }
  return chosen;
}

}  // namespace tarn::client
