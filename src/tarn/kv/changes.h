#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "tarn/kv/key_table.h"
#include "tarn/rocks/row_cache.h"

namespace tarn {

/// A value for each key. Nothing deletes the key.
using KeyValues = absl::flat_hash_map<std::string, std::optional<std::string>>;

/// What some rows of a changelog do to the stored keys.
struct KeyChanges {
  KeyValues values;
  int64_t added_rows = 0;
};

/// The changelog batches and key changes that a client's batch results in.
struct PutPlan {
  KeyChanges changes;
  /// At least one, and none so large that it is hard to read. The last has the writer's sequence.
  std::vector<std::string> changelog;
};

/// Gives the present values.
using KeyReader = std::function<Result<FoundValues>(std::span<const std::string_view> keys)>;

/// Changes nothing itself. Fails if any record is bad.
Result<PutPlan> PlanPut(const KeyTable& table, const KvBatch& batch, const PutMode& mode,
                        const KeyReader& read);

/// Gives each key the value that another engine has given it in the lake, whatever the table's
/// merge engine.
Result<PutPlan> PlanCorrections(const KeyTable& table, const KeyValues& values,
                                const KeyReader& read);
/// Whether a batch of the changelog comes from such a plan, and not from a client.
bool IsCorrection(BatchView batch);

/// Works out a write to one bucket, and changes nothing itself.
using Planner = std::function<Result<PutPlan>(const KeyTable& table, const KeyReader& read)>;

/// Gives the new row of the key at `index` from its present one. An empty row is none.
using Rewrite = std::function<Result<Row>(const KeyTable& table, size_t index, Row row)>;
/// Sets the rows of distinct keys, whatever the table's merge engine and delete behaviour are.
Planner RewritePlanner(std::vector<std::string_view> keys, Rewrite rewrite);

/// Adds what a batch of the changelog did.
Status ReplayChanges(const KeyTable& table, BatchView batch, KeyChanges& changes);

/// A batch with no rows, which stands for a writer's sequence.
std::string EmptyChangelogBatch(const KeyTable& table, const KvBatch& batch);

}  // namespace tarn
