#include "tarn/client/open_table.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <thread>
#include "tarn/model/partition_name.h"
#include "tarn/model/table_json.h"
#include "tarn/record/arrow_layout.h"
#include "tarn/record/kv_batch.h"
#include "tarn/record/stored_times.h"

namespace tarn::client {

OpenTable::OpenTable(std::shared_ptr<Session> session, TableInfo info)
    : session_(std::move(session)),
      info_(std::move(info)),
      schema_(ToArrowSchema(columns())),
      stored_columns_(StoredColumnsOf(columns(), descriptor().schema.primary_key)),
      schemas_{{info_.schema_id, columns()}} {}

Result<std::shared_ptr<OpenTable>> OpenTable::Open(std::shared_ptr<Session> session,
                                                   const TablePath& path) {
  ARROW_ASSIGN_OR_RAISE(TableInfo info, session->Describe(path));
  return std::shared_ptr<OpenTable>(new OpenTable(std::move(session), std::move(info)));
}

Status OpenTable::CheckBucket(BucketId bucket) const {
  if (IsPartitioned() == (bucket.partition == kNoPartition)) {
    return Error(
        Code::kClient, "{} is {}", info_.path.ToString(),
        IsPartitioned() ? "partitioned, so the call needs a partition" : "not partitioned");
  }
  const int buckets = descriptor().bucket_count;
  if (bucket.bucket >= 0 && bucket.bucket < buckets) return Status::OK();
  return Error(Code::kClient, "there is no bucket {}: {} has buckets 0 to {}", bucket.bucket,
               info_.path.ToString(), buckets - 1);
}

Result<PartitionId> OpenTable::Learn(pb::MetadataRequest request) {
  ToMessage(info_.path, request.add_table_path());
  const bool for_partition = request.partitions_id_size() + request.partitions_path_size() > 0;
  ARROW_ASSIGN_OR_RAISE(const auto response, session_->Metadata(request));
  if (response.table_metadata().empty() || response.table_metadata(0).table_id() != info_.id) {
    return Error(Code::kTableNotExist, "table {} was dropped and created again; open it again",
                 info_.path.ToString());
  }
  std::map<int32_t, Address> nodes;
  for (const pb::PbServerNode& node : response.tablet_servers())
    nodes[node.node_id()] = AddressOf(node);
  const MutexLock lock(mutex_);
  const auto learn = [&](PartitionId partition, const auto& description) {
    mutex_.AssumeHeld();
    for (const pb::PbBucketMetadata& bucket : description.bucket_metadata()) {
      const auto node = nodes.find(bucket.leader_id());
      if (bucket.has_leader_id() && node != nodes.end())
        leaders_[{partition, BucketNumber(bucket.bucket_id())}] = node->second;
    }
    return partition;
  };
  if (!for_partition) return learn(kNoPartition, response.table_metadata(0));
  for (const pb::PbPartitionMetadata& partition : response.partition_metadata()) {
    if (partition.table_id() != info_.id) continue;
    return partition_ids_[partition.partition_name()] =
               learn(PartitionId(partition.partition_id()), partition);
  }
  return Error(Code::kPartitionNotExist, "table {} has no such partition", info_.path.ToString());
}

Result<Address> OpenTable::LeaderOf(BucketId bucket) {
  const auto known = [&]() -> std::optional<Address> {
    const MutexLock lock(mutex_);
    const auto found = leaders_.find(bucket);
    return found == leaders_.end() ? std::nullopt : std::optional(found->second);
  };
  if (auto leader = known()) return *std::move(leader);
  pb::MetadataRequest request;
  if (bucket.partition != kNoPartition) request.add_partitions_id(bucket.partition);
  ARROW_RETURN_NOT_OK(Learn(std::move(request)));
  if (auto leader = known()) return *std::move(leader);
  return Error(Code::kNotLeader, "{} of {} has no server", bucket.ToString(),
               info_.path.ToString());
}

Result<PartitionId> OpenTable::IdOfPartition(const std::string& name, bool create) {
  if (name.empty()) return kNoPartition;
  {
    const MutexLock lock(mutex_);
    if (const auto found = partition_ids_.find(name); found != partition_ids_.end())
      return found->second;
  }
  pb::MetadataRequest request;
  pb::PbPhysicalTablePath& path = *request.add_partitions_path();
  path.set_database_name(info_.path.database);
  path.set_table_name(info_.path.table);
  path.set_partition_name(name);
  auto id = Learn(request);
  if (!create || CodeOf(id.status()) != Code::kPartitionNotExist) return id;

  // This checks the table's id first, so that the partition is not made in a table that has
  // replaced this one.
  ARROW_RETURN_NOT_OK(Learn({}));
  pb::CreatePartitionRequest creation;
  ToMessage(info_.path, creation.mutable_table_path());
  ToMessage(PartitionNamer(descriptor()).SpecOf(name), creation.mutable_partition_spec());
  creation.set_ignore_if_not_exists(true);
  ARROW_RETURN_NOT_OK(session_->Call(api::kCreatePartition, creation));
  // A cluster takes a moment to tell all of its servers.
  const Instant deadline = Now() + session_->request_timeout();
  for (id = Learn(request); CodeOf(id.status()) == Code::kPartitionNotExist && Now() < deadline;
       id = Learn(request)) {
    std::this_thread::sleep_for(kRetryPause);
  }
  return id;
}

void OpenTable::Forget() {
  const MutexLock lock(mutex_);
  leaders_.clear();
  partition_ids_.clear();
}

Result<std::vector<Field>> OpenTable::ColumnsOf(SchemaId schema_id) {
  {
    const MutexLock lock(mutex_);
    if (const auto found = schemas_.find(schema_id); found != schemas_.end()) return found->second;
  }
  pb::GetTableSchemaRequest request;
  ToMessage(info_.path, request.mutable_table_path());
  request.set_schema_id(schema_id);
  ARROW_ASSIGN_OR_RAISE(const auto response, session_->Call(api::kGetTableSchema, request));
  ARROW_RETURN_NOT_OK(Learn({}));  // The path must still be this table's.
  ARROW_ASSIGN_OR_RAISE(Schema schema, SchemaFromJson(response.schema_json()));
  ARROW_RETURN_NOT_OK(ValidateFields(schema.columns));
  for (size_t i = 0; i < std::min(schema.columns.size(), columns().size()); ++i) {
    if (schema.columns[i].type.ToSql() != columns()[i].type.ToSql()) {
      return Error(Code::kClient, "schema {} of {} differs by more than added columns", schema_id,
                   info_.path.ToString());
    }
  }
  const MutexLock lock(mutex_);
  return schemas_[schema_id] = std::move(schema.columns);
}

Result<RowsPtr> OpenTable::RowsOfValues(const std::vector<std::string_view>& values,
                                        const std::vector<Field>& wanted) {
  ARROW_ASSIGN_OR_RAISE(const auto builder, BatchBuilder::Make(ToArrowSchema(wanted)));
  RowParser parser(KvRowFormatOf(descriptor()), kMaxDecodedBatchBytes);
  std::map<int, std::vector<Field>> others;
  for (const std::string_view bytes : values) {
    ARROW_ASSIGN_OR_RAISE(const KvValue value, KvValue::Parse(bytes));
    const bool is_own = value.schema_id == info_.schema_id;
    if (!is_own && !others.contains(value.schema_id)) {
      ARROW_ASSIGN_OR_RAISE(others[value.schema_id], ColumnsOf(value.schema_id));
      std::vector<Field>& other = others[value.schema_id];
      std::copy_n(wanted.begin(), std::min(wanted.size(), other.size()), other.begin());
    }
    ARROW_ASSIGN_OR_RAISE(auto row,
                          parser.Parse(is_own ? wanted : others[value.schema_id], value.row));
    row.resize(columns().size());
    ARROW_RETURN_NOT_OK(builder->Append(row));
  }
  return builder->Finish();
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
