#pragma once

// Makes a table again from its lake. Calls block, and can be made again after any failure.

#include <optional>
#include <string>
#include <vector>

#include "tarn/tables/requests.h"
#include "tarn/tables/tables.h"

namespace tarn {

/// How long an attach waits for a tiering round that makes no progress.
inline constexpr Millis kAttachRoundTimeout = std::chrono::minutes(10);

/// The lake tables of Tarn's that are where new ones go, in order.
Result<std::vector<TablePath>> ListLakes(const Tables& tables);

/// Takes the lake over, which fences its former owner. `given` is the definition for a lake that
/// carries none. If the table exists, it is made to agree with its lake, and loses no row by that.
/// With `leaves_dropped`, the lake of a table that DROP TABLE has ended stays as it is.
Status AttachLake(Tables& tables, const TablePath& path,
                  const std::optional<TableDescriptor>& given, bool leaves_dropped,
                  Attachment& result);

}  // namespace tarn
