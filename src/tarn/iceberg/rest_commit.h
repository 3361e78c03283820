#pragma once

#include "tarn/model/table_json.h"

namespace tarn::iceberg {

/// The requirements and updates with which a REST catalog turns `base` into `next`. It throws on a
/// malformed document.
Json CommitRequest(const Json& base, const Json& next);

}  // namespace tarn::iceberg
