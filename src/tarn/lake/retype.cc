#include "tarn/lake/retype.h"

#include <arrow/array/data.h>
#include <arrow/compute/cast.h>
#include <arrow/datum.h>

#include "tarn/model/data_type.h"

namespace tarn {

Result<std::shared_ptr<arrow::ArrayData>> Retyped(std::shared_ptr<arrow::ArrayData> data,
                                                  const std::shared_ptr<arrow::DataType>& type) {
  const auto cast = [&](const std::shared_ptr<arrow::DataType>& to) -> Status {
    const auto options = arrow::compute::CastOptions::Safe(to);
    ARROW_ASSIGN_OR_RAISE(const arrow::Datum result, arrow::compute::Cast(data, options));
    data = result.array();
    return Status::OK();
  };
  if (!arrow::is_nested(type->id())) {
    if (!data->type->Equals(*type)) ARROW_RETURN_NOT_OK(cast(type));
    return data;
  }
  if (data->type->id() == arrow::Type::LARGE_LIST)
    ARROW_RETURN_NOT_OK(cast(arrow::list(data->type->field(0))));
  if (data->type->id() != type->id() || data->type->num_fields() != type->num_fields())
    return Error(Code::kCorrupt, "it is {}, not {}", data->type->ToString(), type->ToString());
  data = data->Copy();
  data->type = type;
  for (int i = 0; i < type->num_fields(); ++i) {
    ARROW_RETURN_NOT_OK(
        Retyped(data->child_data[i], type->field(i)->type()).Value(&data->child_data[i]));
  }
  return data;
}

int64_t TimeUnitsOf(const arrow::DataType& type) {
  if (const auto* time = dynamic_cast<const arrow::TimeType*>(&type))
    return UnitsPerSecond(time->unit());
  const auto* timestamp = dynamic_cast<const arrow::TimestampType*>(&type);
  return timestamp == nullptr ? 0 : UnitsPerSecond(timestamp->unit());
}

}  // namespace tarn
