#include "tarn/lake/rows/fractions.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "tarn/base/bytes.h"
#include "tarn/lake/rows/row_filter.h"
#include "tarn/model/table_json.h"
#include "tarn/serde/times.h"

namespace tarn {
namespace {

/// The unit of a time or timestamp and the step that the format keeps of it, both in nanoseconds.
struct TimeGrain {
  static TimeGrain Of(const arrow::DataType& type, TimeSteps steps) {
    const int64_t per_second = TimeUnitsOf(type);
    if (per_second == 0) return {};
    return {1'000'000'000 / per_second,
            type.id() == arrow::Type::TIMESTAMP ? steps.timestamp : steps.time};
  }

  bool IsCut() const { return unit < step; }

  int64_t unit = 1, step = 1;
};

bool HasCutTimes(const arrow::DataType& type, TimeSteps steps) {
  return TimeGrain::Of(type, steps).IsCut() ||
         std::ranges::any_of(type.fields(),
                             [&](const auto& child) { return HasCutTimes(*child->type(), steps); });
}

/// The times in an array that the format cuts. They are all of 64 bits.
class CutTimes {
 public:
  CutTimes(const arrow::ArrayData& data, TimeSteps steps)
      : data_(data), grain_(TimeGrain::Of(*data.type, steps)) {
    for (const auto& child : data.child_data) {
      if (HasCutTimes(*child->type, steps)) children_.emplace_back(*child, steps);
    }
  }

  /// Calls `visit(array, index, grain)` for each that a row has and that is not null, depth first.
  template <typename Visit>
  void ForEach(int64_t row, const Visit& visit) const {
    if (data_.IsNull(row)) return;
    if (children_.empty()) return visit(data_, row, grain_);
    const bool is_struct = data_.type->id() == arrow::Type::STRUCT;
    const int64_t first = is_struct ? data_.offset + row : data_.GetValues<int32_t>(1)[row];
    const int64_t end = is_struct ? first + 1 : data_.GetValues<int32_t>(1)[row + 1];
    for (int64_t index = first; index < end; ++index) {
      for (const CutTimes& child : children_) child.ForEach(index, visit);
    }
  }

 private:
  const arrow::ArrayData& data_;
  TimeGrain grain_;
  std::vector<CutTimes> children_;
};

/// The same values, with buffers of its own for the times that the format cuts.
Result<std::shared_ptr<arrow::ArrayData>> WithOwnTimes(const arrow::ArrayData& data,
                                                       TimeSteps steps) {
  auto copy = data.Copy();
  for (auto& child : copy->child_data)
    ARROW_RETURN_NOT_OK(WithOwnTimes(*child, steps).Value(&child));
  if (TimeGrain::Of(*data.type, steps).IsCut() && data.buffers[1] != nullptr) {
    ARROW_ASSIGN_OR_RAISE(copy->buffers[1], data.buffers[1]->CopySlice(0, data.buffers[1]->size()));
  }
  return copy;
}

/// What one row of a fraction's column holds.
void ReadNanos(const arrow::Array& stored, int64_t row, std::vector<uint64_t>& nanos) {
  nanos.clear();
  if (stored.IsNull(row)) return;
  if (stored.type_id() == arrow::Type::INT32) {
    nanos.push_back(static_cast<uint32_t>(stored.data()->GetValues<int32_t>(1)[row]));
    return;
  }
  ByteReader reader(static_cast<const arrow::BinaryArray&>(stored).GetView(row));
  while (reader.ok() && reader.remaining() > 0) nanos.push_back(reader.GetVarint());
}

Result<std::shared_ptr<arrow::Array>> JoinFraction(const Fraction& fraction,
                                                   const std::shared_ptr<arrow::Array>& rounded,
                                                   const arrow::Array& stored) {
  if (stored.null_count() == stored.length()) return rounded;
  ARROW_ASSIGN_OR_RAISE(const auto exact, WithOwnTimes(*rounded->data(), fraction.steps));
  const CutTimes times(*exact, fraction.steps);
  std::vector<uint64_t> nanos;
  for (int64_t row = 0; row < stored.length(); ++row) {
    ReadNanos(stored, row, nanos);
    size_t count = 0;
    times.ForEach(row, [&](const arrow::ArrayData&, int64_t, TimeGrain) { ++count; });
    // Another engine has changed the value, and these digits are not its own.
    if (count != nanos.size()) continue;
    count = 0;
    times.ForEach(row, [&](const arrow::ArrayData& array, int64_t index, TimeGrain grain) {
      int64_t& value = array.buffers[1]->mutable_data_as<int64_t>()[array.offset + index];
      const int64_t units = static_cast<int64_t>(nanos[count++] % grain.step) / grain.unit;
      const Int128 whole = Int128{value} - FloorMod(value, grain.step / grain.unit) + units;
      value = static_cast<int64_t>(std::clamp<Int128>(whole, INT64_MIN, INT64_MAX));
    });
  }
  return arrow::MakeArray(exact);
}

class ExactSplit final : public SplitReader {
 public:
  ExactSplit(std::unique_ptr<SplitReader> stored, std::vector<Fraction> fractions, int first)
      : stored_(std::move(stored)), fractions_(std::move(fractions)), first_(first) {}

  int parts() const override { return stored_->parts(); }
  // Bounds allow for the digits that were cut.
  ValueBounds BoundsOf(int part, int column) const override {
    return stored_->BoundsOf(part, column);
  }

  void WillRead(int part, const std::vector<int>& columns) override {
    std::vector<int> read = columns;
    for (size_t i = 0; i < fractions_.size(); ++i) {
      if (std::ranges::count(columns, fractions_[i].source) > 0)
        read.push_back(first_ + static_cast<int>(i));
    }
    stored_->WillRead(part, read);
  }

  Result<RowSource> Read(int part, const std::vector<int>& columns) override {
    std::vector<int> read = columns;
    std::vector<std::pair<size_t, Fraction>>
        joins;  // With the position of its source among `columns`.
    for (size_t i = 0; i < columns.size(); ++i) {
      const auto found = std::ranges::find(fractions_, columns[i], &Fraction::source);
      if (found == fractions_.end()) continue;
      read.push_back(first_ + static_cast<int>(found - fractions_.begin()));
      joins.emplace_back(i, *found);
    }
    ARROW_ASSIGN_OR_RAISE(RowSource source, stored_->Read(part, read));
    if (joins.empty()) return source;
    return MapRows(std::move(source), [joins](const RowsPtr& rows) -> Result<RowsPtr> {
      arrow::ArrayVector arrays = rows->columns();
      const size_t width = arrays.size() - joins.size();
      for (size_t i = 0; i < joins.size(); ++i) {
        const auto& [at, fraction] = joins[i];
        ARROW_ASSIGN_OR_RAISE(arrays[at], JoinFraction(fraction, arrays[at], *arrays[width + i]));
      }
      return arrow::RecordBatch::Make(rows->schema(), rows->num_rows(), std::move(arrays))
          ->SelectColumns(FirstColumns(width));
    });
  }

 private:
  const std::unique_ptr<SplitReader> stored_;
  const std::vector<Fraction> fractions_;
  const int first_;
};

}  // namespace

std::vector<Fraction> FractionsOf(const std::vector<Field>& columns, TimeSteps steps) {
  std::vector<Fraction> fractions;
  std::vector<std::string> taken = NamesOf(columns);
  for (size_t i = 0; i < columns.size(); ++i) {
    const Field& column = columns[i];
    if (!HasCutTimes(*column.type.ToArrow(), steps)) continue;
    Field field{std::string(kFractionPrefix) + column.name,
                {column.type.IsNested() ? TypeKind::kBytes : TypeKind::kInt}};
    while (std::ranges::count(taken, field.name) > 0) field.name += '_';
    taken.push_back(field.name);
    fractions.push_back({static_cast<int>(i), std::move(field), steps});
  }
  return fractions;
}

Result<std::shared_ptr<arrow::Array>> SplitFraction(const Fraction& fraction,
                                                    const arrow::ArrayData& source) {
  const CutTimes times(source, fraction.steps);
  const auto nanos_of = [](const arrow::ArrayData& array, int64_t index, TimeGrain grain) {
    const int64_t value = array.GetValues<int64_t>(1)[index];
    return static_cast<int32_t>(FloorMod(value, grain.step / grain.unit) * grain.unit);
  };
  if (fraction.field.type.kind == TypeKind::kInt) {
    arrow::Int32Builder numbers;
    ARROW_RETURN_NOT_OK(numbers.Reserve(source.length));
    for (int64_t row = 0; row < source.length; ++row) {
      if (source.IsNull(row)) numbers.UnsafeAppendNull();
      times.ForEach(row, [&](const auto&... time) { numbers.UnsafeAppend(nanos_of(time...)); });
    }
    return numbers.Finish();
  }
  arrow::BinaryBuilder lists;
  std::string bytes;
  for (int64_t row = 0; row < source.length; ++row) {
    bytes.clear();
    times.ForEach(row, [&](const auto&... time) { PutVarint(bytes, nanos_of(time...)); });
    const bool are_zero = bytes.find_first_not_of('\0') == std::string::npos;
    ARROW_RETURN_NOT_OK(are_zero ? lists.AppendNull() : lists.Append(bytes));
  }
  return lists.Finish();
}

std::unique_ptr<SplitReader> WithFractions(std::unique_ptr<SplitReader> stored,
                                           std::vector<Fraction> fractions, int first) {
  if (fractions.empty()) return stored;
  return std::make_unique<ExactSplit>(std::move(stored), std::move(fractions), first);
}

std::vector<std::string> RoundedNamesOf(const Properties& stored) {
  return Json::parse(Option{kRoundedColumnsKey, Option::Kind::kText, "[]"}.Text(stored));
}

}  // namespace tarn
