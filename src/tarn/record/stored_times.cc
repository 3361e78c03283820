#include "tarn/record/stored_times.h"

#include <algorithm>

namespace tarn {
namespace {

void WidenTimes(DataType& type) {
  if (type.kind == TypeKind::kTime && type.precision == 0) type.precision = 3;
  for (Field& child : type.children) WidenTimes(child.type);
}

}  // namespace

std::vector<Field> StoredColumnsOf(std::vector<Field> columns,
                                   const std::vector<std::string>& primary_key) {
  for (Field& column : columns) {
    if (std::ranges::count(primary_key, column.name) == 0) WidenTimes(column.type);
  }
  return columns;
}

void ConvertTimes(std::span<const Field> from, std::span<const Field> to, std::vector<Datum>& row) {
  for (size_t i = 0; i < row.size(); ++i) {
    const DataType& have = from[i % from.size()].type;
    const DataType& want = to[i % to.size()].type;
    if (auto* parts = std::get_if<std::vector<Datum>>(&row[i]))
      ConvertTimes(have.children, want.children, *parts);
    if (have.precision == want.precision || row[i].IsNull()) continue;
    auto& time = std::get<int64_t>(row[i]);
    time = want.precision == 0 ? time / 1000 : time * 1000;
  }
}

}  // namespace tarn
