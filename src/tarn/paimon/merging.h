#pragma once

// Reading data files: one after another, or merged by key.

#include <atomic>
#include <vector>

#include "tarn/lake/rows/row_order.h"
#include "tarn/paimon/manifest.h"

namespace tarn::paimon {

/// Files of one slot whose ranges of keys touch, by their first key. No other file has their keys.
struct Section {
  /// Whether its rows can be read as they lie.
  bool IsPlain() const { return files.size() == 1 && files[0].file->retractions == 0; }

  Entries files;
  Values min, max;
};

/// In the order of their keys.
Result<std::vector<Section>> SectionsOf(const Definition& table, const Entries& files);

/// Fields are found by name, and come in the types given.
Result<std::unique_ptr<SplitReader>> OpenFile(const Definition& table, const Entry& file,
                                              std::vector<Field> fields);
/// As Prefetch of store/immutable_objects.h.
size_t PrefetchFiles(const Definition& table, std::span<const Entry> files);
RowSource ReadFiles(DefinitionPtr table, Entries files, std::vector<Field> fields);

struct MergeOptions {
  bool keeps_retractions = false;
  Scratch scratch;  ///< By default the catalog's.
};

/// The last version of each key in one slot's files, in order. VersionFields follow the `fields`,
/// which are distinct.
Result<RowSource> MergeFiles(const DefinitionPtr& table, const Entries& files,
                             std::vector<Field> fields, const MergeOptions& options,
                             const std::atomic<bool>& stop);

/// What the table's options allow a merge or a sort.
SpillSpace SpillSpaceOf(const Definition& table, const Scratch& scratch);
/// How many sorted runs a bucket may have before tiering rounds wait.
int64_t RunsToStopAt(const Properties& options);

/// As ForEachBatch, until `stop` is set.
Status Drain(const RowSource& source, const std::function<Status(const RowsPtr&)>& visit,
             const std::atomic<bool>& stop);

}  // namespace tarn::paimon
