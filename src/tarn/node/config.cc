#include "tarn/node/config.h"

#include <algorithm>
#include <thread>

#include <yaml-cpp/yaml.h>

#include "tarn/base/text.h"
#include "tarn/model/secrets.h"
#include "tarn/node/foreign_config.h"
#include "tarn/node/memory_limit.h"
#include "tarn/store/routed_store.h"

namespace tarn {
namespace server_option {

using enum Option::Kind;

constexpr Option kDataDir = Option{"data.dir", kText, "tarn-data"}.Meaning(
    "The [data directory](formats/README.md). Its path cannot hold `#`, `?` or `%`, which lake "
    "readers take for URI syntax.");
constexpr Option kLogFormat = Option{"logging.format", kChoice, "text", "text,json"}.Meaning(
    "Of the server's messages: `text`, or `json` for an object a line");
constexpr Option kDefaultBuckets =
    Option{"default.bucket.number", kCount, "1", "", 1, INT32_MAX}.Meaning(
        "For a table that names none");
constexpr Option kMaxBuckets = Option{"max.bucket.num", kCount, "128000", "", 1, INT32_MAX}.Meaning(
    "Per table, over all of its partitions");
constexpr Option kMaxPartitions =
    Option{"max.partition.num", kCount, "1000", "", 1, INT32_MAX}.Meaning("Per table");
constexpr Option kPartitionCheck =
    Option{"auto-partition.check.interval", kDuration, "1min", "", 100}.Meaning(
        "How often partitions are made ahead and expired");
constexpr Option kNetworkThreads =
    Option{"netty.server.num-network-threads", kCount, "", "", 1, 256}.Meaning(
        "By default half the cores, from 1 to 4");
constexpr Option kWorkerThreads =
    Option{"netty.server.num-worker-threads", kCount, "4", "", 1, 256}.Meaning(
        "For fetches, upserts, lookups and DDL");
constexpr Option kTieringThreads = Option{"lake.tiering.threads", kCount, "2", "", 1, 256}.Meaning(
    "How many tables are tiered at once");
constexpr Option kRoundThreads =
    Option{"lake.tiering.threads-per-table", kCount, "0", "", 0, 256}.Meaning(
        "The most that share one large round, each with about 100 MB. 0 is one for each core, up "
        "to 16. There are fewer if `memory.limit` has no room for them.");
constexpr Option kMaxRequest =
    Option{"netty.server.max-request-size", kBytes, "100mb", "", 1024, 1 << 30}.Meaning(
        "A larger frame ends its connection. It shrinks to a sixteenth of `memory.limit`.");
constexpr Option kSegmentSize = Option{"log.segment.file-size", kBytes, "128mb", "", 1024}.Meaning(
    "The size at which a segment is closed");
constexpr Option kRetentionCheck =
    Option{"log.retention.check-interval", kDuration, "1min", "", 100}.Meaning(
        "The longest time between checkpoints, which also apply `table.log.ttl`; likewise between "
        "flushes of keys");
constexpr Option kMemoryLimit = Option{"memory.limit", kBytes}.Meaning(
    "The node's [resident memory](limits.md#memory), at least `256mb`. By default three quarters "
    "of the cgroup's limit, or of the machine's memory.");
constexpr Option kKeyMemory = Option{"kv.memory.size", kBytes, "384mb", "", 16 << 20}.Meaning(
    "The most for all of RocksDB's caches and write buffers. It shrinks under `memory.limit`.");
constexpr Option kSnapshotReuse = Option{"kv.snapshot.interval", kDuration, "10min"}.Meaning(
    "A [key snapshot](keys.md#key-snapshots) younger than this is given out again, until a "
    "restart");
constexpr Option kSnapshotIdle = Option{"kv.snapshot.idle-time", kDuration, "1h", "", 100}.Meaning(
    "How long a key snapshot is kept after its last use, unless it is leased");
constexpr Option kPurgeInterval = Option{"kv.purge-interval", kDuration, "7d", "", 1000}.Meaning(
    "About how long a [deleted key](maintenance.md#when-a-deleted-key-is-gone) stays in RocksDB's "
    "files. A purge rewrites them all.");
constexpr Option kRemoteDir = Option{"remote.data.dir"}.Meaning(
    "A local path or a [store](stores.md) for closed log segments and key snapshots. Without it "
    "segments stay where they are, and snapshots are in `DATA_DIR/remote`.");
constexpr Option kReplayCache = Option{"lake.replay.cache-size", kBytes, "4gb"}.Meaning(
    "Local disk for the lake rows that [replays](queries.md#replay-from-the-lake) are reading");
constexpr Option kScanIdle = Option{"scan.idle-time", kDuration, "2min", "", 100}.Meaning(
    "A [scan](queries.md) that its client does not read for this long is ended");
constexpr Option kWriterExpiry =
    Option{"server.writer-id.expiration-time", kDuration, "7d", "", 1000}.Meaning(
        "How long an idle writer's sequences are remembered");

constexpr const Option* kAll[] = {
    &kDataDir,       &kMaxPartitions,  &kPartitionCheck, &kLogFormat,      &kDefaultBuckets,
    &kMaxBuckets,    &kNetworkThreads, &kWorkerThreads,  &kTieringThreads, &kRoundThreads,
    &kMaxRequest,    &kSegmentSize,    &kRetentionCheck, &kWriterExpiry,   &kKeyMemory,
    &kSnapshotReuse, &kSnapshotIdle,   &kPurgeInterval,  &kRemoteDir,      &kReplayCache,
    &kScanIdle,      &kMemoryLimit};

}  // namespace server_option

namespace {

std::vector<const Option*> AllSettings() {
  std::vector<const Option*> known(std::begin(server_option::kAll), std::end(server_option::kAll));
  for (const auto more : {ListenerOptions(), HttpConfig::Options(), AccessConfig::Options()})
    std::ranges::copy(more, std::back_inserter(known));
  std::ranges::copy(ClusterSettings::Options(), std::back_inserter(known));
  std::ranges::copy(RemoteLogConfig::Options(), std::back_inserter(known));
  std::ranges::copy(store_option::kAll, std::back_inserter(known));
  std::ranges::copy(lake_option::kAll, std::back_inserter(known));
  return known;
}

/// Sorts the keys into the configuration's parts, and checks each.
Status TakeKeys(const Properties& values, ServerConfig& config) {
  Properties rest;
  for (const auto& [key, value] : values) {
    if (HasNoUse(key)) {
      config.ignored.push_back(key);
      continue;
    }
    config.given.emplace(key, value);
    if (IsLakeKey(key) || IsKeyOfOneListener(key)) continue;
    ARROW_ASSIGN_OR_RAISE(const bool taken, config.remote.Take(key, key, value));
    if (!taken) rest.emplace(key, value);
  }
  return CheckOptions(AllSettings(), rest, "configuration key") & config.remote.Check();
}

/// Tarn logs in to Azure by a signature if it has one, or else by a key, or else by OAuth. Hadoop's
/// `auth.type` is passed over, so it must not name another of those.
Status CheckAzureLogin(const std::string& key, const Properties& values) {
  constexpr std::string_view kAuthType = "fs.azure.account.auth.type";
  const size_t at = key.find(kAuthType);
  if (at == std::string::npos) return Status::OK();
  const std::string& type = values.find(key)->second;
  for (const auto& [name, option] : {std::pair("SAS", &store_option::kAzureSas),
                                     std::pair("SharedKey", &store_option::kAzureKey)}) {
    if (EqualsIgnoreCase(type, name)) break;
    const std::string for_all = key.substr(0, at) + std::string(option->key);
    if (values.contains(for_all) || values.contains(for_all + key.substr(at + kAuthType.size()))) {
      return Error(Code::kInvalidConfig,
                   "'{}' is {}, but Tarn would log in by '{}'; remove one of them", key,
                   Excerpt(type), for_all);
    }
  }
  return Status::OK();
}

/// Refuses settings that would otherwise be accepted, and not do what they say.
Status CheckTakeEffect(const Properties& values, const ServerConfig& config) {
  using namespace lake_option;
  if (!config.access.enabled && !config.access.super_users.empty() &&
      !values.contains("authorizer.enabled")) {
    return Error(Code::kInvalidConfig,
                 "'super.users' sets nobody apart while every user may do everything; set "
                 "'authorizer.enabled' to true, or to false if that is meant");
  }
  if (kUri.IsSet(values) && !kType.IsSet(values) && !kCatalogClass.IsSet(values)) {
    return Error(Code::kInvalidConfig, "'{}' is for a REST catalog; set '{}' to rest", kUri.key,
                 kType.key);
  }
  for (const std::string& key : config.ignored) ARROW_RETURN_NOT_OK(CheckAzureLogin(key, values));
  return config.cluster.enabled() ? CheckFitsCluster(values) : Status::OK();
}

/// Sets the limit, and shrinks the sizes that were given to their shares of it.
Status FitIntoMemory(const Properties& values, ServerConfig& config) {
  using server_option::kMemoryLimit;
  MemoryLimit& limit = config.memory;
  limit.bytes = kMemoryLimit.IsSet(values)
                    ? kMemoryLimit.Number(values)
                    : std::max(UsableMemoryBytes() / 4 * 3, kLeastMemoryLimit);
  if (limit.bytes < kLeastMemoryLimit) {
    return Error(Code::kInvalidConfig, "'{}' is {}, but a node needs at least {}mb",
                 kMemoryLimit.key, Excerpt(kMemoryLimit.Text(values)), kLeastMemoryLimit >> 20);
  }
  limit.ceilings = {
      {MemoryUse::kKeys, static_cast<int64_t>(config.key_memory_bytes)},
      {MemoryUse::kRemoteLogCache, static_cast<int64_t>(config.remote_log.cache_bytes)}};
  const auto share_of = [shares = DivideMemory(limit)](MemoryUse use) {
    return static_cast<uint64_t>(shares[static_cast<size_t>(use)]);
  };
  config.key_memory_bytes = share_of(MemoryUse::kKeys);
  config.remote_log.cache_bytes = share_of(MemoryUse::kRemoteLogCache);
  // A request is held as its frame, as its batches, and in the journal's group.
  config.max_request_bytes = std::min<size_t>(config.max_request_bytes, limit.bytes / 16);
  // The tails may reach eight times `flush_bytes`, which is the other third.
  config.log.max_queued_bytes = share_of(MemoryUse::kLog) / 3 * 2;
  config.log.flush_bytes = share_of(MemoryUse::kLog) / 24;
  config.log.gathers_writers = true;
  constexpr uint64_t kBytesOfTask = 96 << 20;
  config.round_threads = static_cast<int>(
      std::clamp<uint64_t>(share_of(MemoryUse::kRounds) / kBytesOfTask, 1, config.round_threads));
  return Status::OK();
}

Status Flatten(const YAML::Node& map, const std::string& prefix, int& keys, Properties& out) {
  constexpr int kMostKeys = 10'000;    // A few lines of aliases can stand for billions.
  constexpr size_t kLongestKey = 512;  // Also ends an alias that refers to itself.
  for (const auto& entry : map) {
    if (++keys > kMostKeys) return Error(Code::kInvalidConfig, "it has over {} keys", kMostKeys);
    const std::string key = prefix + entry.first.as<std::string>();
    if (entry.second.IsMap() && key.size() < kLongestKey) {
      ARROW_RETURN_NOT_OK(Flatten(entry.second, key + ".", keys, out));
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
  ServerConfig config;
  ARROW_RETURN_NOT_OK(TakeKeys(values, config));
  ARROW_RETURN_NOT_OK(LakeConfig::From(config.given));
  const auto count = [&](const Option& option) { return static_cast<int>(option.Number(values)); };

  config.data_dir = kDataDir.Text(values);
  if (config.data_dir.empty()) return Error(Code::kInvalidConfig, "'{}' is empty", kDataDir.key);
  ARROW_ASSIGN_OR_RAISE(config.listeners, ListenersFrom(values));
  ARROW_ASSIGN_OR_RAISE(config.http, HttpConfig::From(values, config.listeners));
  ARROW_ASSIGN_OR_RAISE(config.access, AccessConfig::From(values));
  config.logs_json = kLogFormat.Text(values) == "json";
  const auto cores = static_cast<int>(std::thread::hardware_concurrency());
  config.network_threads =
      kNetworkThreads.IsSet(values) ? count(kNetworkThreads) : std::clamp(cores / 2, 1, 4);
  config.worker_threads = count(kWorkerThreads);
  config.tiering_threads = count(kTieringThreads);
  config.round_threads = count(kRoundThreads);
  if (config.round_threads == 0)
    config.round_threads = std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, 16);
  config.max_request_bytes = kMaxRequest.Number(values);
  config.log.segment_bytes = kSegmentSize.Number(values);
  config.log.checkpoint_interval = kRetentionCheck.Duration(values);
  config.log.writer_expiry = kWriterExpiry.Duration(values);
  config.key_memory_bytes = kKeyMemory.Number(values);
  config.replay_cache_bytes = kReplayCache.Number(values);
  config.purge_interval = kPurgeInterval.Duration(values);
  config.scan_idle_time = kScanIdle.Duration(values);
  config.snapshots = {.reuse_time = kSnapshotReuse.Duration(values),
                      .idle_time = kSnapshotIdle.Duration(values)};
  if (kRemoteDir.IsSet(values)) {
    ARROW_RETURN_NOT_OK(
        WithContext(NormalizedUri(kRemoteDir.Text(values)).Value(&config.snapshots.root),
                    Quote(kRemoteDir.key, '\'')));
  }
  config.remote_log = RemoteLogConfig::From(values, config.snapshots.root);
  ARROW_ASSIGN_OR_RAISE(config.cluster, ClusterSettings::From(values));
  config.tables = {count(kDefaultBuckets), count(kMaxBuckets), count(kMaxPartitions),
                   kPartitionCheck.Duration(values)};
  ARROW_RETURN_NOT_OK(FitIntoMemory(values, config));
  ARROW_RETURN_NOT_OK(CheckTakeEffect(values, config));
  return config;
}

Result<Properties> ParseConfigYaml(const std::string& text, const std::string& name) {
  return Catching(Code::kInvalidConfig, name, [&]() -> Result<Properties> {
    const YAML::Node root = YAML::Load(text);
    if (!root.IsMap() && !root.IsNull()) {
      return Error(Code::kInvalidConfig, "{}: expected lines of the form 'key: value'", name);
    }
    Properties values;
    int keys = 0;
    ARROW_RETURN_NOT_OK(WithContext(Flatten(root, "", keys, values), name));
    for (auto& [key, value] : values)
      ARROW_RETURN_NOT_OK(WithContext(Substituted(key, value).Value(&value), name));
    return values;
  });
}

std::string SettingsAsMarkdown() {
  std::vector<const Option*> all = AllSettings();
  std::ranges::sort(all, {}, &Option::key);
  std::string text = "| Key | Default | Meaning |\n|---|---|---|\n";
  for (const Option* option : all) {
    text += fmt::format("| `{}` | {} | {} |\n", option->key,
                        option->fallback.empty() ? "" : Quote(option->fallback, '`'), option->help);
  }
  return text;
}

}  // namespace tarn
