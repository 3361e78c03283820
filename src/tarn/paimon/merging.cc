#include "tarn/paimon/merging.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "tarn/base/memory_budget.h"
#include "tarn/lake/files/parquet_reader.h"
#include "tarn/lake/rows/row_filter.h"
#include "tarn/lake/stopping.h"
#include "tarn/model/paimon_options.h"
#include "tarn/paimon/missing_buckets.h"
#include "tarn/paimon/pending_commit.h"

namespace tarn::paimon {
namespace {

/// A section for each file, by its first key.
Result<std::vector<Section>> RangesOf(const Definition& table, const Entries& files) {
  std::vector<Section> ranges;
  for (const Entry& entry : files) {
    Section& range = ranges.emplace_back(Entries{entry});
    ARROW_ASSIGN_OR_RAISE(range.min, DecodeRow(table.key_fields, entry.file->min_key));
    ARROW_ASSIGN_OR_RAISE(range.max, DecodeRow(table.key_fields, entry.file->max_key));
  }
  std::ranges::stable_sort(ranges, IsEarlier, &Section::min);
  return ranges;
}

/// The fewest chains of files that are each in order.
Result<std::vector<Section>> ChainsOf(const Definition& table, const Entries& files) {
  ARROW_ASSIGN_OR_RAISE(auto ranges, RangesOf(table, files));
  std::vector<Section> chains;
  for (Section& range : ranges) {
    const auto chain = std::ranges::find_if(
        chains, [&](const Section& earlier) { return IsEarlier(earlier.max, range.min); });
    if (chain == chains.end()) {
      chains.push_back(std::move(range));
    } else {
      chain->files.push_back(range.files[0]);
      chain->max = std::move(range.max);
    }
  }
  return chains;
}

/// Keeps the last of each run of rows with one key. A batch's last row waits for the next.
RowSource LastOfEachKey(RowSource source, SortKeys keys_of) {
  return [source = std::move(source), keys_of = std::move(keys_of), held = RowsPtr(),
          held_keys = std::vector<std::string>(), ended = false]() mutable -> Result<RowsPtr> {
    while (!ended) {
      ARROW_ASSIGN_OR_RAISE(RowsPtr next, source());
      ended = next == nullptr;
      if (!ended && next->num_rows() == 0) continue;
      std::vector<std::string> next_keys;
      if (!ended) ARROW_RETURN_NOT_OK(keys_of(*next).Value(&next_keys));
      const RowsPtr rows = std::exchange(held, std::move(next));
      const auto keys = std::exchange(held_keys, std::move(next_keys));
      if (rows == nullptr) continue;
      return KeepRows(rows, [&](int64_t row) {
        if (row + 1 < rows->num_rows()) return keys[row] != keys[row + 1];
        return ended || keys[row] != held_keys[0];
      });
    }
    return nullptr;
  };
}

}  // namespace

Result<std::vector<Section>> SectionsOf(const Definition& table, const Entries& files) {
  ARROW_ASSIGN_OR_RAISE(auto ranges, RangesOf(table, files));
  std::vector<Section> sections;
  for (Section& range : ranges) {
    if (sections.empty() || IsEarlier(sections.back().max, range.min)) {
      sections.push_back(std::move(range));
      continue;
    }
    Section& last = sections.back();
    last.files.push_back(range.files[0]);
    if (IsEarlier(last.max, range.max)) last.max = std::move(range.max);
  }
  return sections;
}

Result<std::unique_ptr<SplitReader>> OpenFile(const Definition& table, const Entry& file,
                                              std::vector<Field> fields) {
  ARROW_ASSIGN_OR_RAISE(const std::string uri, file.Uri(table));
  if (!uri.ends_with(".parquet"))
    return Error(Code::kInvalidTable, "{} is not Parquet, which is all that Tarn reads", uri);
  return OpenWithBuckets(table, std::move(fields), [&](std::vector<Field> all) {
    return OpenParquet(table.folder.deps.store, {uri, file.file->bytes},
                       std::make_shared<ParquetColumns>(std::move(all), false));
  });
}

size_t PrefetchFiles(const Definition& table, std::span<const Entry> files) {
  if (!IsRemoteUri(table.folder.location)) return files.size();
  std::vector<StoredFile> stored;
  for (const Entry& entry : files.first(std::min(files.size(), 2 * kRequestsAtOnce)))
    stored.push_back({entry.Uri(table).ValueOr(""), entry.file->bytes});
  return Prefetch(table.folder.deps.store, ObjectCache::OfData(), stored);
}

RowSource ReadFiles(DefinitionPtr table, Entries files, std::vector<Field> fields) {
  return ChainRows([table = std::move(table), files = std::move(files), fields = std::move(fields),
                    next = size_t{0}, fetched = size_t{0}]() mutable -> Result<RowSource> {
    if (next == files.size()) return RowSource();
    if (next == fetched) fetched += PrefetchFiles(*table, std::span(files).subspan(next));
    ARROW_ASSIGN_OR_RAISE(auto file, OpenFile(*table, files[next++], fields));
    return ReadParts(std::move(file), FirstColumns(fields.size()));
  });
}

Result<RowSource> MergeFiles(const DefinitionPtr& table, const Entries& files,
                             std::vector<Field> fields, const MergeOptions& options,
                             const std::atomic<bool>& stop) {
  const int sequence = static_cast<int>(fields.size());
  const int kind = sequence + 1;
  std::ranges::move(VersionFields(), std::back_inserter(fields));
  std::vector<int> key;
  for (const Field& field : table->key_fields) {
    key.push_back(
        static_cast<int>(std::ranges::find(fields, field.name, &Field::name) - fields.begin()));
    if (key.back() == std::ssize(fields)) fields.push_back(field);
  }

  ARROW_ASSIGN_OR_RAISE(const auto chains, ChainsOf(*table, files));
  RowSource rows;
  if (chains.size() == 1) {
    rows = ReadFiles(table, chains[0].files, fields);
  } else {
    PrefetchFiles(*table, files);
    std::vector<LazyRun> runs;
    runs.reserve(chains.size());
    for (const Section& chain : chains)
      runs.emplace_back(
          [table, run = chain.files, fields] { return ReadFiles(table, run, fields); });
    std::vector<int> order = key;
    order.push_back(sequence);
    rows = LastOfEachKey(MergeRuns(std::move(runs), KeysByColumns(order),
                                   SpillSpaceOf(*table, options.scratch), stop),
                         KeysByColumns(key));
  }
  return MapRows(
      std::move(rows),
      [kind, keeps = options.keeps_retractions](const RowsPtr& merged) -> Result<RowsPtr> {
        ARROW_ASSIGN_OR_RAISE(RowsPtr wanted, merged->SelectColumns(FirstColumns(kind + 1)));
        const auto* kinds = wanted->column_data(kind)->GetValues<int8_t>(1);
        if (keeps) return wanted;
        return KeepRows(wanted, [&](int64_t row) { return !Retracts(kinds[row]); });
      });
}

int64_t RunsToStopAt(const Properties& options) {
  using namespace paimon_option;
  const int64_t trigger = kRunsToCompact.Number(options);
  return kRunsToStop.IsSet(options) ? std::max(kRunsToStop.Number(options), trigger) : trigger + 3;
}

SpillSpace SpillSpaceOf(const Definition& table, const Scratch& scratch) {
  using namespace paimon_option;
  // An open run holds a batch with its keys, and a page and a buffer of each column.
  const int64_t run_bytes = (10 << 20) + std::ssize(table.fields) * (512 << 10);
  // The encoder of the file that is written, and what the allocator keeps back.
  constexpr int64_t kFixedBytes = 104 << 20;
  const int64_t memory =
      std::min(kMemory.Number(table.options), MemoryShareOf(MemoryUse::kCompaction));
  const int64_t asked = kRunsToSpill.IsSet(table.options) ? kRunsToSpill.Number(table.options)
                                                          : RunsToStopAt(table.options) + 1;
  return {scratch.disk == nullptr ? table.folder.deps.scratch : scratch, memory / 4,
          static_cast<size_t>(std::clamp<int64_t>((memory - kFixedBytes) / run_bytes, 2, asked))};
}

Status Drain(const RowSource& source, const std::function<Status(const RowsPtr&)>& visit,
             const std::atomic<bool>& stop) {
  return ForEachBatch(source, [&](const RowsPtr& rows) {
    ARROW_RETURN_NOT_OK(CheckNotStopped(stop));
    return visit(rows);
  });
}

}  // namespace tarn::paimon
