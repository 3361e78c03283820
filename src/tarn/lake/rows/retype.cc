#include "tarn/lake/rows/retype.h"

#include <algorithm>

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/compute/cast.h>
#include <arrow/datum.h>

#include "tarn/lake/files/avro_writer.h"
#include "tarn/model/data_type.h"

namespace tarn {
namespace {

/// Where a struct has each field of `wanted`: all by their own names, or all as Iceberg's writers
/// spell them. Empty otherwise.
std::vector<int> PositionsByName(const arrow::DataType& stored, const arrow::DataType& wanted) {
  if (stored.id() != arrow::Type::STRUCT) return {};
  for (const bool is_spelled : {false, true}) {
    std::set<std::string> taken;
    std::vector<int> positions;
    for (const auto& field : wanted.fields()) {
      positions.push_back(static_cast<const arrow::StructType&>(stored).GetFieldIndex(
          is_spelled ? avro::LegalName(field->name(), taken) : field->name()));
    }
    if (std::ranges::count(positions, -1) == 0) return positions;
  }
  return {};
}

/// The first nanoseconds that 64 bits hold round down to a microsecond before all of them, which a
/// cast would refuse. It becomes the first nanosecond.
Result<std::shared_ptr<arrow::ArrayData>> MicrosAsNanos(
    const arrow::ArrayData& micros, const std::shared_ptr<arrow::DataType>& type) {
  auto nanos = micros.Copy();
  nanos->type = type;
  ARROW_ASSIGN_OR_RAISE(nanos->buffers[1],
                        arrow::AllocateBuffer((micros.offset + micros.length) * 8));
  const auto* in = micros.GetValues<int64_t>(1);
  auto* out = nanos->GetMutableValues<int64_t>(1);
  for (int64_t i = 0; i < micros.length; ++i) {
    if (!__builtin_mul_overflow(in[i], 1000, &out[i]) || micros.IsNull(i)) continue;
    if (in[i] != INT64_MIN / 1000 - 1)
      return Error(Code::kCorrupt, "the timestamp {} (in microseconds) is outside its type", in[i]);
    out[i] = INT64_MIN;
  }
  return nanos;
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
  if (type->id() == arrow::Type::TIMESTAMP && data->type->id() == type->id() &&
      TimeUnitsOf(*data->type) == 1'000'000 && TimeUnitsOf(*type) == 1'000'000'000)
    return MicrosAsNanos(*data, type);
  if (!arrow::is_nested(type->id())) {
    if (!data->type->Equals(*type)) ARROW_RETURN_NOT_OK(cast(type));
    return data;
  }
  if (data->type->id() == arrow::Type::LARGE_LIST)
    ARROW_RETURN_NOT_OK(cast(arrow::list(data->type->field(0))));
  const std::vector<int> positions =
      match == FieldMatch::kByName ? PositionsByName(*data->type, *type) : std::vector<int>();
  // Another engine may have added fields to a struct, which are left out.
  if (data->type->id() != type->id() ||
      (positions.empty() && data->type->num_fields() != type->num_fields()))
    return Error(Code::kCorrupt, "it is {}, not {}", data->type->ToString(), type->ToString());
  auto retyped = data->Copy();
  retyped->child_data.resize(type->num_fields());
  retyped->type = type;
  for (int i = 0; i < type->num_fields(); ++i) {
    const auto& child = data->child_data[positions.empty() ? i : positions[i]];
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
