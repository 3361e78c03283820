#pragma once

// Checksums of the parts of a segment's large batches, so that a few of a batch's columns can be
// read and verified without the rest. They are a hint: where one is wrong or missing, the batch is
// read whole. docs/formats/log.md describes their file.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/record/batch.h"
#include "tarn/store/disk.h"

namespace tarn {

/// Smaller batches get no block checksums.
inline constexpr size_t kBlockChecksummedBytes = 64 << 10;

/// Writes the checksums of the batch that is stored at `position` as `head` and then `rest`. `seed`
/// is the segment's, and `known` may have the CRCs of pages of `rest`.
Status WriteBlockChecksums(File& checksums, uint32_t seed, uint64_t position, std::string_view head,
                           std::string_view rest, const PageCrcs& known);

/// One large batch of a segment at a time, with only those parts in memory that were asked for.
class PartReader {
 public:
  PartReader(File& data, File& checksums, uint32_t seed)
      : data_(data), sums_(checksums), seed_(seed) {}

  /// Loads the header of the batch at `position`, or after the padding there. It must be large and
  /// end by `end`.
  Status Start(uint64_t position, uint64_t end);
  /// The position after the batch.
  uint64_t end() const { return position_ + bytes_.size(); }
  /// The batch in its stored form. Bytes that have not been loaded hold anything.
  BatchView batch() const { return BatchView(bytes_); }
  /// Loads `range`, which lies in the batch's bytes. kCorrupt if it does not match its checksums.
  Status Load(std::string_view range);

 private:
  /// Where a part starts in the batch. The one past the last starts at the batch's end.
  size_t StartOf(size_t part) const;
  Status Verify(size_t first_part, size_t end_part);

  File& data_;
  File& sums_;
  const uint32_t seed_;
  uint64_t position_ = 0;
  std::string bytes_;
  std::string slots_;
  std::vector<bool> loaded_;  ///< By part.
};

}  // namespace tarn
