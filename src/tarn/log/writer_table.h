#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tarn/base/bytes.h"
#include "tarn/base/status.h"
#include "tarn/record/batch.h"

namespace tarn {

/// The last batches of each idempotent writer of a bucket, so that a retry is applied once.
class WriterTable {
 public:
  /// As many as a client may have in flight.
  static constexpr size_t kRemembered = 5;

  /// The offset that the batch already has if it is a duplicate, or nothing if it is the next one.
  /// Any other sequence is kOutOfOrderSequence, unless the writer may have been forgotten.
  Result<std::optional<Offset>> Check(BatchView batch) const;
  bool Knows(int64_t writer) const { return writers_.contains(writer); }
  /// Remembers a stamped batch, unless the table has got past it.
  void Record(BatchView batch);
  /// Forgets the writers that have been idle since before `time_ms`, and tells if there were any.
  bool Expire(int64_t time_ms);

  void Encode(std::string& out) const;
  static WriterTable Decode(ByteReader& reader);

 private:
  struct Appended {
    int32_t sequence;
    Offset base_offset;
  };

  struct Writer {
    int64_t last_time_ms = 0;
    std::vector<Appended> recent;  ///< Oldest first, never empty.
  };

  std::map<int64_t, Writer> writers_;
  int64_t highest_expired_ = kNoWriter;
};

}  // namespace tarn
