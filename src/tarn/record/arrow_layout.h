#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <arrow/type_fwd.h>

#include <arrow/util/type_fwd.h>
#include "tarn/base/status.h"
#include "tarn/record/batch.h"

namespace tarn {

/// The most that a batch may hold once it is decompressed.
inline constexpr int64_t kMaxDecodedBatchBytes = 256 << 20;
/// The most rows of a batch, and the most values of one nested array in it. Booleans and nulls take
/// a bit here, and many bytes on their way to the lake.
inline constexpr int64_t kMaxBatchValues = 1 << 24;

/// Where a schema's columns lie in an Arrow IPC message, so that a batch can be checked and
/// projected without being decompressed. A batch of an earlier schema has only the first `width`
/// columns. Thread-safe.
class ArrowLayout {
 public:
  explicit ArrowLayout(const arrow::Schema& schema);

  /// Checks that the body is one record batch of the header's row count, that its buffers lie
  /// inside it and have the sizes that this schema gives, and that NOT NULL columns have no nulls.
  /// Fails with kInvalid or kTooLarge. The values themselves are not looked at.
  Status Check(BatchView batch, size_t width) const;

  /// Fails with kInvalidProjection unless `columns` are in range and ascending, and there is one.
  Status CheckProjection(std::span<const int32_t> columns) const;

  /// Appends to `out` the batch with only `columns`; those that it lacks are null. Both must have
  /// passed their checks. With `load`, it asks for all that it reads. A failure leaves `out` alone.
  Status Project(BatchView batch, size_t width, std::span<const int32_t> columns, std::string& out,
                 const PartLoader& load = {}) const;

 private:
  struct Column {
    std::shared_ptr<arrow::Field> field;
    size_t first_node, end_node;
    size_t first_buffer, end_buffer;
  };

  /// What a buffer must hold for the rows of its node.
  struct BufferNeed {
    size_t node;
    int64_t bits_per_row;
    bool is_validity;    ///< Then it may be left out when there are no nulls.
    int extra_rows = 0;  ///< Offsets have one more entry than there are rows.

    /// Whether `size` bytes are enough, and not those of a wider type: a batch does not name its
    /// types, so its sizes are all that can tell.
    bool Fits(int64_t rows, int64_t nulls, int64_t size, bool is_nested) const;
  };

  void AddNodes(const arrow::DataType& type);
  /// A batch of `rows` nulls in each of the columns.
  Result<std::string> NullBatch(std::span<const int32_t> columns, int32_t rows,
                                const std::shared_ptr<arrow::util::Codec>& codec) const;

  std::vector<Column> columns_;
  std::vector<BufferNeed> buffers_;
  size_t nodes_ = 0;
};

}  // namespace tarn
