#pragma once

// A cluster's own keys. docs/formats/cluster.md describes them.

#include <cstdint>
#include <string>

#include <fmt/format.h>

namespace tarn::etcd_key {

/// All under this prefix is what every node watches.
inline constexpr char kWatched[] = "cluster/";
inline constexpr char kNodes[] = "cluster/node/";
inline constexpr char kBuckets[] = "cluster/buckets/";
inline constexpr char kTiering[] = "cluster/tiering/";
inline constexpr char kTogether[] = "cluster/together/";
inline constexpr char kVersion[] = "cluster/version";
inline constexpr char kChanged[] = "cluster/changed";
inline constexpr char kHold[] = "cluster/hold";
inline constexpr char kCollected[] = "cluster/collected";

inline constexpr char kSessions[] = "session/";
inline constexpr char kSeen[] = "seen/";
inline constexpr char kDdlLock[] = "ddl-lock";
inline constexpr char kSecret[] = "cluster-secret";
inline constexpr char kImporting[] = "importing";
inline constexpr char kStale[] = "older-than-store";
inline constexpr char kNodeCounter[] = "node";

inline std::string Node(int32_t node) { return fmt::format("{}{}", kNodes, node); }
inline std::string Together(int64_t owner) { return fmt::format("{}{}", kTogether, owner); }
inline std::string Seen(int32_t node) { return fmt::format("{}{}", kSeen, node); }
inline std::string Session(int32_t node) { return fmt::format("{}{}/", kSessions, node); }
inline std::string Alive(int32_t node) { return Session(node) + "alive"; }
inline std::string Sequence(int32_t node) { return Session(node) + "turn"; }
inline std::string Journal(int32_t node) { return Session(node) + "journal"; }
inline std::string Checkpoint(int32_t node) { return Session(node) + "image"; }

}  // namespace tarn::etcd_key
