#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "tarn/iceberg/compaction_plan.h"
#include "tarn/iceberg/deletes.h"
#include "tarn/lake/files/parquet_reader.h"
#include "tarn/lake/rows/row_order.h"

namespace tarn::iceberg {

/// What has become of one partition's files.
struct Rewritten {
  struct Input {
    FileEntry entry;
    roaring::Roaring64Map deleted;   ///< The rows that had been deleted.
    int64_t purged = 0;              ///< How many others a purge takes.
    roaring::Roaring64Map left_out;  ///< Both kinds.
  };

  /// The live rows of a primary-key table's inputs follow each other, through the outputs.
  std::vector<Input> inputs;
  std::vector<FileEntry> outputs;
  /// What the merged delete files said of the files that stay: as a file in version 2, and
  /// otherwise as positions, since vectors can be made only at the commit.
  std::optional<FileEntry> delete_file;
  Positions kept_deletes;
};

/// Writes a compaction's files. Once it is made, it needs nothing of the table but its store.
class Rewriter {
 public:
  Rewriter(const TableState& table, const CompactionPlan& plan);

  /// For each partition of the plan in turn. Its files are durable once Finish has succeeded.
  Result<Rewritten> Run(size_t index, const std::atomic<bool>& stop);
  Status Finish() { return uploads_.Wait(); }
  void Discard() { uploads_.Discard(); }

 private:
  Result<Rewritten> ChooseInputs(const PartitionPlan& partition,
                                 const std::atomic<bool>& stop) const;
  /// Finds the purged rows of the inputs, and keeps only the inputs that have any.
  Status FindPurged(const PartitionPlan& partition, std::vector<Rewritten::Input>& inputs,
                    const std::atomic<bool>& stop) const;
  /// With these of the plan's stored columns, less the rows that are left out.
  RowSource RowsOf(const std::vector<Rewritten::Input>& inputs, std::vector<int> columns) const;
  Result<SortKeys> OrderOf(const std::vector<Rewritten::Input>& inputs, int64_t rows,
                           const std::atomic<bool>& stop) const;
  Status Write(const RowSource& source, std::vector<FileEntry>& outputs,
               const std::atomic<bool>& stop);
  std::string NewUri(std::string_view suffix);

  ObjectStore& store_;
  const CompactionPlan& plan_;
  const TableDescriptor stream_;
  const std::string location_, round_id_;
  const bool has_lineage_, has_key_, hashes_folders_;
  const std::shared_ptr<arrow::Schema> schema_;
  std::vector<int> log_order_;  ///< The stream's partition keys, the bucket and the offset.
  /// The files that the plan is sure to read, where each partition's begin among them, and how many
  /// have been fetched ahead.
  std::vector<StoredFile> inputs_;
  std::vector<size_t> first_inputs_;
  size_t fetched_ = 0;
  int named_ = 0;
  Uploads uploads_{store_};
};

}  // namespace tarn::iceberg
