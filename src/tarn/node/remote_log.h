#pragma once

#include <memory>
#include <optional>
#include <span>

#include "tarn/log/offloader.h"
#include "tarn/store/store_settings.h"
#include "tarn/tables/tables.h"

namespace tarn {

struct RemoteLogConfig {
  std::string root;  ///< `remote.data.dir` as a URI. Without it, segments stay on disk.
  uint64_t cache_bytes = 0;
  Millis interval{0};

  static RemoteLogConfig From(const Properties& values, std::string root);
  static std::span<const Option* const> Options();
};

/// A node's parts that keep log segments in `remote.data.dir`.
class RemoteLog {
 public:
  /// It does not touch the store.
  static Result<std::unique_ptr<RemoteLog>> Open(const RemoteLogConfig& config, MetaStore& meta,
                                                 ObjectStore& store, Random& random);
  ~RemoteLog() { Stop(); }

  /// Null without `remote.data.dir`.
  RemoteSegments* segments() { return segments_ ? &*segments_ : nullptr; }

  /// Fails if the log has remote segments and the store has none at all, as when it is not mounted.
  Status CheckPresent(const LogStore& log);
  /// Starts to offload, once the tables are open. Fails if `remote.data.dir` has changed and the
  /// segments have not come along.
  Status Start(LogStore& log, const Tables& tables);
  /// Instead of Start, for a node of a cluster, which runs the offloader itself.
  Offloader& MakeOffloader(LogStore& log, const Tables& tables);
  /// Running uploads end soon.
  void Interrupt();
  /// Call it once nothing reads the log any more.
  void Stop();

 private:
  RemoteLog(RemoteLogConfig config, MetaStore& meta) : config_(std::move(config)), meta_(meta) {}

  Result<bool> LacksAllSegments(const LogStore& log);

  const RemoteLogConfig config_;
  MetaStore& meta_;
  std::optional<ThreadPool> loaders_;
  std::optional<ThreadPool> uploader_;
  std::optional<RemoteSegments> segments_;
  std::optional<Offloader> offloader_;
};

}  // namespace tarn
