// fluss::Admin.

#include <map>

#include "tarn/base/text.h"
#include "tarn/client/handle.h"
#include "tarn/client/open_table.h"
#include "tarn/client/session.h"
#include "tarn/model/table_json.h"

namespace fluss {
namespace {

namespace api = tarn::api;
namespace pb = tarn::pb;

template <typename Request>
Request RequestFor(const std::optional<TablePath>& path) {
  Request request;
  if (path) tarn::ToMessage(tarn::client::FromPublic(*path), request.mutable_table_path());
  return request;
}

template <typename Request>
Request RequestFor(const std::string& database) {
  Request request;
  request.set_database_name(database);
  return request;
}

using Spec = std::unordered_map<std::string, std::string>;

template <typename Request>
void AddOptionChanges(const OptionChanges& options, Request& request) {
  for (const auto& [key, value] : options) {
    pb::PbAlterConfig& change = *request.add_config_changes();
    change.set_config_key(key);
    if (value) change.set_config_value(*value);
    change.set_op_type(
        static_cast<int32_t>(value ? tarn::ConfigOperation::kSet : tarn::ConfigOperation::kUnset));
  }
  request.set_ignore_if_not_exists(false);
}

template <typename Request>
Request PartitionRequest(const TablePath& path, const Spec& spec, bool forgive) {
  auto request = RequestFor<Request>(path);
  tarn::ToMessage(spec, request.mutable_partition_spec());
  request.set_ignore_if_not_exists(forgive);
  return request;
}

}  // namespace

Result Admin::CreateDatabase(const std::string& database_name, const DatabaseDescriptor& descriptor,
                             bool ignore_if_exists) {
  auto request = RequestFor<pb::CreateDatabaseRequest>(database_name);
  request.set_ignore_if_exists(ignore_if_exists);
  request.set_database_json(tarn::DatabaseToJson(
      {descriptor.comment, {descriptor.properties.begin(), descriptor.properties.end()}}));
  return Run(*this, [&] { return state_->Call(api::kCreateDatabase, request).status(); });
}

Result Admin::DropDatabase(const std::string& database_name, bool ignore_if_not_exists,
                           bool cascade) {
  auto request = RequestFor<pb::DropDatabaseRequest>(database_name);
  request.set_ignore_if_not_exists(ignore_if_not_exists);
  request.set_cascade(cascade);
  return Run(*this, [&] { return state_->Call(api::kDropDatabase, request).status(); });
}

Result Admin::ListDatabases(std::vector<std::string>& out) {
  return Run(*this, [&]() -> tarn::Status {
    ARROW_ASSIGN_OR_RAISE(const auto response, state_->Call(api::kListDatabases, {}));
    out.assign(response.database_name().begin(), response.database_name().end());
    return {};
  });
}

Result Admin::DatabaseExists(const std::string& database_name, bool& out) {
  const auto request = RequestFor<pb::DatabaseExistsRequest>(database_name);
  return Run(*this, [&]() -> tarn::Status {
    ARROW_ASSIGN_OR_RAISE(const auto response, state_->Call(api::kDatabaseExists, request));
    out = response.exists();
    return {};
  });
}

Result Admin::CreateTable(const TablePath& table_path, const TableDescriptor& descriptor,
                          bool ignore_if_exists) {
  auto request = RequestFor<pb::CreateTableRequest>(table_path);
  request.set_ignore_if_exists(ignore_if_exists);
  return Run(*this, [&]() -> tarn::Status {
    ARROW_ASSIGN_OR_RAISE(const auto table, tarn::client::FromPublic(descriptor));
    request.set_table_json(tarn::TableToJson(table));
    return state_->Call(api::kCreateTable, request).status();
  });
}

Result Admin::DropTable(const TablePath& table_path, bool ignore_if_not_exists) {
  auto request = RequestFor<pb::DropTableRequest>(table_path);
  request.set_ignore_if_not_exists(ignore_if_not_exists);
  return Run(*this, [&] { return state_->Call(api::kDropTable, request).status(); });
}

Result Admin::GetTableInfo(const TablePath& table_path, TableInfo& out) {
  return Run(*this, [&]() -> tarn::Status {
    ARROW_ASSIGN_OR_RAISE(const auto info, state_->Describe(tarn::client::FromPublic(table_path)));
    out = tarn::client::ToPublic(info);
    return {};
  });
}

Result Admin::ListTables(const std::string& database_name, std::vector<std::string>& out) {
  const auto request = RequestFor<pb::ListTablesRequest>(database_name);
  return Run(*this, [&]() -> tarn::Status {
    ARROW_ASSIGN_OR_RAISE(const auto response, state_->Call(api::kListTables, request));
    out.assign(response.table_name().begin(), response.table_name().end());
    return {};
  });
}

Result Admin::TableExists(const TablePath& table_path, bool& out) {
  const auto request = RequestFor<pb::TableExistsRequest>(table_path);
  return Run(*this, [&]() -> tarn::Status {
    ARROW_ASSIGN_OR_RAISE(const auto response, state_->Call(api::kTableExists, request));
    out = response.exists();
    return {};
  });
}

Result Admin::GetDatabaseInfo(const std::string& database_name, DatabaseInfo& out) {
  const auto request = RequestFor<pb::GetDatabaseInfoRequest>(database_name);
  return Run(*this, [&]() -> tarn::Status {
    ARROW_ASSIGN_OR_RAISE(const auto response, state_->Call(api::kGetDatabaseInfo, request));
    ARROW_ASSIGN_OR_RAISE(const auto database, tarn::DatabaseFromJson(response.database_json()));
    out = {database_name,
           database.comment,
           {database.custom_properties.begin(), database.custom_properties.end()},
           response.created_time(),
           response.modified_time()};
    return {};
  });
}

Result Admin::AlterDatabase(const std::string& database_name, const OptionChanges& options) {
  auto request = RequestFor<pb::AlterDatabaseRequest>(database_name);
  AddOptionChanges(options, request);
  return Run(*this, [&] { return state_->Call(api::kAlterDatabase, request).status(); });
}

Result Admin::AlterTable(const TablePath& table_path, const OptionChanges& options,
                         const std::vector<Column>& added_columns) {
  auto request = RequestFor<pb::AlterTableRequest>(table_path);
  AddOptionChanges(options, request);
  return Run(*this, [&]() -> tarn::Status {
    for (const Column& given : added_columns) {
      ARROW_ASSIGN_OR_RAISE(const tarn::Field column, tarn::client::FromPublic(given));
      pb::PbAddColumn& added = *request.add_add_columns();
      added.set_column_name(column.name);
      added.set_data_type_json(tarn::TypeToJson(column.type));
      added.set_column_position_type(0);
      if (!column.comment.empty()) added.set_comment(column.comment);
      if (!column.aggregate.empty()) added.set_agg_function_type(column.aggregate);
      for (const auto& [key, value] : column.aggregate_parameters) {
        pb::PbKeyValue& pair = *added.add_agg_function_params();
        pair.set_key(key);
        pair.set_value(value);
      }
    }
    return state_->Call(api::kAlterTable, request).status();
  });
}

Result Admin::CreatePartition(const TablePath& table_path, const Spec& partition_spec,
                              bool ignore_if_exists) {
  const auto request =
      PartitionRequest<pb::CreatePartitionRequest>(table_path, partition_spec, ignore_if_exists);
  return Run(*this, [&] { return state_->Call(api::kCreatePartition, request).status(); });
}

Result Admin::DropPartition(const TablePath& table_path, const Spec& partition_spec,
                            bool ignore_if_not_exists) {
  const auto request =
      PartitionRequest<pb::DropPartitionRequest>(table_path, partition_spec, ignore_if_not_exists);
  return Run(*this, [&] { return state_->Call(api::kDropPartition, request).status(); });
}

Result Admin::PurgePartition(const TablePath& table_path, const Spec& partition_spec) {
  // It takes as long as the lake needs to delete the rows.
  constexpr tarn::Millis kTimeout = std::chrono::days(1);
  auto request = RequestFor<pb::PurgePartitionRequest>(table_path);
  tarn::ToMessage(partition_spec, request.mutable_partition_spec());
  return Run(*this,
             [&] { return state_->Call(api::kPurgePartition, request, {}, kTimeout).status(); });
}

Result Admin::ListPartitionInfos(const TablePath& table_path, std::vector<PartitionInfo>& out) {
  return ListPartitionInfos(table_path, {}, out);
}

Result Admin::ListPartitionInfos(const TablePath& table_path, const Spec& partition_spec,
                                 std::vector<PartitionInfo>& out) {
  auto request = RequestFor<pb::ListPartitionInfosRequest>(table_path);
  if (!partition_spec.empty())
    tarn::ToMessage(partition_spec, request.mutable_partial_partition_spec());
  return Run(*this, [&]() -> tarn::Status {
    ARROW_ASSIGN_OR_RAISE(const auto response, state_->Call(api::kListPartitionInfos, request));
    out.clear();
    for (const pb::PbPartitionInfo& partition : response.partitions_info()) {
      std::vector<std::string> values;
      for (const pb::PbKeyValue& pair : partition.partition_spec().partition_key_values())
        values.push_back(pair.value());
      out.push_back({partition.partition_id(), tarn::Join(values, "$")});
    }
    return {};
  });
}

Result Admin::GetServerNodes(std::vector<ServerNode>& out) {
  return Run(*this, [&]() -> tarn::Status {
    ARROW_ASSIGN_OR_RAISE(const auto response, state_->Metadata({}));
    const auto add = [&](const pb::PbServerNode& node, const char* type, const char* prefix) {
      out.push_back({node.node_id(), node.host(), static_cast<uint32_t>(node.port()), type,
                     prefix + std::to_string(node.node_id())});
    };
    out.clear();
    if (response.has_coordinator_server())
      add(response.coordinator_server(), "CoordinatorServer", "cs-");
    for (const pb::PbServerNode& node : response.tablet_servers()) add(node, "TabletServer", "ts-");
    return {};
  });
}

Result Admin::GetLatestLakeSnapshot(const TablePath& table_path, LakeSnapshot& out) {
  const auto request = RequestFor<pb::GetLakeSnapshotRequest>(table_path);
  return Run(*this, [&]() -> tarn::Status {
    ARROW_ASSIGN_OR_RAISE(const auto response, state_->Call(api::kGetLakeSnapshot, request));
    out = {response.snapshotid()};
    for (const pb::PbLakeSnapshotForBucket& bucket : response.bucket_snapshots()) {
      if (bucket.has_log_offset())
        out.bucket_offsets.push_back({response.table_id(), tarn::BucketOf(bucket).partition,
                                      bucket.bucket_id(), bucket.log_offset()});
    }
    return {};
  });
}

Result Admin::DropLake(const TablePath& table_path, bool with_table) {
  auto request = RequestFor<pb::DropLakeRequest>(table_path);
  request.set_with_stream(with_table);
  return Run(*this, [&] { return state_->Call(api::kDropLake, request).status(); });
}

Result Admin::GetClusterConfig(std::vector<ClusterSetting>& out) {
  return Run(*this, [&]() -> tarn::Status {
    ARROW_ASSIGN_OR_RAISE(const auto response, state_->Call(api::kDescribeClusterConfigs,
                                                            pb::DescribeClusterConfigsRequest()));
    out.clear();
    for (const pb::PbDescribeConfig& entry : response.configs())
      out.push_back({entry.config_key(), entry.config_value(),
                     entry.config_source() == "DYNAMIC_SERVER_CONFIG"});
    return tarn::Status::OK();
  });
}

Result Admin::AlterClusterConfig(const std::map<std::string, std::optional<std::string>>& changes) {
  pb::AlterClusterConfigsRequest request;
  for (const auto& [key, value] : changes) {
    pb::PbAlterConfig& change = *request.add_alter_configs();
    change.set_config_key(key);
    if (value) change.set_config_value(*value);
    change.set_op_type(
        static_cast<int>(value ? tarn::ConfigOperation::kSet : tarn::ConfigOperation::kUnset));
  }
  return Run(*this, [&] { return state_->Call(api::kAlterClusterConfigs, request).status(); });
}

Result Admin::ListOffsets(const TablePath& table_path, const std::vector<int32_t>& bucket_ids,
                          const OffsetSpec& offset_spec,
                          std::unordered_map<int32_t, int64_t>& out) {
  return ListPartitionOffsets(table_path, "", bucket_ids, offset_spec, out);
}

Result Admin::ListPartitionOffsets(const TablePath& table_path, const std::string& partition_name,
                                   const std::vector<int32_t>& bucket_ids,
                                   const OffsetSpec& offset_spec,
                                   std::unordered_map<int32_t, int64_t>& out) {
  const tarn::stream::OffsetSpec spec{static_cast<tarn::stream::OffsetSpec::Kind>(offset_spec.type),
                                      offset_spec.timestamp};
  const std::vector<tarn::BucketNumber> buckets(bucket_ids.begin(), bucket_ids.end());
  const auto ask = [&]() -> tarn::Result<tarn::stream::Offsets> {
    ARROW_ASSIGN_OR_RAISE(const auto table, tarn::client::OpenTable::Open(
                                                state_, tarn::client::FromPublic(table_path)));
    ARROW_ASSIGN_OR_RAISE(const tarn::PartitionId partition,
                          table->IdOfPartition(partition_name, false));
    return table->ListOffsets(partition, buckets, spec);
  };
  return Run(*this, [&]() -> tarn::Status {
    // A bucket may be on its way to another node.
    ARROW_ASSIGN_OR_RAISE(const auto offsets,
                          tarn::stream::RetryingWhile(tarn::client::IsPassing,
                                                      state_->request_timeout(), INT64_MAX, ask));
    out.clear();
    for (const auto& [bucket, offset] : offsets) out[bucket] = offset;
    return {};
  });
}

Result Admin::SyncLake(const std::optional<TablePath>& table_path, uint64_t timeout_ms) {
  const auto request = RequestFor<pb::SyncLakeRequest>(table_path);
  return Run(*this, [&] {
    return state_->Call(api::kSyncLake, request, {}, tarn::client::Bounded(timeout_ms)).status();
  });
}

Result Admin::CompactLake(const std::optional<TablePath>& table_path, const LakeOrder& order,
                          uint64_t timeout_ms) {
  auto request = RequestFor<pb::CompactLakeRequest>(table_path);
  request.mutable_sort_by()->Assign(order.columns.begin(), order.columns.end());
  request.set_z_order(order.z_order);
  return Run(*this, [&] {
    return state_->Call(api::kCompactLake, request, {}, tarn::client::Bounded(timeout_ms)).status();
  });
}

Result Admin::GetLakeStatus(const std::optional<TablePath>& table_path,
                            std::vector<LakeStatus>& out) {
  const auto request = RequestFor<pb::GetLakeStatusRequest>(table_path);
  return Run(*this, [&]() -> tarn::Status {
    ARROW_ASSIGN_OR_RAISE(const auto response, state_->Call(api::kGetLakeStatus, request));
    out.clear();
    for (const pb::PbLakeStatus& table : response.tables()) {
      out.push_back({tarn::client::ToPublic(tarn::FromMessage(table.table_path())), table.format(),
                     table.location(), table.layout(), table.partition_spec(),
                     table.has_snapshot_id() ? std::optional(table.snapshot_id()) : std::nullopt,
                     table.lag_rows(), table.rows_only_in_lake(), table.set_aside_rows(),
                     table.error(), table.mode(), table.warning()});
    }
    return {};
  });
}

}  // namespace fluss
