#include "tarn/record/split.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/byte_size.h>

namespace tarn {
namespace {

/// Deals one column at a time out to the parts. It reads each flat value once and in order, where
/// Arrow's Take would need the pieces joined, and would then go over them once for each part.
class Dealer {
 public:
  /// `sizes` has the number of rows of each part.
  Dealer(std::span<const uint32_t> part_of_row, std::span<const int64_t> sizes)
      : part_of_row_(part_of_row), sizes_(sizes) {}

  /// Returns an array for each part.
  Result<arrow::ArrayDataVector> Deal(arrow::ArrayDataVector pieces) {
    pieces_ = std::move(pieces);
    const std::shared_ptr<arrow::DataType>& type = pieces_[0]->type;
    parts_.clear();
    if (arrow::is_binary_like(type->id())) {
      ARROW_RETURN_NOT_OK(DealStrings());
    } else if (type->byte_width() == 4) {
      ARROW_RETURN_NOT_OK(DealValues(std::integral_constant<int64_t, 4>()));
    } else if (type->byte_width() == 8) {
      ARROW_RETURN_NOT_OK(DealValues(std::integral_constant<int64_t, 8>()));
    } else if (type->byte_width() > 0) {
      ARROW_RETURN_NOT_OK(DealValues(int64_t{type->byte_width()}));
    } else {
      return TakeEach();
    }
    ARROW_RETURN_NOT_OK(DealNulls());
    return std::move(parts_);
  }

 private:
  /// Calls `visit(piece, parts of its rows)`.
  template <typename Visit>
  void ForEachPiece(const Visit& visit) const {
    size_t first = 0;
    for (const auto& piece : pieces_) {
      if (piece->length > 0) visit(*piece, part_of_row_.subspan(first, piece->length));
      first += piece->length;
    }
  }

  Result<uint8_t*> AddBuffer(size_t part, int64_t size) {
    if (part == parts_.size())
      parts_.push_back(arrow::ArrayData::Make(pieces_[0]->type, sizes_[part], {nullptr}, 0));
    ARROW_ASSIGN_OR_RAISE(parts_[part]->buffers.emplace_back(), arrow::AllocateBuffer(size));
    return parts_[part]->buffers.back()->mutable_data();
  }

  template <typename Width>
  Status DealValues(Width width) {
    std::vector<uint8_t*> ends(sizes_.size());
    for (size_t part = 0; part < ends.size(); ++part)
      ARROW_RETURN_NOT_OK(AddBuffer(part, sizes_[part] * width).Value(&ends[part]));
    ForEachPiece([&](const arrow::ArrayData& piece, std::span<const uint32_t> parts) {
      const uint8_t* value = piece.buffers[1]->data() + piece.offset * width;
      for (const uint32_t part : parts) {
        std::memcpy(std::exchange(ends[part], ends[part] + width), value, width);
        value += width;
      }
    });
    return Status::OK();
  }

  Status DealStrings() {
    struct Cursor {
      int32_t* offset;
      uint8_t* bytes;
      int64_t size;
    };
    std::vector<Cursor> cursors(sizes_.size());
    ForEachPiece([&](const arrow::ArrayData& piece, std::span<const uint32_t> parts) {
      const auto* offsets = piece.GetValues<int32_t>(1);
      for (size_t row = 0; row < parts.size(); ++row)
        cursors[parts[row]].size += offsets[row + 1] - offsets[row];
    });
    for (size_t part = 0; part < cursors.size(); ++part) {
      Cursor& cursor = cursors[part];
      if (cursor.size > INT32_MAX) return Error(Code::kTooLarge, "a column holds over 2 GiB");
      ARROW_ASSIGN_OR_RAISE(uint8_t* const offsets, AddBuffer(part, 4 * (sizes_[part] + 1)));
      ARROW_ASSIGN_OR_RAISE(cursor.bytes, AddBuffer(part, std::exchange(cursor.size, 0)));
      cursor.offset = reinterpret_cast<int32_t*>(offsets);
      *cursor.offset = 0;
    }
    ForEachPiece([&](const arrow::ArrayData& piece, std::span<const uint32_t> parts) {
      const auto* offsets = piece.GetValues<int32_t>(1);
      const auto* bytes = piece.GetValues<uint8_t>(2, 0);
      for (size_t row = 0; row < parts.size(); ++row) {
        Cursor& cursor = cursors[parts[row]];
        const int32_t size = offsets[row + 1] - offsets[row];
        if (size > 0) std::memcpy(cursor.bytes + cursor.size, bytes + offsets[row], size);
        cursor.size += size;
        *++cursor.offset = static_cast<int32_t>(cursor.size);
      }
    });
    return Status::OK();
  }

  Status DealNulls() {
    if (std::ranges::all_of(pieces_, [](const auto& piece) { return piece->GetNullCount() == 0; }))
      return Status::OK();
    std::vector<uint8_t*> bitmaps;
    for (const auto& part : parts_) {
      ARROW_ASSIGN_OR_RAISE(part->buffers[0], arrow::AllocateEmptyBitmap(part->length));
      bitmaps.push_back(part->buffers[0]->mutable_data());
      part->null_count = arrow::kUnknownNullCount;
    }
    std::vector<int64_t> rows(parts_.size());
    ForEachPiece([&](const arrow::ArrayData& piece, std::span<const uint32_t> parts) {
      for (int64_t row = 0; row < piece.length; ++row)
        arrow::bit_util::SetBitTo(bitmaps[parts[row]], rows[parts[row]]++, piece.IsValid(row));
    });
    return Status::OK();
  }

  /// For booleans and nested types.
  Result<arrow::ArrayDataVector> TakeEach() {
    // A counting sort of the row numbers.
    std::vector<int64_t> ends(sizes_.size());
    std::exclusive_scan(sizes_.begin(), sizes_.end(), ends.begin(), int64_t{0});
    std::vector<int32_t> sorted(part_of_row_.size());
    for (int32_t row = 0; row < std::ssize(sorted); ++row) sorted[ends[part_of_row_[row]]++] = row;
    const arrow::Int32Array order(std::ssize(sorted), arrow::Buffer::Wrap(sorted));

    arrow::ArrayVector arrays(pieces_.size());
    std::ranges::transform(pieces_, arrays.begin(), arrow::MakeArray);
    ARROW_ASSIGN_OR_RAISE(const auto whole,
                          arrays.size() == 1 ? arrays[0] : arrow::Concatenate(arrays));
    for (size_t part = 0; part < sizes_.size(); ++part) {
      ARROW_ASSIGN_OR_RAISE(
          const arrow::Datum taken,
          arrow::compute::Take(whole, order.Slice(ends[part] - sizes_[part], sizes_[part]),
                               arrow::compute::TakeOptions::NoBoundsCheck()));
      parts_.push_back(taken.array());
    }
    return std::move(parts_);
  }

  const std::span<const uint32_t> part_of_row_;
  const std::span<const int64_t> sizes_;
  arrow::ArrayDataVector pieces_, parts_;
};

int64_t BytesOfColumn(const arrow::ArrayData& column) {
  const int64_t nulls = column.buffers[0] != nullptr ? (column.length + 7) / 8 : 0;
  if (const int width = column.type->byte_width(); width > 0) return nulls + column.length * width;
  if (arrow::is_binary_like(column.type->id()) && column.length > 0) {
    const auto* offsets = column.GetValues<int32_t>(1);
    return nulls + 4 * column.length + offsets[column.length] - offsets[0];
  }
  // This takes microseconds, which is more than all else that a small batch costs.
  const auto bytes = arrow::util::ReferencedBufferSize(column);
  return bytes.ok() ? *bytes : arrow::util::TotalBufferSize(column);
}

}  // namespace

Status SplitRows(const RowsPtr& rows, std::span<const uint32_t> group_of_row, uint32_t groups,
                 const std::function<Status(uint32_t, RowsPtr)>& take) {
  return SplitRows(arrow::RecordBatchVector{rows}, group_of_row, groups, take);
}

Status SplitRows(const arrow::RecordBatchVector& pieces, std::span<const uint32_t> group_of_row,
                 uint32_t groups, const std::function<Status(uint32_t, RowsPtr)>& take) {
  // The parts are the groups that have rows.
  std::vector<uint32_t> counts(groups), part_of_group(groups), group_of_part;
  std::vector<int64_t> sizes;
  for (const uint32_t group : group_of_row) ++counts[group];
  for (uint32_t group = 0; group < groups; ++group) {
    if (counts[group] == 0) continue;
    part_of_group[group] = sizes.size();
    group_of_part.push_back(group);
    sizes.push_back(counts[group]);
  }
  if (sizes.empty()) return Status::OK();
  if (sizes.size() == 1) {
    ARROW_ASSIGN_OR_RAISE(RowsPtr whole, ConcatenateRows(pieces));
    return take(group_of_part[0], std::move(whole));
  }
  std::vector<uint32_t> part_of_row;
  if (sizes.size() < groups) {
    part_of_row.reserve(group_of_row.size());
    for (const uint32_t group : group_of_row) part_of_row.push_back(part_of_group[group]);
  }

  Dealer dealer(part_of_row.empty() ? group_of_row : part_of_row, sizes);
  std::vector<arrow::ArrayDataVector> parts(sizes.size());
  for (int column = 0; column < pieces[0]->num_columns(); ++column) {
    arrow::ArrayDataVector values(pieces.size());
    for (size_t i = 0; i < pieces.size(); ++i) values[i] = pieces[i]->column_data(column);
    ARROW_ASSIGN_OR_RAISE(values, dealer.Deal(std::move(values)));
    for (size_t part = 0; part < parts.size(); ++part)
      parts[part].push_back(std::move(values[part]));
  }
  for (size_t part = 0; part < parts.size(); ++part) {
    ARROW_RETURN_NOT_OK(
        take(group_of_part[part],
             arrow::RecordBatch::Make(pieces[0]->schema(), sizes[part], std::move(parts[part]))));
  }
  return Status::OK();
}

Result<RowsPtr> ConcatenateRows(const arrow::RecordBatchVector& parts) {
  return parts.size() == 1 ? parts[0] : arrow::ConcatenateRecordBatches(parts);
}

int64_t BytesOf(const arrow::RecordBatch& rows) {
  int64_t bytes = 0;
  for (const auto& column : rows.column_data()) bytes += BytesOfColumn(*column);
  return bytes;
}

}  // namespace tarn
