#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "tarn/log/hooks.h"
#include "tarn/scan/replay.h"
#include "tarn/tables/tables.h"

namespace tarn {

/// Serves the offsets of log tables that have left the segments, from their lakes. Thread-safe.
class ColdTier final : public ColdReader {
 public:
  /// What nobody has read for a while is let go on `timers`.
  ColdTier(const Tables& tables, PartCache& cache, Executor& timers)
      : tables_(tables), cache_(cache), timers_(timers) {}

  int64_t EarliestOffset(const BucketKey& bucket, int64_t segments_start) const override;
  Result<std::string> Read(const BucketKey& bucket, int64_t offset, size_t max_bytes) override;
  Result<std::optional<int64_t>> OffsetAt(const BucketKey& bucket, int64_t timestamp,
                                          int64_t segments_start) override;

 private:
  /// A table's replay, which stays with one snapshot for as long as that will do.
  struct Session {
    std::mutex mutex;
    std::shared_ptr<const LakeProgress> progress;
    std::shared_ptr<LakeReader> lake;
    int64_t begun_ms = 0;
    std::optional<Replay> replay;
    Executor::Timer timer;  ///< Under the outer mutex.
  };

  /// Runs `body` on a replay that has the bucket's offsets before `end`.
  template <typename Body>
  auto WithReplay(const BucketKey& bucket, int64_t end, const Body& body);
  std::shared_ptr<Session> SessionOf(const Table& table);
  Status Prepare(Session& session, const Table& table, BucketId bucket, int64_t end) const;

  const Tables& tables_;
  PartCache& cache_;
  Executor& timers_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Session>> sessions_;  ///< By the table's UUID.
};

}  // namespace tarn
