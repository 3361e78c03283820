#pragma once

#include <memory>
#include <string>

#include "tarn/base/executor.h"
#include "tarn/meta/meta_store.h"
#include "tarn/rocks/database.h"

namespace tarn {

/// The metadata store of a single node, in RocksDB. Leases are timed on `timers`, and end when the
/// store is opened again, since their holders have gone.
Result<std::unique_ptr<MetaStore>> OpenEmbeddedStore(RocksContext& rocks, const std::string& path,
                                                     Executor& timers);

/// For reading alone, as of the first read. A server may have it open meanwhile.
std::unique_ptr<MetaStore> ViewEmbeddedStore(RocksContext& rocks, const std::string& path,
                                             Executor& timers);

}  // namespace tarn
