#pragma once

#include <map>
#include <memory>

#include "tarn/base/mutex.h"
#include "tarn/log/hooks.h"
#include "tarn/scan/replay.h"
#include "tarn/tables/tables.h"

namespace tarn {

struct RetiredBatches {
  std::string batches;
  Offset end_offset;  ///< Of the bucket.
};

/// Serves the offsets of log tables that have left the segments, from their lakes. Thread-safe.
class ColdTier final : public ColdReader {
 public:
  /// What nobody has read for a while is let go on `timers`.
  ColdTier(const Tables& tables, PartCache& cache, Executor& timers)
      : tables_(tables), cache_(cache), timers_(timers) {}

  Offset EarliestOffset(const BucketKey& bucket, Offset segments_start) const override;
  Result<std::string> Read(const BucketKey& bucket, Offset offset, size_t max_bytes) override;
  Result<std::optional<Offset>> OffsetAt(const BucketKey& bucket, int64_t timestamp,
                                         Offset segments_start) override;

  /// As Read, for a partition whose log has been deleted. Nothing if the lake cannot replay it, or
  /// has no more of it.
  Result<std::optional<RetiredBatches>> ReadRetired(const Table& table, BucketId bucket,
                                                    Offset offset, size_t max_bytes);

 private:
  /// A table's replay, which stays with one snapshot for as long as that will do.
  struct Session {
    Mutex mutex;
    std::shared_ptr<const LakeProgress> progress GUARDED_BY(mutex);
    std::shared_ptr<LakeReader> lake GUARDED_BY(mutex);
    int64_t begun_ms GUARDED_BY(mutex) = 0;
    std::optional<Replay> replay GUARDED_BY(mutex);
    Executor::Timer timer;  ///< Guarded by the mutex of ColdTier, not the session's.
  };

  /// Whether a snapshot has all that a read needs.
  using Covers = std::function<bool(const LakeProgress&)>;

  /// Runs `body` on a replay of the table. `what` names the offsets that `covers` asks for.
  template <typename Body>
  auto WithReplay(const Table& table, const Covers& covers, const std::string& what,
                  const Body& body);
  /// Runs `body` on a replay that has the bucket's offsets before `end`.
  template <typename Body>
  auto WithBucket(const BucketKey& bucket, Offset end, const Body& body);
  std::shared_ptr<Session> SessionOf(const Table& table);
  Status Prepare(Session& session, const Table& table, const Covers& covers,
                 const std::string& what) const REQUIRES(session.mutex);

  const Tables& tables_;
  PartCache& cache_;
  Executor& timers_;
  Mutex mutex_;
  /// By the table's UUID.
  std::map<std::string, std::shared_ptr<Session>> sessions_ GUARDED_BY(mutex_);
};

}  // namespace tarn
