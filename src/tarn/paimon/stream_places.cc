#include "tarn/paimon/stream_places.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "tarn/model/partition_name.h"
#include "tarn/paimon/merging.h"

namespace tarn::paimon {

StreamPlaces::StreamPlaces(const Definition& table) : table_(table) {
  const int width = static_cast<int>(table.fields.size());
  columns_ = {width - 3, width - 2};
  const PartitionNamer namer(table.source.descriptor);
  columns_.insert(columns_.end(), namer.columns().begin(), namer.columns().end());
}

std::string StreamPlaces::NameOf(std::span<const Datum> keys) const {
  std::string name;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (i > 0) name += '$';
    if (!keys[i].IsNull()) name += PartitionValueText(table_.fields[columns_[2 + i]].type, keys[i]);
  }
  return name;
}

std::pair<std::string, int32_t> StreamPlaces::Of(const arrow::RecordBatch& rows,
                                                 int64_t row) const {
  const arrow::ArrayVector& arrays = rows.columns();
  Values keys;
  for (size_t i = 2; i < arrays.size(); ++i) keys.push_back(DatumAt(*arrays[i], row));
  return {NameOf(keys),
          arrays[0]->IsNull(row) ? -1 : arrays[0]->data()->GetValues<int32_t>(1)[row]};
}

bool StreamPlaces::MayHold(const Entries& files, const std::string& partition,
                           int32_t bucket) const {
  if (table_.layout.NamesAt(table_.layout.partition) == table_.source.descriptor.partition_keys) {
    const auto values = DecodeRow(table_.partition_fields, files[0].slot.partition);
    if (values.ok() && NameOf(*values) != partition) return false;
  }
  return std::ranges::any_of(files, [&](const Entry& entry) {
    const DataFile& file = *entry.file;
    if (file.schema_id != table_.schema_id || file.stats_columns) return true;
    const auto min = DecodeRow(table_.fields, file.value_stats.min);
    const auto max = DecodeRow(table_.fields, file.value_stats.max);
    return !min.ok() || !max.ok() ||
           MayPass({.values = {int64_t{bucket}}}, {(*min)[columns_[0]], (*max)[columns_[0]]});
  });
}

Result<NamedOffsets> ScanOffsets(const TableState& state) {
  const StreamPlaces places(*state.definition);
  NamedOffsets offsets;
  const auto raise = [&](const RowsPtr& rows) {
    const auto& positions = static_cast<const arrow::Int64Array&>(*rows->columns()[1]);
    for (int64_t row = 0; row < rows->num_rows(); ++row) {
      auto place = places.Of(*rows, row);
      if (place.second < 0 || positions.IsNull(row)) continue;
      int64_t& end = offsets[std::move(place)];
      end = std::max(end, positions.Value(row) + 1);
    }
    return Status::OK();
  };
  for (const auto& [slot, files] : state.contents.slots()) {
    ARROW_RETURN_NOT_OK(Drain(ReadFiles(state.definition, state.contents.FilesOf(slot),
                                        state.definition->FieldsAt(places.columns())),
                              raise, false));
  }
  return offsets;
}

}  // namespace tarn::paimon
