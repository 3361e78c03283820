#include "tarn/server/config.h"

#include <algorithm>
#include <thread>

#include <yaml-cpp/yaml.h>

#include "tarn/base/text.h"
#include "tarn/store/local_object_store.h"

namespace tarn {
namespace server_option {

using enum Option::Kind;

constexpr Option kDataDir{"data.dir", kText, "tarn-data"};
constexpr Option kHttp{"http.listener", kText, "127.0.0.1:9124"};
constexpr Option kDefaultBuckets{"default.bucket.number", kCount, "1", "", 1, INT32_MAX};
constexpr Option kMaxBuckets{"max.bucket.num", kCount, "128000", "", 1, INT32_MAX};
constexpr Option kMaxPartitions{"max.partition.num", kCount, "1000", "", 1, INT32_MAX};
constexpr Option kPartitionCheck{"auto-partition.check.interval", kDuration, "1min", "", 100};
constexpr Option kNetworkThreads{"netty.server.num-network-threads", kCount, "", "", 1, 256};
constexpr Option kWorkerThreads{"netty.server.num-worker-threads", kCount, "4", "", 1, 256};
constexpr Option kTieringThreads{"lake.tiering.threads", kCount, "2", "", 1, 256};
constexpr Option kMaxRequest{"netty.server.max-request-size", kBytes, "100mb", "", 1024, 1 << 30};
constexpr Option kSegmentSize{"log.segment.file-size", kBytes, "128mb", "", 1024};
constexpr Option kRetentionCheck{"log.retention.check-interval", kDuration, "1min", "", 100};
constexpr Option kKeyMemory{"kv.memory.size", kBytes, "384mb", "", 16 << 20};
constexpr Option kSnapshotReuse{"kv.snapshot.interval", kDuration, "10min"};
constexpr Option kSnapshotIdle{"kv.snapshot.idle-time", kDuration, "1h", "", 100};
constexpr Option kRemoteDir{"remote.data.dir"};
constexpr Option kWriterExpiry{"server.writer-id.expiration-time", kDuration, "7d", "", 1000};

constexpr const Option* kAll[] = {
    &kDataDir,      &kMaxPartitions,  &kPartitionCheck, &kHttp,           &kDefaultBuckets,
    &kMaxBuckets,   &kNetworkThreads, &kWorkerThreads,  &kTieringThreads, &kMaxRequest,
    &kSegmentSize,  &kRetentionCheck, &kWriterExpiry,   &kKeyMemory,      &kSnapshotReuse,
    &kSnapshotIdle, &kRemoteDir};

}  // namespace server_option

namespace {

Status CheckKeys(Properties values) {
  std::erase_if(values, [](const auto& entry) { return IsKeyOfOneListener(entry.first); });
  std::vector<const Option*> known(std::begin(server_option::kAll), std::end(server_option::kAll));
  std::ranges::copy(ListenerOptions(), std::back_inserter(known));
  return CheckOptions(known, values, "configuration key");
}

Status Flatten(const YAML::Node& map, const std::string& prefix, Properties& out) {
  constexpr size_t kLongestKey = 512;  // Also ends an alias that refers to itself.
  for (const auto& entry : map) {
    const std::string key = prefix + entry.first.as<std::string>();
    if (entry.second.IsMap() && key.size() < kLongestKey) {
      ARROW_RETURN_NOT_OK(Flatten(entry.second, key + ".", out));
    } else if (!entry.second.IsScalar()) {
      return Error(Code::kInvalidConfig, "{} needs a single value", Excerpt(key));
    } else if (!out.emplace(key, entry.second.Scalar()).second) {
      return Error(Code::kInvalidConfig, "{} is set twice", Excerpt(key));
    }
  }
  return Status::OK();
}

}  // namespace

Result<ServerConfig> ServerConfig::From(const Properties& values) {
  using namespace server_option;
  ARROW_RETURN_NOT_OK(CheckKeys(values));
  const auto count = [&](const Option& option) { return static_cast<int>(option.Number(values)); };

  ServerConfig config{.data_dir = kDataDir.Text(values)};
  if (config.data_dir.empty()) return Error(Code::kInvalidConfig, "'{}' is empty", kDataDir.key);
  ARROW_ASSIGN_OR_RAISE(config.listeners, ListenersFrom(values));
  const auto http = ParseListener(kHttp.Text(values));
  ARROW_RETURN_NOT_OK(WithContext(http.status(), Quote(kHttp.key, '\'')));
  config.http = http->bind;
  const auto cores = static_cast<int>(std::thread::hardware_concurrency());
  config.network_threads =
      kNetworkThreads.IsSet(values) ? count(kNetworkThreads) : std::clamp(cores / 2, 1, 4);
  config.worker_threads = count(kWorkerThreads);
  config.tiering_threads = count(kTieringThreads);
  config.max_request_bytes = kMaxRequest.Number(values);
  config.log.segment_bytes = kSegmentSize.Number(values);
  config.log.checkpoint_interval = kRetentionCheck.Duration(values);
  config.log.writer_expiry = kWriterExpiry.Duration(values);
  config.key_memory_bytes = kKeyMemory.Number(values);
  config.snapshots = {.reuse_time = kSnapshotReuse.Duration(values),
                      .idle_time = kSnapshotIdle.Duration(values)};
  if (kRemoteDir.IsSet(values)) {
    const auto path = LocalPathOf(kRemoteDir.Text(values));
    ARROW_RETURN_NOT_OK(WithContext(path.status(), Quote(kRemoteDir.key, '\'')));
    config.snapshots.root = "file://" + *path;
  }
  config.tables = {count(kDefaultBuckets), count(kMaxBuckets), count(kMaxPartitions),
                   kPartitionCheck.Duration(values)};
  return config;
}

Result<Properties> ParseConfigYaml(const std::string& text, const std::string& name) {
  return Catching(Code::kInvalidConfig, name, [&]() -> Result<Properties> {
    const YAML::Node root = YAML::Load(text);
    if (!root.IsMap() && !root.IsNull()) {
      return Error(Code::kInvalidConfig, "{}: expected lines of the form 'key: value'", name);
    }
    Properties values;
    ARROW_RETURN_NOT_OK(WithContext(Flatten(root, "", values), name));
    return values;
  });
}

}  // namespace tarn
