#pragma once

// Dynamic buckets: which bucket a new key goes to, and which one the hash of a known key is in.

#include <array>
#include <map>
#include <span>
#include <vector>

#include "tarn/base/memory_budget.h"
#include "tarn/paimon/pending_commit.h"

namespace tarn::paimon {

/// Chooses the buckets of one partition's new keys.
class BucketFiller {
 public:
  explicit BucketFiller(const Properties& options);

  void SetCount(int32_t bucket, int64_t keys) { counts_[bucket] = keys; }
  /// The first bucket that is not full, among those that the hash may go to. It counts the key.
  int32_t Take(int32_t hash);

 private:
  int64_t target_;
  int32_t stride_, limit_;
  std::map<int32_t, int64_t> counts_;
  std::map<int32_t, int32_t> filling_;  ///< By the first bucket of each series.
};

/// Hashes with their buckets, in six bytes each.
class BucketsByHash {
 public:
  /// Reserves space for about this many in all, so that loading them does not overshoot.
  void Reserve(int64_t hashes);
  /// Sort must follow, before the next Find. The hash is not there yet.
  void Add(int32_t hash, int32_t bucket);
  void Sort();
  std::optional<int32_t> Find(int32_t hash) const;

 private:
  struct [[gnu::packed]] Known {
    uint32_t hash;
    uint16_t bucket;
  };

  /// By the hash's top bits, so that growing copies only a small part at a time.
  struct Shard {
    std::vector<Known> known;
    size_t sorted = 0;
  };

  std::array<Shard, 256> shards_;
};

/// The hash files of the partitions that are being written to, in memory.
class HashIndex {
 public:
  /// Forgets what a round that was not committed has added, and partitions that have gone idle.
  void BeginRound(const TableState& state);
  /// Fetches the files of these partitions side by side, unless they are held.
  void Prefetch(const TableState& state, std::span<const std::string> partitions) const;
  /// Turns the hashes of keys in one partition into their buckets. A new hash gets one for good.
  Status Assign(const TableState& state, const std::string& partition, std::span<int32_t> hashes);
  /// Writes the files of the buckets that have new hashes. While memory is short it keeps none.
  Status EndRound(PendingCommit& pending_commit);

 private:
  struct Partition {
    HashFiles files;  ///< With `added`, they hold just what `buckets` does.
    std::map<int32_t, std::vector<int32_t>> added;
    BucketsByHash buckets;
    int64_t last_round = 0;
  };

  Result<Partition*> Load(const TableState& state, const std::string& partition);

  std::map<std::string, Partition> partitions_;
  int64_t rounds_ = 0;
  MemoryReservation memory_ = MemoryReservation::Take(MemoryUse::kRounds);
};

}  // namespace tarn::paimon
