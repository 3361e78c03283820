#pragma once

// The log batch of the Fluss protocol. Tarn stores and serves magic 0 only.

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/base/bytes.h"
#include "tarn/base/page_crcs.h"
#include "tarn/base/shared_bytes.h"
#include "tarn/base/status.h"
#include "tarn/model/ids.h"

namespace tarn {

inline constexpr int64_t kNoWriter = -1;

/// What a row of a log does, as the byte that a batch holds.
enum Change : char { kAppend, kInsert, kUpdateBefore, kUpdateAfter, kDelete };

/// Reads the header of a batch in place. The bytes hold at least a header, and outlive the view.
class BatchView {
 public:
  // Where each field starts.
  static constexpr size_t kBaseOffsetAt = 0;
  static constexpr size_t kLengthAt = 8;
  static constexpr size_t kMagicAt = 12;
  static constexpr size_t kTimestampAt = 13;
  static constexpr size_t kCrcAt = 21;
  static constexpr size_t kSchemaIdAt = 25;
  static constexpr size_t kAttributesAt = 27;
  static constexpr size_t kLastDeltaAt = 28;
  static constexpr size_t kWriterAt = 32;
  static constexpr size_t kSequenceAt = 40;
  static constexpr size_t kCountAt = 44;
  static constexpr size_t kHeaderSize = 48;

  static constexpr uint8_t kGapAttributes = 0x81;
  static constexpr int kGapLowBits = 31;

  explicit BatchView(std::string_view bytes) : bytes_(bytes) {}

  Offset base_offset() const { return At<Offset>(kBaseOffsetAt); }
  /// A batch with no rows still uses up one offset. In a damaged header the sum may wrap.
  Offset next_offset() const {
    const uint64_t high = is_gap() ? uint64_t{At<uint32_t>(kSequenceAt)} << kGapLowBits : 0;
    return Offset(static_cast<int64_t>(At<uint64_t>(kBaseOffsetAt) + high + last_delta() + 1));
  }
  /// A gap is a batch of the server's own, which stands for more offsets than the protocol can give
  /// one batch. Its sequence holds the high bits of its last delta. No client sends or is sent one.
  bool is_gap() const { return At<uint8_t>(kAttributesAt) == kGapAttributes && count() == 0; }
  /// The size that the header claims, itself included.
  size_t size() const { return kMagicAt + At<uint32_t>(kLengthAt); }
  int magic() const { return At<uint8_t>(kMagicAt); }
  int64_t timestamp() const { return At<int64_t>(kTimestampAt); }
  uint32_t crc() const { return At<uint32_t>(kCrcAt); }
  SchemaId schema_id() const { return SchemaId(At<int16_t>(kSchemaIdAt)); }
  bool append_only() const { return (At<uint8_t>(kAttributesAt) & 1) != 0; }
  int32_t last_delta() const { return At<int32_t>(kLastDeltaAt); }
  int64_t writer() const { return At<int64_t>(kWriterAt); }
  int32_t sequence() const { return At<int32_t>(kSequenceAt); }
  int32_t count() const { return At<int32_t>(kCountAt); }

  std::string_view bytes() const { return bytes_; }
  /// Of an Arrow batch: one byte a row, unless it is append-only.
  std::string_view change_types() const;
  /// What follows the header and the change types.
  std::string_view body() const { return bytes_.substr(kHeaderSize + change_types().size()); }

  /// The CRC that the bytes should have. It leaves out the base offset and the time.
  uint32_t ComputeCrc(const PageCrcs& known = {}) const;

 private:
  template <typename T>
  T At(size_t position) const {
    return Load<T>(&bytes_[position]);
  }

  std::string_view bytes_;
};

/// For a batch that is read in parts: makes a range of its bytes readable. Its header always is.
using PartLoader = std::function<Status(std::string_view)>;

/// Cuts bytes into whole batches. Fails with kInvalid if the lengths do not add up.
Result<std::vector<BatchView>> SplitBatches(std::string_view bytes);
/// Likewise. No batch spans two parts.
Result<std::vector<BatchView>> SplitBatches(const ByteParts& parts);

/// Checks the CRC (kBadChecksum) and the header (kInvalid) of a batch from a client, and returns
/// it with magic 0. A batch of magic 1 loses its statistics.
Result<SharedBytes> AcceptBatch(SharedBytes batch, const PageCrcs& known = {});

/// Turns a batch of magic 1 into one of magic 0.
Status DropStatistics(std::string& batch);

/// The header of an append-only batch. Append the body, then call FinishBatch.
std::string StartBatch(SchemaId schema_id, int32_t count);

/// Sets the length and the CRC of the batch that runs from `start` to the end.
void FinishBatch(std::string& bytes, size_t start = 0);

/// Sets who sent a batch, which needs FinishBatch afterwards.
void SetBatchWriter(std::string& batch, int64_t writer, int32_t sequence);

/// Sets what the server assigns. The CRC stays right.
void StampBatch(std::span<char> batch, Offset base_offset, int64_t timestamp);

/// Sequences count batches, and wrap to 0.
constexpr int32_t NextSequence(int32_t sequence) {
  return sequence == INT32_MAX ? 0 : sequence + 1;
}

}  // namespace tarn
