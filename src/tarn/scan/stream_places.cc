#include "tarn/scan/stream_places.h"

#include <algorithm>
#include <map>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "tarn/textio/value_parser.h"

namespace tarn {

StreamPlaces::StreamPlaces(const TableDescriptor& table) : columns_{SystemColumns(table).bucket} {
  const PartitionNamer namer(table);
  for (const int column : namer.columns()) {
    columns_.push_back(column);
    key_types_.push_back(table.schema.columns[column].type);
  }
}

Result<StreamPlaces::OfRows> StreamPlaces::Of(const arrow::RecordBatch& rows,
                                              std::span<const int> at) const {
  const arrow::ArrayVector& arrays = rows.columns();
  OfRows result;
  result.of_row.reserve(rows.num_rows());
  std::map<StreamPlace, uint32_t> numbers;
  std::vector<Datum> values(at.size());
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    bool is_as_before = row > 0;
    for (size_t i = 0; i < at.size(); ++i) {
      Datum value = DatumAt(*arrays[at[i]], row);
      is_as_before = is_as_before && !IsLess(value, values[i]) && !IsLess(values[i], value);
      values[i] = std::move(value);
    }
    if (is_as_before) {
      result.of_row.push_back(result.of_row.back());
      continue;
    }
    if (values[0].IsNull())
      return Error(Code::kCorrupt, "a row of the lake has no {}", kBucketColumn);
    StreamPlace place{"", static_cast<int32_t>(std::get<int64_t>(values[0]))};
    for (size_t i = 1; i < values.size(); ++i) {
      place.first.append(i > 1 ? "$" : "")
          .append(values[i].IsNull() ? "" : PartitionValueText(key_types_[i - 1], values[i]));
    }
    const auto [entry, is_new] = numbers.try_emplace(place, numbers.size());
    if (is_new) result.places.push_back(std::move(place));
    result.of_row.push_back(entry->second);
  }
  return result;
}

Filter StreamPlaces::FilterFor(std::string_view partition) const {
  const std::vector<std::string> texts = PartitionValuesOf(partition);
  Filter filter;
  for (size_t i = 0; i < std::min(texts.size(), key_types_.size()); ++i) {
    // A name spells times, bytes and fractions its own way. Those that read back are enough.
    Datum value;
    if (ParseScalar(texts[i], key_types_[i], value).ok() &&
        PartitionValueText(key_types_[i], value) == texts[i])
      filter.push_back({columns_[i + 1], Condition::kIn, {std::move(value)}});
  }
  return filter;
}

bool StreamPlaces::MayPass(const Filter& filter, const StreamPlace& place) const {
  if (filter.empty()) return true;
  Filter known = FilterFor(place.first);
  known.push_back({columns_[0], Condition::kIn, {int64_t{place.second}}});
  return tarn::MayPass(filter, [&](int column) {
    const auto found = std::ranges::find(known, column, &Condition::column);
    return found == known.end() ? ValueBounds() : ValueBounds::Exactly(found->values[0]);
  });
}

}  // namespace tarn
