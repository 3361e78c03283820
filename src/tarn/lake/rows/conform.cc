#include "tarn/lake/rows/conform.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include <arrow/array/data.h>
#include <arrow/record_batch.h>

#include "tarn/lake/files/avro_writer.h"

namespace tarn {
namespace {

/// Clients put nulls in the required fields of a null ROW, and the Parquet writer refuses those.
/// No reader can reach them, so they become values.
ArrayDataPtr WithoutHiddenNulls(const ArrayDataPtr& values, const arrow::Field& field) {
  const bool has_hidden = !field.nullable() && values->GetNullCount() > 0;
  if (!has_hidden && values->child_data.empty()) return values;
  ArrayDataPtr result = values->Copy();
  if (has_hidden) {
    result->buffers[0] = nullptr;
    result->null_count = 0;
  }
  for (int i = 0; i < field.type()->num_fields(); ++i)
    result->child_data[i] = WithoutHiddenNulls(values->child_data[i], *field.type()->field(i));
  return result;
}

Result<ArrayDataPtr> ConformColumn(const ArrayDataPtr& values, const arrow::Field& field) {
  if (!field.nullable() && values->GetNullCount() > 0)
    return Error(Code::kInvalid, "'{}' is NOT NULL, but is null", field.name());
  ARROW_ASSIGN_OR_RAISE(const ArrayDataPtr cast,
                        CastArray(values, field.type(), {.rounds_times_down = true}));
  return WithoutHiddenNulls(cast, field);
}

/// Where a struct has each field of `wanted`: all by their own names, or all as Iceberg's writers
/// spell them. Empty otherwise.
std::vector<int> PositionsByName(const arrow::DataType& stored, const arrow::DataType& wanted) {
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

}  // namespace

Result<RowsPtr> ConformRows(const arrow::RecordBatch& rows,
                            const std::shared_ptr<arrow::Schema>& schema) {
  arrow::ArrayDataVector columns;
  for (int i = 0; i < schema->num_fields(); ++i) {
    auto column = ConformColumn(rows.column_data(i), *schema->field(i));
    if (column.status().IsOutOfMemory()) return column.status();
    if (!column.ok()) {
      return Recode(column.status(), Code::kInvalid,
                    fmt::format("column '{}'", rows.column_name(i)));
    }
    columns.push_back(*std::move(column));
  }
  return arrow::RecordBatch::Make(schema, rows.num_rows(), std::move(columns));
}

Result<ArrayDataPtr> CastFromLake(const ArrayDataPtr& values,
                                  const std::shared_ptr<arrow::DataType>& type) {
  Result<ArrayDataPtr> cast = CastArray(
      values, type,
      {.restores_first_nanosecond = true, .allows_nulls = true, .match_fields = PositionsByName});
  if (CodeOf(cast.status()) != Code::kInvalid) return cast;
  return MakeError(Code::kCorrupt, cast.status().message());
}

}  // namespace tarn
