#pragma once

#include <functional>
#include <string>

#include "tarn/kv/key_scans.h"
#include "tarn/meta/ownership.h"
#include "tarn/meta/producer_offsets.h"
#include "tarn/service/access.h"
#include "tarn/service/call_meters.h"
#include "tarn/service/cluster.h"
#include "tarn/service/dynamic_config.h"
#include "tarn/service/forwarder.h"
#include "tarn/service/monitor.h"
#include "tarn/service/open_backups.h"
#include "tarn/service/refused_writes.h"
#include "tarn/tables/appends.h"
#include "tarn/tables/fetches.h"
#include "tarn/tables/lakes/recovery.h"
#include "tarn/tables/scans/open_scans.h"

namespace tarn::service {

/// What the node gives the service to work with.
struct Dependencies {
  Tables& tables;
  MetaStore& meta;
  Fetches& fetches;
  Recovery& recovery;
  DynamicConfig& config;
  const Ownership& ownership;
  Forwarder* forwarder;  ///< Null on a single node.
  std::function<ClusterStatus(bool with_owners)> describe_cluster;
  BackupSource::Dependencies backup;

  Executor& workers;
  Executor& ddl;      ///< Apart from the workers, since DDL may wait for a lake.
  Executor& scans;    ///< Likewise, for scans of tables.
  Executor& exports;  ///< The one thread that makes key snapshots.
  Executor& backups;
  Executor& timers;

  AccessConfig access_config;
  Millis scan_idle_time{0};
};

/// The dependencies, and the state that the service keeps between operations.
struct Backend : Dependencies {
  /// Call `access.Load()` before the first operation.
  explicit Backend(Dependencies dependencies) : Dependencies(std::move(dependencies)) {}

  const Tables::Dependencies& storage = tables.deps();
  Access access{access_config, meta};
  CallMeters meters;
  RefusedWrites refused{storage.clock};
  WriterIds writer_ids = storage.sharing != nullptr ? WriterIds(meta, 1) : WriterIds(meta);
  ProducerOffsets producers{meta, storage.clock};
  KeyScans key_scans{storage.random, timers};
  OpenScans table_scans{storage.clock, storage.random, scans, scan_idle_time};
  OpenBackups open_backups{backup, backups};
  Monitor monitor{tables, storage.clock, backup.root};
};

}  // namespace tarn::service
