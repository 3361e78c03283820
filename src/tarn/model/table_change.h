#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tarn/model/table.h"

namespace tarn {

/// By key, the new value, or nothing to unset it.
using OptionChanges = std::map<std::string, std::optional<std::string>>;

/// What ALTER TABLE says.
struct TableChange {
  OptionChanges options;
  std::vector<Field> added_columns;
};

void ApplyOptions(const OptionChanges& changes, Properties& options);

/// The table after the change, which has passed ValidateDescriptor. Fails with kInvalidAlter for
/// what cannot change.
Result<TableDescriptor> Altered(TableDescriptor table, const TableChange& change);

}  // namespace tarn
