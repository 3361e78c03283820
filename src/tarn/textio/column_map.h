#pragma once

#include <string>
#include <vector>

#include "tarn/model/data_type.h"

namespace tarn {

/// Which of a table's columns each column of an input is.
struct ColumnMap {
  static constexpr int kLeftOut = -1;

  /// The last `extra` columns are never missed. A blank name is left out. Fails with kInvalid.
  static Result<ColumnMap> Make(const std::vector<Field>& columns, size_t extra,
                                const std::vector<std::string>& names, bool ignore_unknown);

  std::vector<std::string> Notes(bool with_absent) const;

  std::vector<int> targets;
  std::vector<std::string> absent, unknown;
};

}  // namespace tarn
