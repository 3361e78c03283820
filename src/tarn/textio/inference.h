#pragma once

#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

#include "tarn/model/data_type.h"
#include "tarn/textio/input_options.h"

namespace tarn {

/// Columns that hold all of the rows in `sample`, the start of a text input or, if `is_whole`, all
/// of it. Fails with kInvalid, also if the sample cannot be read without a further flag.
Result<std::vector<Field>> InferColumns(std::string_view sample, bool is_whole,
                                        const InputOptions& options);
Result<std::vector<Field>> InferColumns(const arrow::Schema& schema);

}  // namespace tarn
