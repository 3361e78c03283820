#include "tarn/node/remote_log.h"

#include "tarn/tables/local_limits.h"

namespace tarn {
namespace {

// docs/formats/metadata.md describes these.
constexpr char kLogIdKey[] = "log-id";
constexpr char kRemoteRootKey[] = "remote-root";

constexpr Option kRemoteCache =
    Option{"remote.log.cache-size", Option::Kind::kBytes, "128mb", "", 4 << 20}.Meaning(
        "The most memory for what was last read of [remote segments](stores.md#remote-storage). It "
        "shrinks under `memory.limit`.");
constexpr Option kRemoteInterval =
    Option{"remote.log.task-interval-duration", Option::Kind::kDuration, "10s", "", 100}.Meaning(
        "How often closed segments are moved to `remote.data.dir`");

/// Table ids repeat between servers, which may share a `remote.data.dir`.
Result<std::string> LogIdOf(MetaStore& meta, Random& random) {
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto entry, meta.Get(kLogIdKey));
    if (entry) return entry->value;
    ARROW_RETURN_NOT_OK(meta.Commit({{{kLogIdKey, 0}}, {{kLogIdKey, random.NextUuid()}}}));
  }
}

}  // namespace

RemoteLogConfig RemoteLogConfig::From(const Properties& values, std::string root) {
  return {std::move(root), static_cast<uint64_t>(kRemoteCache.Number(values)),
          kRemoteInterval.Duration(values)};
}

std::span<const Option* const> RemoteLogConfig::Options() {
  static constexpr const Option* kOptions[] = {&kRemoteCache, &kRemoteInterval};
  return kOptions;
}

Result<std::unique_ptr<RemoteLog>> RemoteLog::Open(const RemoteLogConfig& config, MetaStore& meta,
                                                   ObjectStore& store, Random& random) {
  constexpr int kLoaders = 2, kMostWaiting = 62;
  std::unique_ptr<RemoteLog> log(new RemoteLog(config, meta));
  if (config.root.empty()) return log;
  ARROW_ASSIGN_OR_RAISE(const std::string id, LogIdOf(meta, random));
  log->segments_.emplace(
      store, fmt::format("{}/log/{}", config.root, id),
      log->loaders_.emplace("remote-read", kLoaders, ThreadPool::Priority::kNormal, kMostWaiting),
      config.cache_bytes);
  return log;
}

Result<bool> RemoteLog::LacksAllSegments(const LogStore& log) {
  if (!segments_ || !log.HasRemoteSegments()) return false;
  ARROW_ASSIGN_OR_RAISE(const auto names, segments_->store().List(segments_->root(), ""));
  return names.empty();
}

Status RemoteLog::CheckPresent(const LogStore& log) {
  ARROW_ASSIGN_OR_RAISE(const bool lacks_all, LacksAllSegments(log));
  if (!lacks_all) return Status::OK();
  return Error(Code::kInvalidConfig,
               "none of the log's remote segments is in {}. Check 'remote.data.dir' and its mount, "
               "or give them up with --force",
               config_.root);
}

Status RemoteLog::Start(LogStore& log, const Tables& tables) {
  if (!segments_) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto before, meta_.Get(kRemoteRootKey));
  if (before && before->value != config_.root) {
    ARROW_ASSIGN_OR_RAISE(const bool lacks_all, LacksAllSegments(log));
    if (lacks_all) {
      return Error(Code::kInvalidConfig,
                   "segments of the log are in {}, and not in {}; copy them there, or set "
                   "'remote.data.dir' as it was",
                   before->value, config_.root);
    }
  }
  if (!before || before->value != config_.root)
    ARROW_RETURN_NOT_OK(meta_.Apply({kRemoteRootKey, config_.root}));
  MakeOffloader(log, tables).KeepRunning(uploader_.emplace("offload", 1), config_.interval);
  return Status::OK();
}

Offloader& RemoteLog::MakeOffloader(LogStore& log, const Tables& tables) {
  return offloader_.emplace(log,
                            [&tables](const BucketKey& key) { return LocalLimitsOf(tables, key); });
}

void RemoteLog::Interrupt() {
  if (offloader_) offloader_->Stop();
}

void RemoteLog::Stop() {
  Interrupt();
  if (uploader_) uploader_->Stop();
  if (loaders_) loaders_->Stop();
}

}  // namespace tarn
