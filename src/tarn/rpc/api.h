#pragma once

#include <cstdint>
#include <string_view>

#include "tarn/base/status.h"
#include "tarn/model/table.h"
#include "tarn/rpc/error_codes.h"
#include "tarn/rpc/fluss.pb.h"
#include "tarn/rpc/tarn.pb.h"

namespace tarn {

/// A call: its key on the wire, its two messages, and the highest version that Tarn speaks.
template <typename RequestType, typename ResponseType>
struct Api {
  using Request = RequestType;
  using Response = ResponseType;
  int16_t key;
  int16_t max_version = 0;
};

namespace api {

inline constexpr Api<pb::ApiVersionsRequest, pb::ApiVersionsResponse> kApiVersions{1000};
inline constexpr Api<pb::CreateDatabaseRequest, pb::CreateDatabaseResponse> kCreateDatabase{1001};
inline constexpr Api<pb::DropDatabaseRequest, pb::DropDatabaseResponse> kDropDatabase{1002};
inline constexpr Api<pb::ListDatabasesRequest, pb::ListDatabasesResponse> kListDatabases{1003};
inline constexpr Api<pb::DatabaseExistsRequest, pb::DatabaseExistsResponse> kDatabaseExists{1004};
inline constexpr Api<pb::CreateTableRequest, pb::CreateTableResponse> kCreateTable{1005};
inline constexpr Api<pb::DropTableRequest, pb::DropTableResponse> kDropTable{1006};
inline constexpr Api<pb::GetTableInfoRequest, pb::GetTableInfoResponse> kGetTableInfo{1007};
inline constexpr Api<pb::ListTablesRequest, pb::ListTablesResponse> kListTables{1008};
inline constexpr Api<pb::ListPartitionInfosRequest, pb::ListPartitionInfosResponse>
    kListPartitionInfos{1009};
inline constexpr Api<pb::TableExistsRequest, pb::TableExistsResponse> kTableExists{1010};
inline constexpr Api<pb::GetTableSchemaRequest, pb::GetTableSchemaResponse> kGetTableSchema{1011};
inline constexpr Api<pb::MetadataRequest, pb::MetadataResponse> kGetMetadata{1012};
inline constexpr Api<pb::ProduceLogRequest, pb::ProduceLogResponse> kProduceLog{1014};
inline constexpr Api<pb::FetchLogRequest, pb::FetchLogResponse> kFetchLog{1015};
inline constexpr Api<pb::PutKvRequest, pb::PutKvResponse> kPutKv{1016, 2};
inline constexpr Api<pb::LookupRequest, pb::LookupResponse> kLookup{1017, 1};
inline constexpr Api<pb::ListOffsetsRequest, pb::ListOffsetsResponse> kListOffsets{1021};
inline constexpr Api<pb::GetLatestKvSnapshotsRequest, pb::GetLatestKvSnapshotsResponse>
    kGetLatestKvSnapshots{1023};
inline constexpr Api<pb::GetKvSnapshotMetadataRequest, pb::GetKvSnapshotMetadataResponse>
    kGetKvSnapshotMetadata{1024};
inline constexpr Api<pb::GetFileSystemSecurityTokenRequest, pb::GetFileSystemSecurityTokenResponse>
    kGetFileSystemSecurityToken{1025};
inline constexpr Api<pb::InitWriterRequest, pb::InitWriterResponse> kInitWriter{1026};
inline constexpr Api<pb::GetLakeSnapshotRequest, pb::GetLakeSnapshotResponse> kGetLakeSnapshot{
    1032};
inline constexpr Api<pb::LimitScanRequest, pb::LimitScanResponse> kLimitScan{1033};
inline constexpr Api<pb::PrefixLookupRequest, pb::PrefixLookupResponse> kPrefixLookup{1034, 1};
inline constexpr Api<pb::GetDatabaseInfoRequest, pb::GetDatabaseInfoResponse> kGetDatabaseInfo{
    1035};
inline constexpr Api<pb::CreatePartitionRequest, pb::CreatePartitionResponse> kCreatePartition{
    1036};
inline constexpr Api<pb::DropPartitionRequest, pb::DropPartitionResponse> kDropPartition{1037};
inline constexpr Api<pb::AuthenticateRequest, pb::AuthenticateResponse> kAuthenticate{1038};
inline constexpr Api<pb::CreateAclsRequest, pb::CreateAclsResponse> kCreateAcls{1039};
inline constexpr Api<pb::ListAclsRequest, pb::ListAclsResponse> kListAcls{1040};
inline constexpr Api<pb::DropAclsRequest, pb::DropAclsResponse> kDropAcls{1041};
inline constexpr Api<pb::AlterTableRequest, pb::AlterTableResponse> kAlterTable{1044};
inline constexpr Api<pb::DescribeClusterConfigsRequest, pb::DescribeClusterConfigsResponse>
    kDescribeClusterConfigs{1045};
inline constexpr Api<pb::AlterClusterConfigsRequest, pb::AlterClusterConfigsResponse>
    kAlterClusterConfigs{1046};
inline constexpr Api<pb::RegisterProducerOffsetsRequest, pb::RegisterProducerOffsetsResponse>
    kRegisterProducerOffsets{1053};
inline constexpr Api<pb::GetProducerOffsetsRequest, pb::GetProducerOffsetsResponse>
    kGetProducerOffsets{1054};
inline constexpr Api<pb::DeleteProducerOffsetsRequest, pb::DeleteProducerOffsetsResponse>
    kDeleteProducerOffsets{1055};
inline constexpr Api<pb::AcquireKvSnapshotLeaseRequest, pb::AcquireKvSnapshotLeaseResponse>
    kAcquireKvSnapshotLease{1056};
inline constexpr Api<pb::ReleaseKvSnapshotLeaseRequest, pb::ReleaseKvSnapshotLeaseResponse>
    kReleaseKvSnapshotLease{1057};
inline constexpr Api<pb::DropKvSnapshotLeaseRequest, pb::DropKvSnapshotLeaseResponse>
    kDropKvSnapshotLease{1058};
inline constexpr Api<pb::GetTableStatsRequest, pb::GetTableStatsResponse> kGetTableStats{1059};
inline constexpr Api<pb::AlterDatabaseRequest, pb::AlterDatabaseResponse> kAlterDatabase{1060};
inline constexpr Api<pb::ScanKvRequest, pb::ScanKvResponse> kScanKv{1061};

inline constexpr Api<pb::SyncLakeRequest, pb::SyncLakeResponse> kSyncLake{20000};
inline constexpr Api<pb::GetLakeStatusRequest, pb::GetLakeStatusResponse> kGetLakeStatus{20001};
inline constexpr Api<pb::DropLakeRequest, pb::DropLakeResponse> kDropLake{20002};
inline constexpr Api<pb::CompactLakeRequest, pb::CompactLakeResponse> kCompactLake{20003};
inline constexpr Api<pb::OpenScanRequest, pb::OpenScanResponse> kOpenScan{20004};
inline constexpr Api<pb::ReadScanRequest, pb::ReadScanResponse> kReadScan{20005};
inline constexpr Api<pb::PurgePartitionRequest, pb::PurgePartitionResponse> kPurgePartition{20006};
inline constexpr Api<pb::AttachLakeRequest, pb::AttachLakeResponse> kAttachLake{20007};

}  // namespace api

/// A fetch from this offset starts at the earliest one.
inline constexpr int64_t kEarliestOffset = -2;

/// ListOffsetsRequest.offset_type.
enum class OffsetQuery { kEarliest, kLatest, kByTime };

inline TablePath FromMessage(const pb::PbTablePath& path) {
  return {std::string(path.database_name()), std::string(path.table_name())};
}

inline void ToMessage(const TablePath& path, pb::PbTablePath* out) {
  out->set_database_name(path.database);
  out->set_table_name(path.table);
}

inline Properties FromMessage(const pb::PbPartitionSpec& spec) {
  Properties values;
  for (const pb::PbKeyValue& pair : spec.partition_key_values()) values[pair.key()] = pair.value();
  return values;
}

/// `spec` has pairs of a key and its value. Clients name a partition in this order.
template <typename Pairs>
void ToMessage(const Pairs& spec, pb::PbPartitionSpec* out) {
  for (const auto& [key, value] : spec) {
    pb::PbKeyValue& pair = *out->add_partition_key_values();
    pair.set_key(key);
    pair.set_value(value);
  }
}

/// PbAlterConfig.op_type.
enum class ConfigOperation { kSet, kUnset };

/// For the messages that name a bucket.
template <typename Message>
BucketId BucketOf(const Message& message) {
  return {message.has_partition_id() ? PartitionId(message.partition_id()) : kNoPartition,
          BucketNumber(message.bucket_id())};
}

template <typename Message>
void SetBucket(Message& message, BucketId id) {
  if (id.partition != kNoPartition) message.set_partition_id(id.partition);
  message.set_bucket_id(id.bucket);
}

/// For the messages that can carry an error. Success leaves the fields absent.
template <typename Message>
void SetError(Message& message, const Status& status) {
  if (status.ok()) return;
  message.set_error_code(FlussCodeOf(status));
  message.set_error_message(status.message());
}

template <typename Message>
Status ErrorOf(const Message& message) {
  return FromFlussCode(message.error_code(), std::string(message.error_message()));
}

}  // namespace tarn
