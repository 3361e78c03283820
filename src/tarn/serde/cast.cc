#include "tarn/serde/cast.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/compute/exec.h>
#include <arrow/compute/initialize.h>
#include <arrow/datum.h>
#include <arrow/extension_type.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/util/bit_util.h>

#include "tarn/base/text.h"
#include "tarn/serde/numbers.h"
#include "tarn/serde/times.h"

namespace tarn {
namespace {

using TypePtr = std::shared_ptr<arrow::DataType>;

/// The row of the whole array that a value of one of its parts belongs to. Nothing for a value that
/// is under a null, or outside a slice.
using RowOf = std::function<std::optional<int64_t>(int64_t index)>;

RowOf RowsOfChildren(const arrow::ArrayData& parent, const RowOf& row_of) {
  return [&parent, &row_of](int64_t child_index) -> std::optional<int64_t> {
    int64_t index = child_index - parent.offset;
    if (parent.type->id() != arrow::Type::STRUCT) {
      const std::span offsets(parent.GetValues<int32_t>(1),
                              parent.length == 0 ? 0 : parent.length + 1);
      index = std::ranges::upper_bound(offsets, child_index) - offsets.begin() - 1;
    }
    if (index < 0 || index >= parent.length || parent.IsNull(index)) return std::nullopt;
    return row_of(index);
  };
}

ArrayDataPtr WithType(const arrow::ArrayData& values, TypePtr type) {
  ArrayDataPtr copy = values.Copy();
  copy->type = std::move(type);
  return copy;
}

/// Arrow has one level between a map and its keys and values, which a column's type has not.
const DataType* LimitsOfChild(const DataType* limits, const arrow::DataType& parent, int child) {
  if (limits == nullptr || parent.id() == arrow::Type::MAP) return limits;
  return &limits->children[child].type;
}

/// One cast. `limits` is the column's type that corresponds to `type`, or null if there is none.
class ArrayCast {
 public:
  ArrayCast(const CastOptions& options, int64_t* refused_row)
      : options_(options),
        refused_row_(refused_row),
        context_(options.memory != nullptr ? options.memory : arrow::default_memory_pool()) {}

  Result<ArrayDataPtr> Whole(const ArrayDataPtr& values, const TypePtr& type,
                             const DataType* limits) {
    ARROW_RETURN_NOT_OK(RegisterKernels());
    return Part(values, type, limits, [](int64_t row) { return row; });
  }

 private:
  Result<ArrayDataPtr> Part(const ArrayDataPtr& values, const TypePtr& type, const DataType* limits,
                            const RowOf& row_of) {
    const arrow::Type::type id = values->type->id();
    if (id == arrow::Type::NA) return ByArrow(values, type);
    if (id == arrow::Type::DICTIONARY) return Decoded(values, type, limits, row_of);
    if (id == arrow::Type::EXTENSION) {
      const auto& extension = static_cast<const arrow::ExtensionType&>(*values->type);
      return Part(WithType(*values, extension.storage_type()), type, limits, row_of);
    }
    if (id == arrow::Type::LARGE_LIST || id == arrow::Type::FIXED_SIZE_LIST) {
      ARROW_ASSIGN_OR_RAISE(const auto list, ByArrow(values, arrow::list(values->type->field(0))));
      return Part(list, type, limits, row_of);
    }
    if (arrow::is_nested(id) || arrow::is_nested(type->id()))
      return Nested(*values, type, limits, row_of);
    if (limits == nullptr && values->type->Equals(*type)) return values;
    return Flat(values, type, limits, row_of);
  }

  Result<ArrayDataPtr> Decoded(const ArrayDataPtr& values, const TypePtr& type,
                               const DataType* limits, const RowOf& row_of) {
    const arrow::DictionaryArray encoded(values);
    const RowOf first_row_with = [&](int64_t entry) -> std::optional<int64_t> {
      for (int64_t i = 0; i < encoded.length(); ++i) {
        if (encoded.IsValid(i) && encoded.GetValueIndex(i) == entry && row_of(i)) return row_of(i);
      }
      return std::nullopt;
    };
    ARROW_ASSIGN_OR_RAISE(const auto entries,
                          Part(values->dictionary, type, limits, first_row_with));
    ARROW_ASSIGN_OR_RAISE(const arrow::Datum decoded,
                          arrow::compute::Take(entries, encoded.indices(),
                                               arrow::compute::TakeOptions::Defaults(), &context_));
    return decoded.array();
  }

  Result<ArrayDataPtr> Nested(const arrow::ArrayData& values, const TypePtr& type,
                              const DataType* limits, const RowOf& row_of) {
    const bool is_alike = values.type->id() == type->id();
    std::vector<int> positions;
    if (is_alike && type->id() == arrow::Type::STRUCT && options_.match_fields)
      positions = options_.match_fields(*values.type, *type);
    if (!is_alike || (positions.empty() && values.type->num_fields() != type->num_fields()))
      return Error(Code::kInvalid, "it is {}, not {}", values.type->ToString(), type->ToString());

    ArrayDataPtr result = WithType(values, type);
    result->child_data.resize(type->num_fields());
    const RowOf row_of_child = RowsOfChildren(values, row_of);
    for (int i = 0; i < type->num_fields(); ++i) {
      const arrow::Field& field = *type->field(i);
      ArrayDataPtr& child = result->child_data[i];
      ARROW_ASSIGN_OR_RAISE(
          child, Part(values.child_data[positions.empty() ? i : positions[i]], field.type(),
                      LimitsOfChild(limits, *type, i), row_of_child));
      if (field.nullable() || options_.allows_nulls || child->GetNullCount() == 0) continue;
      for (int64_t at = 0; at < child->length; ++at) {
        if (child->IsNull(at) && row_of_child(at))
          return Refuse(row_of_child(at), "its " + Excerpt(field.name()) + " cannot be NULL");
      }
    }
    return result;
  }

  Result<ArrayDataPtr> Flat(const ArrayDataPtr& values, const TypePtr& type, const DataType* limits,
                            const RowOf& row_of) {
    const arrow::DataType& given = *values->type;
    // A type that no column has is left to Arrow, as text is.
    const DataType to = limits != nullptr ? *limits : TypeOfArrow(*type).ValueOr(DataType());
    if (const auto cast = TimeCast::Between(given, to, options_.rounds_times_down)) {
      const bool checks_day = limits != nullptr && to.kind == TypeKind::kTime;
      if (cast->keeps_counts() && !checks_day) return WithType(*values, type);
      return Times(*values, type, *cast, row_of);
    }
    ArrayDataPtr result = values;
    if (!given.Equals(*type)) {
      // Arrow's kernels round to and from reals without a word.
      const bool has_reals = arrow::is_floating(given.id()) || arrow::is_floating(type->id());
      ARROW_ASSIGN_OR_RAISE(result, has_reals && AreNumbers(given, to)
                                        ? Numbers(values, to, row_of)
                                        : ByArrowOrRefused(values, type, row_of));
    }
    if (to.kind == TypeKind::kChar) ARROW_RETURN_NOT_OK(CheckLengths(result, to.precision, row_of));
    return result;
  }

  Result<ArrayDataPtr> Times(const arrow::ArrayData& values, const TypePtr& type,
                             const TimeCast& cast, const RowOf& row_of) {
    // The validity bitmap is shared, so the result keeps the part of the offset within a byte.
    ArrayDataPtr result = WithType(values, type);
    result->offset = values.offset % 8;
    if (values.buffers[0] != nullptr)
      result->buffers[0] = arrow::SliceBuffer(values.buffers[0], values.offset / 8);
    ARROW_ASSIGN_OR_RAISE(
        result->buffers[1],
        arrow::AllocateBuffer((result->offset + values.length) * type->byte_width(),
                              context_.memory_pool()));
    const auto convert = [&]<typename In, typename Out>(const In* in, Out* out) -> Status {
      // Local copies cannot be changed by the stores, so they stay in registers.
      const TimeCast local = cast;
      for (int64_t i = 0, length = values.length; i < length; ++i) {
        int64_t count = 0;
        if (!local.Apply(in[i], count)) [[unlikely]] {
          ARROW_ASSIGN_OR_RAISE(count, UnfitTime(values, i, in[i], *type, cast, row_of));
        }
        out[i] = static_cast<Out>(count);
      }
      return Status::OK();
    };
    const auto convert_from = [&](const auto* in) {
      return type->byte_width() == 8 ? convert(in, result->GetMutableValues<int64_t>(1))
                                     : convert(in, result->GetMutableValues<int32_t>(1));
    };
    ARROW_RETURN_NOT_OK(values.type->byte_width() == 8
                            ? convert_from(values.GetValues<int64_t>(1))
                            : convert_from(values.GetValues<int32_t>(1)));
    return result;
  }

  /// What stands for a time that `cast` has refused, or else the refusal.
  Result<int64_t> UnfitTime(const arrow::ArrayData& values, int64_t index, int64_t count,
                            const arrow::DataType& type, const TimeCast& cast,
                            const RowOf& row_of) {
    constexpr int64_t kNanos = 1'000'000'000;
    if (values.IsNull(index) || !row_of(index)) return 0;
    const int64_t units = TimeUnitsOf(*values.type);
    if (options_.restores_first_nanosecond && units > 0 && TimeUnitsOf(type) == kNanos &&
        type.id() == arrow::Type::TIMESTAMP &&
        count == FloorDiv<int64_t>(INT64_MIN, kNanos / units))
      return INT64_MIN;
    return Refuse(row_of(index),
                  fmt::format("the {} {} {}", values.type->ToString(), count, cast.WhyNot(count)));
  }

  Result<ArrayDataPtr> Numbers(const ArrayDataPtr& values, const DataType& to,
                               const RowOf& row_of) {
    const auto array = arrow::MakeArray(values);
    ARROW_ASSIGN_OR_RAISE(const auto builder,
                          BatchBuilder::Make(arrow::schema({arrow::field("", to.ToArrow())})));
    std::vector<Datum> row(1);
    for (int64_t i = 0; i < array->length(); ++i) {
      const std::optional<Datum> number =
          array->IsNull(i) ? Datum() : CastNumber(DatumAt(*array, i), *array->type(), to, false);
      if (!number && row_of(i)) {
        ARROW_ASSIGN_OR_RAISE(const auto shown, array->GetScalar(i));
        return Refuse(row_of(i),
                      fmt::format("{} is not a valid {}", Excerpt(shown->ToString()), to.ToSql()));
      }
      row[0] = number.value_or(Datum());
      ARROW_RETURN_NOT_OK(builder->Append(row));
    }
    ARROW_ASSIGN_OR_RAISE(const auto batch, builder->Finish());
    return batch->column_data(0);
  }

  Result<ArrayDataPtr> ByArrow(const ArrayDataPtr& values, const TypePtr& type) {
    ARROW_ASSIGN_OR_RAISE(
        const arrow::Datum cast,
        arrow::compute::Cast(values, arrow::compute::CastOptions::Safe(type), &context_));
    return cast.array();
  }

  /// Arrow names no row, and looks at values that no reader can reach. So after a failure each
  /// value is tried by itself.
  Result<ArrayDataPtr> ByArrowOrRefused(const ArrayDataPtr& values, const TypePtr& type,
                                        const RowOf& row_of) {
    Result<ArrayDataPtr> cast = ByArrow(values, type);
    if (cast.status().IsNotImplemented() || cast.status().IsTypeError())
      return Error(Code::kInvalid, "it is {}, not {}", values->type->ToString(), type->ToString());
    if (!cast.status().IsInvalid()) return cast;
    const ArrayDataPtr reachable = values->Copy();
    reachable->null_count = arrow::kUnknownNullCount;
    ARROW_ASSIGN_OR_RAISE(
        reachable->buffers[0],
        arrow::AllocateEmptyBitmap(values->offset + values->length, context_.memory_pool()));
    for (int64_t i = 0; i < values->length; ++i) {
      if (values->IsNull(i) || !row_of(i)) continue;
      const Status alone = ByArrow(values->Slice(i, 1), type).status();
      if (!alone.ok()) return Refuse(row_of(i), alone.message());
      arrow::bit_util::SetBit(reachable->buffers[0]->mutable_data(), values->offset + i);
    }
    return ByArrow(reachable, type);
  }

  Status CheckLengths(const ArrayDataPtr& values, int most, const RowOf& row_of) {
    const arrow::StringArray texts(values);
    for (int64_t i = 0; i < texts.length(); ++i) {
      if (texts.IsValid(i) && std::cmp_greater(Utf8Length(texts.GetView(i)), most) && row_of(i)) {
        return Refuse(row_of(i),
                      fmt::format("{} is longer than CHAR({})", Excerpt(texts.GetView(i)), most));
      }
    }
    return Status::OK();
  }

  Status Refuse(std::optional<int64_t> row, std::string cause) {
    if (row && refused_row_ != nullptr) *refused_row_ = *row;
    return MakeError(Code::kInvalid, std::move(cause));
  }

  const CastOptions& options_;
  int64_t* const refused_row_;
  arrow::compute::ExecContext context_;
};

}  // namespace

Result<ArrayDataPtr> CastArray(const ArrayDataPtr& values, const TypePtr& type,
                               const CastOptions& options, int64_t* refused_row) {
  return ArrayCast(options, refused_row).Whole(values, type, nullptr);
}

Result<ArrayDataPtr> CastArray(const ArrayDataPtr& values, const DataType& type,
                               const CastOptions& options, int64_t* refused_row) {
  return ArrayCast(options, refused_row).Whole(values, type.ToArrow(), &type);
}

Status RegisterKernels() {
  static const Status status = arrow::compute::Initialize();
  return status;
}

}  // namespace tarn
