#pragma once

#include "tarn/backup/backup.pb.h"
#include "tarn/rpc/api.h"

namespace tarn {
namespace api {

inline constexpr Api<pb::BeginBackupRequest, pb::BeginBackupResponse> kBeginBackup{20030};
inline constexpr Api<pb::ReadBackupRequest, pb::ReadBackupResponse> kReadBackup{20031};

}  // namespace api

namespace backup {

inline constexpr int32_t kVersion = 1;
/// About how much one read gives, and one object holds.
inline constexpr size_t kPieceBytes = 4 << 20;

inline BucketKey KeyOf(const pb::PbBackupBucket& bucket) {
  return {TableId(bucket.table()),
          {PartitionId(bucket.partition()), BucketNumber(bucket.bucket())}};
}

}  // namespace backup
}  // namespace tarn
