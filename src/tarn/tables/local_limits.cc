#include "tarn/tables/local_limits.h"

#include "tarn/model/table_options.h"

namespace tarn {

Offloader::LocalLimits LocalLimitsOf(const Tables& tables, const BucketKey& bucket) {
  using namespace table_option;
  const TablePtr table = tables.Find(bucket.table).ValueOr(nullptr);
  if (table == nullptr || !table->partitions.contains(bucket.id.partition)) return {};
  const Properties& options = table->info.descriptor.properties;
  Offloader::LocalLimits limits{.segments = static_cast<size_t>(kLocalSegments.Number(options))};
  if (const Millis ttl = kLocalTtl.IsSet(options) ? kLocalTtl.Duration(options) : Millis(0);
      ttl > Millis(0))
    limits.before_time_ms = tables.deps().clock.NowMs() - ttl.count();
  // So that keys can be recovered while remote storage is down.
  if (table->key_table) {
    limits.before_offset =
        table->partitions.at(bucket.id.partition).keys[bucket.id.bucket]->flushed_offset();
  }
  return limits;
}

}  // namespace tarn
