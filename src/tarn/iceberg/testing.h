#pragma once

// A lake table on a disk in memory, beside a model of its rows.

#include <map>

#include <nlohmann/json.hpp>

#include "tarn/iceberg/file_names.h"
#include "tarn/iceberg/hadoop_catalog.h"
#include "tarn/iceberg/manifest.h"
#include "tarn/iceberg/version_files.h"
#include "tarn/lake/files/parquet_reader.h"
#include "tarn/lake/rows/row_filter.h"
#include "tarn/lake/testing.h"
#include "tarn/record/batch.h"
#include "tarn/record/testing.h"

namespace tarn::iceberg {

/// The columns are `id`, `at` in milliseconds, `shelf` and `n`.
class LakeRig : public Clock, public MemoryWarehouse {
 public:
  using Row = std::vector<Datum>;
  using Rows = std::map<int64_t, Row>;  ///< By id.

  static constexpr int64_t kHour = 3'600'000, kDay = 24 * kHour;
  static constexpr char kLocation[] = "/lake/fluss/t";

  int64_t NowMs() const override { return now_ms; }

  void Create(const std::string& spec, bool keyed = false, Properties custom = {}) {
    TableDescriptor& descriptor = source.descriptor;
    descriptor.schema.columns = {{"id", {TypeKind::kBigInt, false}},
                                 {"at", {TypeKind::kTimestamp, true, 3}},
                                 {"shelf", {TypeKind::kString}},
                                 {"n", {TypeKind::kSmallInt}}};
    descriptor.bucket_count = 2;
    if (keyed) descriptor.bucket_keys = descriptor.schema.primary_key = {"id"};
    descriptor.properties["table.datalake.iceberg.partition-spec"] = spec;
    descriptor.custom_properties = std::move(custom);
    Must(catalog->Create(source));
    Restart();
  }

  void Restart() {
    table = catalog->Open(source);
    reader = catalog->OpenReader(source);
    Refresh();
  }

  void Set(const std::string& option, const std::string& value) {
    source.descriptor.properties["table.datalake." + option] = value;
    table->UpdateTable(source.descriptor);
    Refresh();
  }

  void Refresh() {
    const LakeHistory history = Must(table->Refresh());
    head = history.snapshots.empty() ? 0 : history.snapshots[0];
    committed = history.committed.value_or(committed);
  }

  Row RandomRow(int64_t id) {
    const auto pick = [&](int64_t count) { return static_cast<int64_t>(random.Below(count)); };
    const auto or_null = [&](Datum value) { return pick(9) == 0 ? Datum() : std::move(value); };
    // The instants around a midnight, for days either side of 1970.
    return {id, or_null((pick(4) - 2) * 20 * kDay + pick(3) - 1),
            or_null(std::string(1 + pick(2) * 20, static_cast<char>('a' + pick(3)))),
            or_null(pick(40) - 20)};
  }

  /// One round. A row that has only its id deletes that key.
  void Write(const std::vector<Row>& rows) {
    const auto writer = Must(table->NewWriter(1, stop));
    CommittedOffsets next{random.NextId(), committed.offsets, committed.absent_rows};
    const auto builder =
        Must(BatchBuilder::Make(ToArrowSchema(LakeColumns(source.descriptor.schema))));
    for (BucketNumber bucket{0}; bucket < 2; ++bucket) {
      std::string changes;
      for (Row row : rows) {
        const int64_t id = std::get<int64_t>(row[0]);
        if (id % 2 != bucket) continue;
        changes.push_back(static_cast<char>(row.size() == 1 ? kDelete : kInsert));
        row.size() == 1 ? void(model.erase(id)) : void(model[id] = row);
        row.resize(source.descriptor.schema.columns.size());
        row.insert(row.end(), {int64_t{bucket}, next.offsets[{kNoPartition, bucket}]++, now_ms});
        Must(builder->Append(row));
      }
      TaskWriter& task = writer->task(0);
      Must(task.StartBucket("", bucket, false));
      if (!changes.empty()) Must(task.Write({Must(builder->Finish()), changes}));
    }
    Must(writer->task(0).End());
    Must(writer->Finish());
    EXPECT_EQ(Must(writer->Commit(next)).outcome, CommitOutcome::kCommitted);
    Refresh();
    Must(table->Prepare(stop));
  }

  void Append(int64_t count) {
    std::vector<Row> rows;
    while (count-- > 0) rows.push_back(RandomRow(next_id++));
    Write(rows);
  }

  /// Puts and deletes of keys below `keys`.
  void Change(int count, int64_t keys) {
    std::vector<Row> rows;
    while (count-- > 0) {
      const auto id = static_cast<int64_t>(random.Below(keys));
      rows.push_back(random.Below(4) == 0 ? Row{id} : RandomRow(id));
    }
    Write(rows);
  }

  static std::vector<Row> RowsIn(const LakeSplit& split, const std::vector<int>& columns,
                                 const Filter& filter = {}) {
    std::vector<Row> rows;
    const RowSource batches = ReadParts(Must(split.open()), columns);
    while (RowsPtr batch = Must(batches())) {
      batch = Must(FilterRows(batch, filter));
      for (int64_t i = 0; i < batch->num_rows(); ++i) {
        Row& row = rows.emplace_back();
        for (const auto& column : batch->columns()) row.push_back(DatumAt(*column, i));
      }
    }
    return rows;
  }

  std::vector<LakeSplit> Splits(const Filter& filter = {}) const {
    return Must(reader->Plan(head, filter));
  }

  Rows Read(int64_t snapshot, const Filter& filter = {}) const {
    Rows found;
    for (const LakeSplit& split : Must(reader->Plan(snapshot, filter))) {
      for (const Row& row : RowsIn(split, {0, 1, 2, 3}, filter))
        EXPECT_TRUE(found.emplace(std::get<int64_t>(row[0]), row).second) << "a row is there twice";
    }
    return found;
  }

  /// Null if nothing is due.
  std::unique_ptr<LakeCompaction> Rewrite(CompactionRequest request = {}) const {
    request.scratch = {&disk, "/scratch"};
    auto compaction = Must(table->PlanCompaction(request));
    if (compaction != nullptr) Must(compaction->Rewrite(stop));
    return compaction;
  }

  Status Commit(LakeCompaction& compaction) {
    const auto result = compaction.Commit(
        {random.NextId(), committed.offsets, committed.absent_rows + compaction.dropped_rows()});
    if (!result.ok()) compaction.Discard();
    Refresh();
    return result.status();
  }

  /// Returns how many pieces it took.
  int Compact(const CompactionRequest& request = {}) {
    int pieces = 0;
    while (const auto compaction = Rewrite(request)) {
      Must(Commit(*compaction));
      if (++pieces > 50) throw std::runtime_error("the compaction does not end");
      if (!request.sort_by.empty()) break;
    }
    return pieces;
  }

  void Expire(const std::set<int64_t>& kept = {}) {
    Refresh();
    Must(table->Expire(kept, stop));
    Refresh();
  }

  /// The names of all but the metadata versions.
  std::set<std::string> StoredFiles() const {
    std::set<std::string> names;
    for (const char* folder : {"/data", "/metadata"}) {
      for (const std::string& name : Must(store->List(std::string(kLocation) + folder, ""))) {
        if (!name.starts_with('v')) names.insert(name);
      }
    }
    return names;
  }

  /// The names of those that any snapshot needs.
  std::set<std::string> NeededFiles() {
    std::set<std::string> names;
    const Json metadata = Metadata();
    for (const Json& snapshot : metadata["snapshots"]) {
      const std::string list = snapshot["manifest-list"];
      names.emplace(BaseName(list));
      for (const ManifestInfo& manifest : Must(ReadManifestList(*store, list))) {
        if (!names.emplace(BaseName(manifest.path)).second) continue;
        for (const FileEntry& entry : Must(ReadLiveFiles(*store, manifest)))
          names.emplace(BaseName(entry.file.uri));
      }
    }
    return names;
  }

  int64_t Total(const std::string& what) {
    const Json metadata = Metadata();
    return std::stoll(
        CurrentSnapshot(metadata)->at("summary").at("total-" + what).get<std::string>());
  }

  Json Metadata() { return *Must(versions.Load()).metadata; }

  void CommitAsOther(const Json& metadata) {
    ASSERT_EQ(versions.Commit(Must(versions.Load()), metadata).outcome, CommitOutcome::kCommitted);
    Refresh();
  }

  int64_t now_ms = 20'000 * kDay;
  const std::unique_ptr<LakeCatalog> catalog =
      MakeHadoopCatalog({*store, *this, random, index.get()}, "/lake");
  VersionFiles versions{*store, kLocation};
  LakeSource source{{"fluss", "t"}, "uuid"};
  std::atomic<bool> stop = false;
  std::unique_ptr<LakeTable> table;
  std::shared_ptr<LakeReader> reader;
  int64_t head = 0, next_id = 0;
  CommittedOffsets committed;
  Rows model;
};

}  // namespace tarn::iceberg
