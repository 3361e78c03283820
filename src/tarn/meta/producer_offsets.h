#pragma once

#include <map>
#include <optional>
#include <string>

#include "tarn/base/clock.h"
#include "tarn/meta/meta_store.h"
#include "tarn/model/table.h"

namespace tarn {

/// Where each bucket's changelog stood when a Flink job first started, from which it undoes its
/// aggregates if it fails before a checkpoint. Thread-safe. Calls block.
class ProducerOffsets {
 public:
  struct Record {
    int64_t expires_ms = 0;
    std::map<BucketKey, Offset> offsets;
  };

  ProducerOffsets(MetaStore& store, const Clock& clock) : store_(store), clock_(clock) {}

  /// False, with nothing changed, if the producer has offsets already.
  Result<bool> Register(const std::string& producer, const std::map<BucketKey, Offset>& offsets,
                        Millis ttl);
  Result<std::optional<Record>> Find(const std::string& producer);
  Status Delete(const std::string& producer);

 private:
  MetaStore& store_;
  const Clock& clock_;
};

}  // namespace tarn
