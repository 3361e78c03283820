#pragma once

#include "tarn/tables/table_check.h"

namespace tarn {

/// Gives up the batches of all logs that damage has taken, so that their tables work again. Call it
/// once the log has recovered, and before anything reads it.
Status RepairLogs(const Tables::Dependencies& deps, const CheckReport& report);

/// Takes the damaged buckets out of the key store at `path`, which is not open yet.
Status RepairKeys(Catalog& catalog, RocksContext& rocks, const std::string& path,
                  const CheckReport& report);

}  // namespace tarn
