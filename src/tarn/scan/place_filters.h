#pragma once

#include <string_view>
#include <vector>

#include "tarn/lake/stream_places.h"

namespace tarn {

/// What a place in the stream tells about the values of its rows.
class PlaceFilters {
 public:
  explicit PlaceFilters(const TableDescriptor& table);

  /// What all rows of the partition pass, as far as its name tells.
  Filter FilterFor(std::string_view partition) const;
  bool MayPass(const Filter& filter, const StreamPlace& place) const;

 private:
  std::vector<int> columns_;  ///< See PlaceColumnsOf.
  std::vector<DataType> key_types_;
};

}  // namespace tarn
