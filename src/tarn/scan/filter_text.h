#pragma once

#include <string_view>
#include <vector>

#include "tarn/model/data_type.h"
#include "tarn/model/predicate.h"

namespace tarn {

/// Reads conditions joined by AND, such as `a > 5 AND b IN ('x', 'y') AND c IS NOT NULL`.
/// docs/queries.md has the grammar. Blank text is no filter. Fails with kInvalid.
Result<Filter> ParseFilter(std::string_view text, const std::vector<Field>& columns);

}  // namespace tarn
