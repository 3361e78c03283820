#include "tarn/iceberg/compaction.h"

#include <algorithm>
#include <deque>

#include "tarn/iceberg/manifest_merge.h"
#include "tarn/iceberg/rewriter.h"

namespace tarn::iceberg {
namespace {

/// Where rows of the inputs lie in the outputs. None of them was left out.
Positions MovedPositions(const Rewritten& done, const Positions& in_inputs) {
  Positions moved;
  auto output = done.outputs.begin();
  int64_t start = 0;  // Of the input, from the start of that output.
  for (const Rewritten::Input& input : done.inputs) {
    for (const uint64_t position : in_inputs.at(input.entry.file.uri)) {
      const auto among_live = static_cast<int64_t>(position - input.deleted.rank(position));
      while (start + among_live >= output->file.rows) start -= (output++)->file.rows;
      moved[output->file.uri].add(static_cast<uint64_t>(start + among_live));
    }
    start += LiveRows(input.entry, input.deleted);
  }
  return moved;
}

class IcebergCompaction final : public LakeCompaction {
 public:
  IcebergCompaction(TableState& table, LiveFiles& live, CompactionPlan plan,
                    std::shared_ptr<const void> pin)
      : table_(table),
        live_(live),
        plan_(std::move(plan)),
        pin_(std::move(pin)),
        format_version_(table.layout.format_version),
        rewriter_(table, plan_) {}

  Status Rewrite(const std::atomic<bool>& stop) override {
    for (size_t i = 0; i < plan_.partitions.size(); ++i) {
      auto done =
          Catching(Code::kCorrupt, "a rewrite failed", [&] { return rewriter_.Run(i, stop); });
      if (!done.ok()) plan_.troubled->insert(plan_.partitions[i].key);
      ARROW_RETURN_NOT_OK(std::move(done).Value(&done_.emplace_back()));
    }
    return rewriter_.Finish();
  }

  int64_t input_bytes() const override {
    int64_t bytes = 0;
    for (const PartitionPlan& partition : plan_.partitions) {
      for (const FileEntry& deletes : partition.deletes) bytes += deletes.file.bytes;
      for (const FileEntry& data : partition.data) {
        if (plan_.kind != CompactionPlan::kDrop &&
            (partition.deleted_share || partition.replaced.contains(data.file.uri)))
          bytes += data.file.bytes;
      }
    }
    return bytes;
  }

  int64_t dropped_rows() const override {
    int64_t rows = 0;
    for (const Rewritten& done : done_) {
      for (const auto& input : done.inputs) {
        rows += plan_.kind == CompactionPlan::kDrop ? LiveRows(input.entry, input.deleted)
                                                    : input.purged;
      }
    }
    return rows;
  }

  Result<CommitResult> Commit(const CommittedOffsets& committed) override {
    SnapshotWriter& snapshot = attempts_.emplace_back(table_, never_stops_);
    ARROW_RETURN_NOT_OK(Catching(Code::kCorrupt, table_.Name(), [&] { return Fill(snapshot); }));
    return snapshot.Commit(committed);
  }

  void Discard() override {
    rewriter_.Discard();
    for (SnapshotWriter& snapshot : attempts_) snapshot.Discard();
  }

 private:
  /// By spec, and whether they are data.
  using Added = std::map<std::pair<int, bool>, std::vector<FileEntry>>;

  Status Overtaken() const {
    return Error(Code::kStale, "another commit to {} has changed the files of a compaction",
                 table_.Name());
  }

  Status Fill(SnapshotWriter& snapshot) {
    ARROW_RETURN_NOT_OK(live_.CatchUp(table_));
    if (table_.layout.format_version != format_version_ || !live_.CheckDeletes(table_).ok())
      return Overtaken();
    std::set<std::string> removed;
    Added added;
    for (size_t i = 0; i < done_.size(); ++i)
      ARROW_RETURN_NOT_OK(Replace(plan_.partitions[i], done_[i], snapshot, removed, added));
    std::set<std::string> merged;
    if (plan_.request.merges) merged = ManifestsToMerge(live_, plan_.request.full);
    const bool purges = plan_.kind == CompactionPlan::kPurge;
    if (removed.empty() && merged.empty() && !purges) return Overtaken();
    snapshot.SetOperation(purges && !added.empty()                        ? "overwrite"
                          : purges || plan_.kind == CompactionPlan::kDrop ? "delete"
                                                                          : "replace");
    ARROW_RETURN_NOT_OK(RewriteManifests(table_, live_, removed, std::move(merged), snapshot));
    for (const auto& [kind, entries] : added) ARROW_RETURN_NOT_OK(snapshot.AddManifest(entries));
    return Status::OK();
  }

  Status Replace(const PartitionPlan& plan, const Rewritten& done, SnapshotWriter& snapshot,
                 std::set<std::string>& removed, Added& added) const {
    const auto found = live_.partitions().find(plan.key);
    if (found == live_.partitions().end()) return Overtaken();
    const LiveFiles::Partition& partition = found->second;
    for (const Rewritten::Input& input : done.inputs) {
      const auto now = partition.data.find(input.entry.file.uri);
      if (now == partition.data.end() || now->second->first_row_id != input.entry.first_row_id)
        return Overtaken();
      removed.emplace(now->first);
    }
    for (const std::string& name : plan.merged) {
      if (!partition.deletes.contains(name)) return Overtaken();
      removed.insert(name);
    }
    ARROW_ASSIGN_OR_RAISE(Positions deletes, CarriedDeletes(plan, done, partition));
    for (const auto& [path, rows] : done.kept_deletes) {
      if (partition.data.contains(path)) deletes[path] = rows;
    }
    for (const auto& [name, entry] : partition.deletes) {
      if (!entry->data_file) continue;
      if (removed.contains(*entry->data_file) || !partition.data.contains(*entry->data_file))
        removed.emplace(name);
      if (entry->vector) deletes.erase(*entry->data_file);  // It has all that came before it.
    }

    std::vector<FileEntry> entries = done.outputs;
    if (done.delete_file) entries.push_back(*done.delete_file);
    if (!deletes.empty() && format_version_ == 2) {
      ARROW_ASSIGN_OR_RAISE(const std::string uri, snapshot.NewFileUri("-deletes.parquet"));
      ARROW_ASSIGN_OR_RAISE(entries.emplace_back(),
                            WritePositionDeletes(snapshot.uploads(), uri, deletes));
    } else if (!deletes.empty()) {
      ARROW_ASSIGN_OR_RAISE(const auto vectors, snapshot.WriteVectors(deletes));
      entries.insert(entries.end(), vectors.begin(), vectors.end());
    }
    for (FileEntry& entry : entries) {
      entry.spec_id = plan.key.spec_id;
      entry.partition = plan.key.values;
      added[{entry.spec_id, entry.content == FileEntry::kData}].push_back(std::move(entry));
    }
    return Status::OK();
  }

  /// The rows that have been deleted since the plan, at their positions in the new files.
  Result<Positions> CarriedDeletes(const PartitionPlan& plan, const Rewritten& done,
                                   const LiveFiles::Partition& partition) const {
    LiveFiles::ByName unread = partition.deletes;
    // Once a delete file or a vector has been replaced, only all of them tell what is deleted.
    const bool is_whole = !std::ranges::all_of(
        plan.deletes, [&](const FileEntry& seen) { return unread.erase(seen.name()) > 0; });
    Positions now;
    for (const Rewritten::Input& input : done.inputs) now[input.entry.file.uri];
    std::vector<const FileEntry*> deletes;
    for (const auto& [name, entry] : is_whole ? partition.deletes : unread)
      deletes.push_back(entry);
    ARROW_RETURN_NOT_OK(ReadDeletes(table_.deps.store, std::move(deletes), now));
    const bool keeps_order = !table_.source.descriptor.schema.primary_key.empty();
    for (const Rewritten::Input& input : done.inputs) {
      roaring::Roaring64Map& rows = now.at(input.entry.file.uri);
      // A rollback has brought deleted rows back.
      if (is_whole && !input.deleted.isSubset(rows)) return Overtaken();
      rows -= input.deleted;
      rows.removeRangeClosed(static_cast<uint64_t>(input.entry.file.rows), UINT64_MAX);
      if (!rows.isEmpty() && !keeps_order) return Overtaken();
    }
    return MovedPositions(done, now);
  }

  TableState& table_;
  LiveFiles& live_;
  const CompactionPlan plan_;
  const std::shared_ptr<const void> pin_;
  const int format_version_;
  Rewriter rewriter_;
  std::vector<Rewritten> done_;  ///< For each partition of the plan.
  const std::atomic<bool> never_stops_ = false;
  std::deque<SnapshotWriter> attempts_;
};

}  // namespace

std::unique_ptr<LakeCompaction> MakeCompaction(TableState& table, LiveFiles& live,
                                               CompactionPlan plan,
                                               std::shared_ptr<const void> pin) {
  return std::make_unique<IcebergCompaction>(table, live, std::move(plan), std::move(pin));
}

}  // namespace tarn::iceberg
