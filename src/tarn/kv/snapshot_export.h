#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "tarn/kv/key_bucket.h"
#include "tarn/store/object_store.h"

namespace tarn {

/// Stores the cursor's rows under `uri` as a RocksDB database that Fluss's Java client can open,
/// and returns the names of its files. It is built in the local directory `scratch`.
Result<std::vector<std::string>> ExportKeys(KeyCursor& cursor, RocksContext& rocks, Disk& disk,
                                            const std::string& scratch, ObjectStore& store,
                                            const std::string& uri, const std::atomic<bool>& stop,
                                            uint32_t& crc);

/// What ExportKeys gave as `crc`, if the files are as it made them.
Result<uint32_t> CrcOfExport(ObjectStore& store, const std::string& uri,
                             const std::vector<std::string>& names);

}  // namespace tarn
