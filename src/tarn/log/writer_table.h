#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tarn/base/bytes.h"
#include "tarn/base/status.h"
#include "tarn/record/batch.h"

namespace tarn {

/// The last batches of each idempotent writer of a bucket, so that a retry is applied once.
///
/// Most writers are short-lived, but must be remembered for days. So all but the last few are
/// packed into blocks, at a few bytes each, which copies of the table share.
class WriterTable {
 public:
  /// As many as a client may have in flight.
  static constexpr size_t kRemembered = 5;

  /// The offset that the batch already has if it is a duplicate, or nothing if it is the next one.
  /// Any other sequence is kOutOfOrderSequence, unless the writer may have been forgotten.
  Result<std::optional<Offset>> Check(BatchView batch) const;
  bool Knows(int64_t writer) const { return Find(writer).has_value(); }
  /// Remembers a stamped batch, unless the table has got past it.
  void Record(BatchView batch);
  /// Forgets the writers that have been idle since before `time_ms`, and tells if there were any.
  bool Expire(int64_t time_ms);
  /// The memory that its blocks take.
  uint64_t bytes() const;

  void Encode(std::string& out) const;
  static WriterTable Decode(ByteReader& reader);

 private:
  struct Writer {
    /// Only a writer that expired can skip a sequence, so that starts its batches anew.
    void Add(int32_t sequence, Offset base_offset);
    int32_t SequenceAt(size_t index) const;
    Offset last_offset() const { return offsets[count - 1]; }

    int64_t id = 0;
    int64_t last_time_ms = 0;
    int32_t first_sequence = 0;  ///< The others follow it.
    size_t count = 0;
    std::array<Offset, kRemembered> offsets;  ///< Where its batches start, the oldest first.
  };

  /// Some writers, in order of id. It never changes.
  struct Block {
    int64_t first_id = 0;
    int64_t oldest_time_ms = 0;
    std::string bytes;
  };
  using Blocks = std::vector<std::shared_ptr<const Block>>;

  /// Adds blocks for writers that are in order.
  static void AddBlocks(std::span<const Writer> writers, Blocks& out);
  /// Visits the packed writers, for as long as `visit` asks for more.
  static void Unpack(ByteReader& reader, const std::function<bool(const Writer&)>& visit);
  static std::vector<Writer> WritersOf(const Block& block);

  std::optional<Writer> Find(int64_t id) const;
  /// Moves `recent_` into the blocks.
  void Pack();
  /// It looks only into the blocks that have a writer from before `time_ms`.
  void Erase(int64_t time_ms, const std::function<bool(const Writer&)>& is_gone);

  std::map<int64_t, Writer> recent_;  ///< These replace what the blocks have of them.
  Blocks blocks_;                     ///< In order of id.
  int64_t highest_expired_ = kNoWriter;
};

}  // namespace tarn
