#pragma once

#include "tarn/cluster/cluster.pb.h"
#include "tarn/rpc/api.h"

namespace tarn {
namespace api {

inline constexpr Api<pb::GetClusterStatusRequest, pb::GetClusterStatusResponse> kGetClusterStatus{
    20010};

inline constexpr Api<pb::PeerReadRequest, pb::PeerReadResponse> kPeerRead{20011};
inline constexpr Api<pb::PeerExtentsRequest, pb::PeerExtentsResponse> kPeerExtents{20012};
inline constexpr Api<pb::PeerKeysRequest, pb::PeerKeysResponse> kPeerKeys{20013};
inline constexpr Api<pb::PeerTieringRequest, pb::PeerTieringResponse> kPeerTiering{20014};
inline constexpr Api<pb::PeerLastRoundRequest, pb::PeerLastRoundResponse> kPeerLastRound{20015};
inline constexpr Api<pb::PeerHealthRequest, pb::PeerHealthResponse> kPeerHealth{20016};
inline constexpr Api<pb::PeerCorrectKeysRequest, pb::PeerCorrectKeysResponse> kPeerCorrectKeys{
    20017};
inline constexpr Api<pb::PeerLookupRequest, pb::PeerLookupResponse> kPeerLookup{20018};
inline constexpr Api<pb::PeerForwardRequest, pb::PeerForwardResponse> kPeerForward{20019};

}  // namespace api

inline BucketKey FromMessage(const pb::PbBucketKey& key) {
  return {TableId(key.table()), {PartitionId(key.partition()), BucketNumber(key.bucket())}};
}

inline void ToMessage(const BucketKey& key, pb::PbBucketKey* out) {
  out->set_table(key.table);
  out->set_partition(key.id.partition);
  out->set_bucket(key.id.bucket);
}

}  // namespace tarn
