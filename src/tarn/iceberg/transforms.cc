#include "tarn/iceberg/transforms.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "tarn/base/bytes.h"
#include "tarn/base/text.h"
#include "tarn/lake/time_steps.h"
#include "tarn/model/datum.h"
#include "tarn/record/bucketing.h"

namespace tarn::iceberg {
namespace {

using ArrayPtr = std::shared_ptr<arrow::Array>;

Result<ArrayPtr> Truncate(const arrow::Array& source, int width) {
  ARROW_ASSIGN_OR_RAISE(const auto builder,
                        BatchBuilder::Make(arrow::schema({arrow::field("", source.type())})));
  std::vector<Datum> row(1);
  Datum& value = row[0];
  for (int64_t i = 0; i < source.length(); ++i) {
    value = DatumAt(source, i);
    if (auto* number = std::get_if<int64_t>(&value)) {
      // Within `width` of the type's minimum this wraps, as it does in Iceberg's Java library.
      *number = static_cast<int64_t>(Int128{*number} - FloorMod<int64_t>(*number, width));
    } else if (auto* unscaled = std::get_if<Int128>(&value)) {
      *unscaled -= FloorMod<Int128>(*unscaled, width);
    } else if (auto* bytes = std::get_if<std::string>(&value)) {
      bytes->resize(source.type_id() == arrow::Type::STRING
                        ? Utf8Prefix(*bytes, width).size()
                        : std::min<size_t>(bytes->size(), width));
    }
    ARROW_RETURN_NOT_OK(builder->Append(row));
  }
  ARROW_ASSIGN_OR_RAISE(const auto batch, builder->Finish());
  return batch->column(0);
}

}  // namespace

Result<ArrayPtr> ApplyTransform(const PartitionTerm& term, const ArrayPtr& source) {
  if (term.transform == Transform::kIdentity) return source;
  if (term.transform == Transform::kTruncate) return Truncate(*source, term.width);
  if (term.transform == Transform::kBucket) {
    ARROW_ASSIGN_OR_RAISE(auto buckets, IcebergBuckets(*source, term.width));
    return WithNullsOf(*source, std::move(buckets), arrow::int32());
  }
  const std::vector<int64_t> steps = StepsSince1970(term.transform, *source);
  return WithNullsOf(*source, {steps.begin(), steps.end()}, arrow::int32());
}

}  // namespace tarn::iceberg
