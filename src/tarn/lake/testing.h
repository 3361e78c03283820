#pragma once

#include "tarn/base/testing.h"
#include "tarn/lake/files/avro_writer.h"
#include "tarn/lake/keys/key_index.h"
#include "tarn/store/local_object_store.h"
#include "tarn/store/memory_disk.h"

namespace tarn {

/// What a catalog of either format depends on, on disks in memory.
struct MemoryWarehouse {
  SeededRandom random{1};
  mutable MemoryDisk disk, index_disk;
  RocksContext rocks{index_disk, 8 << 20};
  const std::unique_ptr<RocksDatabase> index =
      Must(RocksDatabase::Open(rocks, "/index", RocksDatabase::Kind::kReplayable));
  const std::unique_ptr<ObjectStore> store = MakeLocalObjectStore(disk, random);
};

/// Leaves a valid Avro file with no record.
inline void CutAfterAvroHeader(ObjectStore& store, const std::string& uri) {
  const std::string bytes = Must(store.Get(uri));
  const size_t first_sync = bytes.find(bytes.substr(bytes.size() - avro::kSyncSize));
  Must(store.Put(uri, bytes.substr(0, first_sync + avro::kSyncSize)));
}

}  // namespace tarn
