#include "tarn/lake/retype.h"

#include <algorithm>

#include <arrow/array/data.h>
#include <arrow/compute/cast.h>
#include <arrow/datum.h>

#include "tarn/lake/avro_writer.h"
#include "tarn/model/data_type.h"

namespace tarn {
namespace {

/// Where a struct has each field of `wanted`: all by their own names, or all as Iceberg's writers
/// spell them. Empty otherwise.
std::vector<int> PlacesByName(const arrow::DataType& stored, const arrow::DataType& wanted) {
  if (stored.id() != arrow::Type::STRUCT) return {};
  for (const bool is_spelled : {false, true}) {
    std::set<std::string> taken;
    std::vector<int> places;
    for (const auto& field : wanted.fields()) {
      places.push_back(static_cast<const arrow::StructType&>(stored).GetFieldIndex(
          is_spelled ? avro::LegalName(field->name(), taken) : field->name()));
    }
    if (std::ranges::count(places, -1) == 0) return places;
  }
  return {};
}

}  // namespace

Result<std::shared_ptr<arrow::ArrayData>> Retyped(std::shared_ptr<arrow::ArrayData> data,
                                                  const std::shared_ptr<arrow::DataType>& type,
                                                  FieldMatch match) {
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
  const std::vector<int> places =
      match == FieldMatch::kByName ? PlacesByName(*data->type, *type) : std::vector<int>();
  auto retyped = data->Copy();
  retyped->type = type;
  for (int i = 0; i < type->num_fields(); ++i) {
    const auto& child = data->child_data[places.empty() ? i : places[i]];
    ARROW_RETURN_NOT_OK(
        Retyped(child, type->field(i)->type(), match).Value(&retyped->child_data[i]));
  }
  return retyped;
}

int64_t TimeUnitsOf(const arrow::DataType& type) {
  if (const auto* time = dynamic_cast<const arrow::TimeType*>(&type))
    return UnitsPerSecond(time->unit());
  const auto* timestamp = dynamic_cast<const arrow::TimestampType*>(&type);
  return timestamp == nullptr ? 0 : UnitsPerSecond(timestamp->unit());
}

}  // namespace tarn
