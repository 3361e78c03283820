#include "tarn/lake/time_steps.h"

#include <arrow/array.h>
#include <arrow/util/bitmap_ops.h>

#include "tarn/base/calendar.h"
#include "tarn/model/instant.h"

namespace tarn {

std::vector<int64_t> StepsSince1970(Transform transform, const arrow::Array& times) {
  const int64_t per_day = transform == Transform::kHour ? 24 : 1;
  std::vector<int64_t> steps(times.length());
  if (times.type_id() == arrow::Type::DATE32) {
    const auto* days = times.data()->GetValues<int32_t>(1);
    for (size_t row = 0; row < steps.size(); ++row) steps[row] = days[row] * per_day;
  } else {
    const auto& type = static_cast<const arrow::TimestampType&>(*times.type());
    const int64_t per_step = UnitsPerSecond(type.unit()) * 86'400 / per_day;
    const auto* units = times.data()->GetValues<int64_t>(1);
    for (size_t row = 0; row < steps.size(); ++row) steps[row] = FloorDiv(units[row], per_step);
  }
  if (transform == Transform::kHour || transform == Transform::kDay) return steps;
  for (int64_t& step : steps) {
    const CivilDate date = CivilDate::FromDays(step);
    const int64_t years = date.year - 1970;
    step = transform == Transform::kYear ? years : years * 12 + date.month - 1;
  }
  return steps;
}

Result<std::shared_ptr<arrow::Array>> WithNullsOf(const arrow::Array& source,
                                                  std::vector<uint32_t> values,
                                                  std::shared_ptr<arrow::DataType> type) {
  std::shared_ptr<arrow::Buffer> validity;
  if (source.null_count() > 0) {
    ARROW_ASSIGN_OR_RAISE(validity, arrow::internal::CopyBitmap(arrow::default_memory_pool(),
                                                                source.null_bitmap_data(),
                                                                source.offset(), source.length()));
  }
  return arrow::MakeArray(arrow::ArrayData::Make(
      std::move(type), source.length(), {validity, arrow::Buffer::FromVector(std::move(values))},
      source.null_count()));
}

}  // namespace tarn
