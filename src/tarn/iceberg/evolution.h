#pragma once

// How a lake table takes the changes of ALTER TABLE. A property records the columns, spec and
// options that Tarn last applied, and only what differs from that is changed. So Tarn never undoes
// what another engine has done. As in metadata.h, these functions throw on a malformed document.

#include <optional>

#include "tarn/iceberg/metadata.h"

namespace tarn::iceberg {

/// What Tarn last applied to the lake table.
struct Applied {
  int64_t columns = 0;  ///< How many the stream had.
  std::string spec;
  Properties properties;
  int last_column_id = 0;
  std::vector<std::string> fractions;  ///< The names of their columns.
};

Applied AppliedOf(const Json& metadata);
void NoteApplied(Json& metadata, const LakeSource& source, const WriteLayout& planned);

/// NewColumns with the lake's ids, or -1 for those that it has yet to be given. Fails if another
/// engine has changed one.
Result<std::vector<Field>> AppliedColumns(const Json& metadata, const Schema& schema);

/// As LakeReader::RoundedColumns.
std::vector<int> RoundedColumns(const Json& metadata, const Schema& schema);

/// The next version of the metadata, or nothing if it is up to date. No data file is touched: old
/// ones keep their spec, and lack the added columns.
Result<std::optional<Json>> Evolved(const Json& metadata, const LakeSource& source,
                                    const WriteLayout& planned, int64_t now_ms);

/// Whether the lake has a column from another engine that Evolved would make the stream's.
bool TakesForeignColumns(const Json& metadata, const Schema& schema);

}  // namespace tarn::iceberg
