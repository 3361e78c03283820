#pragma once

#include "tarn/base/testing.h"
#include "tarn/lake/avro_writer.h"
#include "tarn/store/object_store.h"

namespace tarn {

/// Leaves a valid Avro file with no record.
inline void CutAfterAvroHeader(ObjectStore& store, const std::string& uri) {
  const std::string bytes = Must(store.Get(uri));
  const size_t first_sync = bytes.find(bytes.substr(bytes.size() - avro::kSyncSize));
  Must(store.Put(uri, bytes.substr(0, first_sync + avro::kSyncSize)));
}

}  // namespace tarn
