#include "tarn/paimon/compaction.h"

#include <algorithm>

#include <arrow/record_batch.h>

#include "tarn/lake/rows/row_filter.h"
#include "tarn/model/paimon_options.h"
#include "tarn/paimon/file_writer.h"
#include "tarn/paimon/merging.h"
#include "tarn/paimon/picking.h"

namespace tarn::paimon {
namespace {

int64_t FileRowsOf(const Entries& files) {
  int64_t rows = 0;
  for (const Entry& entry : files) rows += entry.file->rows;
  return rows;
}

/// Rewrites picks of files, or drops them.
class Compaction final : public LakeCompaction {
 public:
  Compaction(const TableState& state, std::vector<Pick> picks, CompactionRequest request,
             bool drops)
      : state_(state),
        table_(state.definition),
        picks_(std::move(picks)),
        request_(std::move(request)),
        drops_(drops),
        draft_(table_, drops ? kOverwriteKind : kCompactKind) {
    for (const Pick& pick : picks_) {
      if (table_->layout.HasKeys()) settled_[pick.files[0].slot] = SettledFiles(pick.files[0].slot);
    }
  }

  Status Rewrite(const std::atomic<bool>& stop) override {
    // The files of many small picks are fetched together.
    Entries inputs;
    for (const Pick& pick : picks_)
      inputs.insert(inputs.end(), pick.files.begin(), pick.files.end());
    size_t first = 0, fetched = 0;
    for (const Pick& pick : picks_) {
      if (!drops_ && fetched <= first)
        fetched = first + PrefetchFiles(*table_, std::span(inputs).subspan(first));
      first += pick.files.size();
      if (drops_) {
        Remove(pick.files);
      } else {
        ARROW_RETURN_NOT_OK(table_->layout.HasKeys() ? MergeKeys(pick, stop)
                                                     : MergeAppended(pick.files, stop));
      }
    }
    // Here, so that the table's rounds do not wait for them.
    return draft_.uploads().Wait();
  }

  int64_t input_bytes() const override {
    int64_t bytes = 0;
    for (const Pick& pick : picks_) bytes += drops_ ? 0 : FileBytesOf(pick.files);
    return bytes;
  }

  int64_t dropped_rows() const override {
    int64_t rows = 0;
    for (const Pick& pick : picks_) rows += drops_ ? FileRowsOf(pick.files) : 0;
    return rows;
  }

  Result<CommitResult> Commit(const CommittedOffsets& committed) override {
    const auto is_gone = [&](const Entry& entry) { return !state_.contents.IsLive(entry); };
    const auto has_lost_files = [&](const Pick& pick) {
      return std::ranges::any_of(pick.files, is_gone);
    };
    const auto has_moved = [&](const auto& slot) {
      return SettledFiles(slot.first) != slot.second;
    };
    if (std::ranges::any_of(picks_, has_lost_files) || std::ranges::any_of(settled_, has_moved)) {
      return Error(Code::kStale, "another engine has compacted {} meanwhile",
                   table_->folder.Name());
    }
    return draft_.Commit(state_, committed);
  }

  void Discard() override { draft_.Discard(); }

 private:
  /// Those above level 0, where a level's files must not overlap.
  std::set<std::pair<std::string, int>> SettledFiles(const Slot& slot) const {
    std::set<std::pair<std::string, int>> settled;
    for (const Entry& entry : state_.contents.FilesOf(slot)) {
      if (entry.file->level > 0) settled.insert(entry.Identity());
    }
    return settled;
  }

  void Remove(const Entries& files) {
    for (const Entry& entry : files) draft_.entries.emplace_back(entry).deletes = true;
  }

  Status Replace(const Entries& files, const RowSource& rows, FileWriter::Target target, bool rolls,
                 const std::atomic<bool>& stop) {
    Remove(files);
    target.slot = files[0].slot;
    target.compacted = true;
    target.first_sequence = files[0].file->min_sequence;
    if (rolls) {
      target.row_bytes = static_cast<double>(FileBytesOf(files)) /
                         static_cast<double>(std::max<int64_t>(FileRowsOf(files), 1));
    }
    FileWriter writer(draft_, std::move(target), draft_.entries);
    ARROW_RETURN_NOT_OK(Drain(rows, [&](const RowsPtr& some) { return writer.Write(some); }, stop));
    return writer.Finish();
  }

  Status MergeKeys(const Pick& pick, const std::atomic<bool>& stop) {
    Entries waiting;
    const auto merge_waiting = [&]() -> Status {
      if (waiting.empty()) return Status::OK();
      const Entries files = std::exchange(waiting, {});
      ARROW_ASSIGN_OR_RAISE(
          const RowSource rows,
          MergeFiles(table_, files, table_->fields, {!pick.has_all, request_.scratch}, stop));
      return Replace(files, rows, {.level = pick.level}, true, stop);
    };
    ARROW_ASSIGN_OR_RAISE(const auto sections, SectionsOf(*table_, pick.files));
    for (const Section& section : sections) {
      const Entry& first = section.files[0];
      const bool stays_whole =
          (pick.has_all ? section.IsPlain() : section.files.size() == 1) &&
          (sections.size() == 1 || !IsSmall(*first.file, table_->TargetFileBytes()));
      if (!stays_whole) {
        waiting.insert(waiting.end(), section.files.begin(), section.files.end());
        continue;
      }
      ARROW_RETURN_NOT_OK(merge_waiting());
      if (first.file->level == pick.level) continue;
      Remove(section.files);
      auto moved = std::make_shared<DataFile>(*first.file);
      moved->level = pick.level;
      draft_.entries.emplace_back(first).file = std::move(moved);
    }
    return merge_waiting();
  }

  Status MergeAppended(const Entries& files, const std::atomic<bool>& stop) {
    RowSource rows = ReadFiles(table_, files, table_->fields);
    if (table_->layout.mode == Mode::kQueue) return Replace(files, rows, {}, false, stop);
    const bool sorts = !request_.sort_by.empty();
    const int width = static_cast<int>(table_->fields.size());
    SortKeys keys = KeysByColumns({width - 3, width - 2});
    if (sorts) ARROW_RETURN_NOT_OK(AskedOrder(files, stop).Value(&keys));
    rows =
        SortRows(std::move(rows), std::move(keys), SpillSpaceOf(*table_, request_.scratch), stop);
    return Replace(files, rows, {.prefix = sorts ? std::string(kSortedPrefix) : "data"}, sorts,
                   stop);
  }

  Result<SortKeys> AskedOrder(const Entries& files, const std::atomic<bool>& stop) const {
    ARROW_ASSIGN_OR_RAISE(const auto columns,
                          FindFields(table_->fields, request_.sort_by, Code::kInvalid));
    if (!request_.z_order) return KeysByColumns(columns);
    return KeysByZOrder(columns, ReadFiles(table_, files, table_->FieldsAt(columns)),
                        FileRowsOf(files), stop);
  }

  const TableState& state_;  ///< Rewrite must not use it, as that runs on another thread.
  const DefinitionPtr table_;
  const std::vector<Pick> picks_;
  const CompactionRequest request_;
  const bool drops_;
  std::map<Slot, std::set<std::pair<std::string, int>>> settled_;
  PendingCommit draft_;
};

Result<std::vector<Pick>> PickOldPartitions(const TableState& state) {
  const Definition& table = *state.definition;
  const std::optional<PartitionRetention>& retention = table.layout.retention;
  std::vector<Pick> picks;
  if (!retention) return picks;
  const int64_t now_ms = table.folder.deps.clock.NowMs();
  // The declared types give the units that a log batch has.
  std::vector<Field> fields;
  fields.reserve(table.layout.partition.size());
  for (const int column : table.layout.partition) fields.push_back(table.layout.columns[column]);
  for (const auto& [slot, files] : state.contents.slots()) {
    ARROW_ASSIGN_OR_RAISE(const Values values, DecodeRow(fields, slot.partition));
    if (retention->HasExpired(values[retention->position()], now_ms))
      picks.push_back({state.contents.FilesOf(slot)});
  }
  return picks;
}

std::vector<Pick> PickMerges(const TableState& state, const CompactionRequest& request) {
  constexpr int64_t kMostBytes = 1 << 30;
  constexpr size_t kMostPicks = 256;
  const Definition& table = *state.definition;
  std::vector<Pick> picks;
  if (request.full || !request.sort_by.empty()) state.contents.UnsettleAll();
  std::set<Slot>& unsettled = state.contents.unsettled();
  for (auto slot = unsettled.begin(); slot != unsettled.end();) {
    const Entries files = state.contents.FilesOf(*slot);
    auto pick = !request.sort_by.empty() ? Pick{files}
                : table.layout.HasKeys()
                    ? PickRuns(files, table.options, request.full)
                    : PickSmallFiles(files, table.options, table.TargetFileBytes(),
                                     table.layout.mode == Mode::kQueue, request.full);
    slot = pick ? std::next(slot) : unsettled.erase(slot);
    if (pick) picks.push_back(*std::move(pick));
  }
  if (!request.sort_by.empty()) return picks;
  // Those with the most files are the nearest to holding up tiering rounds.
  std::ranges::stable_sort(picks, std::greater(),
                           [](const Pick& pick) { return pick.files.size(); });
  size_t count = 0;
  for (int64_t bytes = 0; count < std::min(picks.size(), kMostPicks) && bytes < kMostBytes; ++count)
    bytes += FileBytesOf(picks[count].files);
  picks.resize(count);
  return picks;
}

}  // namespace

Result<std::unique_ptr<LakeCompaction>> PlanCompaction(const TableState& state,
                                                       const CompactionRequest& request) {
  const bool sorts = !request.sort_by.empty();
  if (const Layout& layout = state.definition->layout; sorts && layout.mode != Mode::kScalable) {
    return Error(Code::kInvalid,
                 "only an append table with no buckets can be sorted, and this one's mode is '{}'",
                 layout.described.mode);
  }
  std::vector<Pick> picks;
  if (!sorts) ARROW_RETURN_NOT_OK(PickOldPartitions(state).Value(&picks));
  const bool drops = !picks.empty();
  const bool is_left_to_others = paimon_option::kWriteOnly.Flag(state.definition->options);
  if (!drops && request.merges && (request.full || sorts || !is_left_to_others))
    picks = PickMerges(state, request);
  if (picks.empty()) return nullptr;
  return std::make_unique<Compaction>(state, std::move(picks), request, drops);
}

bool AwaitsCompaction(const TableState& state) {
  using namespace paimon_option;
  const Properties& options = state.definition->options;
  if (!state.definition->layout.HasKeys() || kWriteOnly.Flag(options)) return false;
  const bool awaits_each = kForceLookup.Flag(options) && kLookupWait.Flag(options);
  const int64_t most = RunsToStopAt(options);
  return std::ranges::any_of(state.contents.unsettled(), [&](const Slot& slot) {
    if (!awaits_each && std::ssize(state.contents.slots().at(slot)) <= most) return false;
    const auto runs = SortedRunsOf(state.contents.FilesOf(slot));
    return std::ssize(runs) > most || (awaits_each && runs[0][0].file->level == 0);
  });
}

}  // namespace tarn::paimon
