#pragma once

// Loads that go through the public client, as a program's would.

#include <cstdint>
#include <string>

#include "tarn/base/status.h"
#include "tarn/load/measure.h"

namespace tarn::bench {

struct ClientTarget {
  std::string server;
  std::string table;
  load::CpuGauge server_cpu;
};

/// Appends events as Arrow batches. No two are alike.
Result<load::Measurement> AppendBatches(const ClientTarget& target, int64_t rows, int64_t days);
/// Appends events row by row, from a pool that is made beforehand.
Result<load::Measurement> AppendRows(const ClientTarget& target, int64_t rows);
/// Polls events from the earliest on, and reads each of their fields.
Result<load::Measurement> PollRows(const ClientTarget& target, int64_t rows);
/// Upserts a balance of 1 for `rows` keys: in order if the seed is 0, and otherwise at random.
Result<load::Measurement> UpsertRows(const ClientTarget& target, int64_t rows, int64_t keys,
                                     uint64_t seed);

}  // namespace tarn::bench
