#pragma once

#include <memory>
#include <string>

#include "tarn/base/clock.h"
#include "tarn/base/random.h"
#include "tarn/iceberg/metadata_source.h"
#include "tarn/lake/lake.h"
#include "tarn/store/object_store.h"

namespace tarn {
class RocksDatabase;
}

namespace tarn::iceberg {

struct Dependencies {
  ObjectStore& store;
  const Clock& clock;
  Random& random;
  RocksDatabase* key_index = nullptr;  ///< Primary-key tables need it.
};

/// An Iceberg table of format version 2 or 3.
std::unique_ptr<LakeTable> OpenTable(Dependencies dependencies,
                                     std::unique_ptr<MetadataSource> metadata, LakeSource source);

}  // namespace tarn::iceberg
