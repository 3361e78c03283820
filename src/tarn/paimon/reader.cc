#include "tarn/paimon/reader.h"

#include <algorithm>

#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "tarn/base/mutex.h"
#include "tarn/lake/rows/row_filter.h"
#include "tarn/paimon/contents.h"
#include "tarn/paimon/merging.h"
#include "tarn/paimon/schema.h"
#include "tarn/store/concurrent_requests.h"
#include "tarn/store/disk.h"

namespace tarn::paimon {
namespace {

/// LakeColumns, and then those of the fractions.
std::vector<Field> ColumnsToRead(const Definition& table) {
  std::vector<Field> columns = LakeColumns(table.source.descriptor.schema);
  for (const Fraction& fraction : table.layout.fractions) columns.push_back(fraction.field);
  return columns;
}

/// Files that must be merged by key. They are one part.
class MergedSplit final : public SplitReader {
 public:
  MergedSplit(DefinitionPtr table, Entries files)
      : table_(std::move(table)), files_(std::move(files)) {}

  int parts() const override { return 1; }
  ValueBounds BoundsOf(int, int) const override { return {}; }

  void WillRead(int, const std::vector<int>&) override { PrefetchFiles(*table_, files_); }

  Result<RowSource> Read(int, const std::vector<int>& columns) override {
    static const std::atomic<bool> kNever = false;
    const std::vector<Field> all = ColumnsToRead(*table_);
    std::vector<Field> fields;
    std::vector<int> chosen;
    for (const int column : columns) {
      const auto at = std::ranges::find(fields, all[column].name, &Field::name);
      chosen.push_back(static_cast<int>(at - fields.begin()));
      if (at == fields.end()) fields.push_back(all[column]);
    }
    ARROW_ASSIGN_OR_RAISE(RowSource rows,
                          MergeFiles(table_, files_, std::move(fields), {}, kNever));
    return MapRows(std::move(rows),
                   [chosen](const RowsPtr& merged) { return merged->SelectColumns(chosen); });
  }

 private:
  const DefinitionPtr table_;
  const Entries files_;
};

/// What is known of the values that either has.
ValueBounds Spanning(const ValueBounds& a, const ValueBounds& b) {
  ValueBounds both = a.may_have_values ? a : b;
  both.may_have_nulls = a.may_have_nulls || b.may_have_nulls;
  if (!a.may_have_values || !b.may_have_values) return both;
  both.may_have_nans = a.may_have_nans || b.may_have_nans;
  if (IsLess(b.min, a.min)) both.min = b.min;
  if (b.max.IsNull() || (!a.max.IsNull() && IsLess(a.max, b.max))) both.max = b.max;
  return both;
}

class PaimonReader final : public LakeReader {
 public:
  PaimonReader(Folder folder, LakeSource source)
      : folder_(std::move(folder)),
        source_(std::move(source)),
        columns_(LakeColumns(source_.descriptor.schema)) {}

  Result<std::optional<int64_t>> Head() override {
    // If the head has not moved, the plan that follows then needs no request.
    std::vector<int64_t> ids;
    const int64_t last_planned = last_planned_;
    const auto read_again = [&] {
      auto snapshot = last_planned > 0 ? folder_.ReadSnapshot(last_planned) : Snapshot();
      const MutexLock lock(seen_mutex_);
      seen_ = std::move(snapshot).ValueOr(Snapshot());
      return Status::OK();
    };
    ARROW_RETURN_NOT_OK(
        AllAtOnce(folder_.location,
                  {read_again, [&] { return folder_.ListNumbered("snapshot").Value(&ids); }}));
    if (!ids.empty()) return std::optional(ids.back());
    ARROW_ASSIGN_OR_RAISE(const auto schemas, folder_.ListNumbered("schema"));
    if (schemas.empty()) return Error(Code::kNotFound, "{} is missing", folder_.Name());
    return std::nullopt;
  }

  Result<std::vector<SnapshotInfo>> ListSnapshots() override {
    ARROW_ASSIGN_OR_RAISE(const auto ids, folder_.ListNumbered("snapshot"));
    std::vector<SnapshotInfo> infos(ids.size());
    ARROW_RETURN_NOT_OK(ForEachAtOnce(folder_.location, ids.size(), [&](size_t i) {
      const int64_t id = ids[i];
      const auto snapshot = folder_.ReadSnapshot(id);
      if (!snapshot.ok()) return IgnoreMissing(snapshot.status());
      infos[i] = {id,
                  id > 1 ? std::optional(id - 1) : std::nullopt,
                  snapshot->time_ms,
                  snapshot->kind,
                  snapshot->delta_rows,
                  snapshot->total_rows};
      return Status::OK();
    }));
    std::erase_if(infos, [](const SnapshotInfo& info) { return info.id == 0; });
    return infos;
  }

  Result<std::vector<LakeSplit>> Plan(int64_t snapshot_id, const Filter& filter) override {
    auto splits =
        Catching(Code::kCorrupt, "it is malformed", [&]() -> Result<std::vector<LakeSplit>> {
          ARROW_ASSIGN_OR_RAISE(const Snapshot snapshot, SnapshotToPlan(snapshot_id));
          const Waiting waiting;  // Another plan may be reading the manifests that this one needs.
          const MutexLock lock(mutex_);
          return PlanLocked(snapshot, filter);
        });
    if (splits.ok()) return splits;
    if (CodeOf(folder_.ReadSnapshot(snapshot_id).status()) == Code::kNotFound)
      return Error(Code::kStale, "snapshot {} of {} has expired", snapshot_id, folder_.Name());
    return WithContext(splits.status(), "cannot read " + folder_.Name());
  }

  Result<std::vector<int>> RoundedColumns() override {
    ARROW_ASSIGN_OR_RAISE(const Layout layout, PlanLayout(source_.descriptor));
    if (layout.fractions.empty()) return std::vector<int>();
    ARROW_ASSIGN_OR_RAISE(const Json schema, ReadNewestSchema(folder_));
    return Catching(Code::kCorrupt, folder_.Name(), [&] {
      return Result<std::vector<int>>(paimon::RoundedColumns(schema, layout));
    });
  }

 private:
  /// Ids come again after a rollback, so what Head has read serves only the plan after it.
  Result<Snapshot> SnapshotToPlan(int64_t id) {
    last_planned_ = id;
    MutexLock lock(seen_mutex_);
    Snapshot seen = std::exchange(seen_, {});
    lock.unlock();
    if (seen.id == id) return seen;
    return folder_.ReadSnapshot(id);
  }

  Result<std::vector<LakeSplit>> PlanLocked(const Snapshot& snapshot, const Filter& filter)
      REQUIRES(mutex_) {
    // The snapshot that claims a folder for a new table has the schema of the one before.
    if (snapshot.total_rows == 0) return std::vector<LakeSplit>();
    Status moved;
    // The two steps change different members. A schema that cannot be read says more than the
    // other.
    const auto define = [&] {
      mutex_.AssumeHeld();
      return Define(snapshot.schema_id);
    };
    const auto move = [&] {
      mutex_.AssumeHeld();
      moved = contents_.MoveTo(folder_, snapshot);
      return Status::OK();
    };
    const bool is_defined = table_ != nullptr && table_->schema_id == snapshot.schema_id;
    ARROW_RETURN_NOT_OK(is_defined ? move() : AllAtOnce(folder_.location, {define, move}));
    ARROW_RETURN_NOT_OK(moved);
    std::vector<LakeSplit> splits;
    for (const auto& [slot, live] : contents_.slots()) {
      if (std::ranges::none_of(live, [&](const auto& file) REQUIRES(mutex_) {
            return BucketMayPass(file.second, filter);
          }))
        continue;
      const Entries files = contents_.FilesOf(slot);
      std::vector<Section> sections;
      if (table_->layout.HasKeys()) {
        ARROW_ASSIGN_OR_RAISE(sections, SectionsOf(*table_, files));
      } else {
        for (const Entry& file : files) sections.push_back({{file}});
      }
      for (Section& section : sections)
        ARROW_RETURN_NOT_OK(AddSplit(std::move(section), filter, splits));
    }
    return splits;
  }

  Status Define(int64_t schema_id) REQUIRES(mutex_) {
    ARROW_ASSIGN_OR_RAISE(Layout layout, PlanLayout(source_.descriptor));
    ARROW_ASSIGN_OR_RAISE(const Json schema, ReadSchema(folder_, schema_id));
    if (const LakeOwners then = OwnersOf(schema); !then.Includes(source_.uuid)) {
      // Only a later schema can show that this table has taken the lake over since.
      ARROW_ASSIGN_OR_RAISE(const Json newest, ReadNewestSchema(folder_));
      if (const LakeOwners now = OwnersOf(newest);
          !now.Includes(source_.uuid) || !now.Includes(then.present))
        return Error(Code::kInvalidTable, "it belongs to another table");
    }
    ARROW_RETURN_NOT_OK(CheckReadable(schema, layout));
    table_ = std::make_shared<Definition>(folder_, source_, std::move(layout), schema_id,
                                          schema.at("options").get<Properties>());
    NoteFields(schema_id, schema);
    return Status::OK();
  }

  /// A filter that gives the whole bucket key leaves one bucket.
  bool BucketMayPass(const Entry& entry, const Filter& filter) const REQUIRES(mutex_) {
    const Layout& layout = table_->layout;
    if (layout.buckets < 0 || entry.total_buckets != layout.buckets) return true;
    std::vector<Field> fields;
    Values key;
    for (const int column : layout.bucket_key) {
      const auto gives = std::ranges::find_if(filter, [&](const Condition& condition) {
        return condition.column == column && condition.test == Condition::kIn &&
               condition.values.size() == 1;
      });
      // Equal numbers in floating point may differ in their bits.
      if (gives == filter.end() || std::holds_alternative<double>(gives->values[0])) return true;
      fields.push_back(columns_[column]);
      key.push_back(gives->values[0]);
    }
    return BucketOfHash(HashRow(fields, key), layout.buckets) == entry.slot.bucket;
  }

  /// The table's columns that a schema has, in its order, with a nested stand-in for any other.
  Result<const std::vector<Field>*> FieldsOfSchema(int64_t id) REQUIRES(mutex_) {
    if (!schemas_.contains(id)) {
      ARROW_ASSIGN_OR_RAISE(const Json schema, ReadSchema(folder_, id));
      NoteFields(id, schema);
    }
    return &schemas_.at(id);
  }

  void NoteFields(int64_t id, const Json& schema) REQUIRES(mutex_) {
    constexpr size_t kMostSchemas = 256;
    if (schemas_.size() >= kMostSchemas) schemas_.clear();
    std::vector<Field> fields;
    for (const Json& field : schema.at("fields")) fields.push_back(StatsField(field.at("name")));
    schemas_[id] = std::move(fields);
  }

  Field StatsField(const std::string& name) const REQUIRES(mutex_) {
    const auto found = std::ranges::find(table_->fields, name, &Field::name);
    return found != table_->fields.end() ? *found : Field{name, {TypeKind::kRow}};
  }

  /// For each of these of LakeColumns.
  Result<std::vector<ValueBounds>> BoundsOf(const DataFile& file, const std::vector<int>& columns)
      REQUIRES(mutex_) {
    std::vector<Field> listed;
    const std::vector<Field>* fields = &listed;
    if (file.stats_columns) {
      for (const std::string& name : *file.stats_columns) listed.push_back(StatsField(name));
    } else {
      ARROW_ASSIGN_OR_RAISE(fields, FieldsOfSchema(file.schema_id));
    }
    std::vector<ValueBounds> all(columns.size());
    // Bounds only save work, so those that cannot be read are unknown.
    const auto min = DecodeRow(*fields, file.value_stats.min);
    const auto max = DecodeRow(*fields, file.value_stats.max);
    for (size_t i = 0; i < columns.size() && min.ok() && max.ok(); ++i) {
      const Field& column = columns_[columns[i]];
      const size_t at = std::ranges::find(*fields, column.name, &Field::name) - fields->begin();
      if (at == fields->size()) continue;
      ValueBounds& bounds = all[i];
      if (!(*min)[at].IsNull() && !(*max)[at].IsNull()) bounds = {(*min)[at], (*max)[at]};
      if (const auto nulls =
              at < file.value_stats.nulls.size() ? file.value_stats.nulls[at] : std::nullopt) {
        bounds.may_have_nulls = *nulls > 0;
        bounds.may_have_values = *nulls < file.rows;
      }
      // A row that is stored with no bucket is read with that of its key, which may be any.
      if (column.name == kBucketColumn && bounds.may_have_nulls && table_->layout.HasKeys())
        bounds = {};
      if (column.type.HasPrecision() && column.type.kind != TypeKind::kDecimal) {
        bounds = bounds.InUnit(UnitsPerSecond(UnitOfPrecision((*fields)[at].type.precision)),
                               UnitsPerSecond(UnitOfPrecision(column.type.precision)));
      }
    }
    return all;
  }

  Status AddSplit(Section section, const Filter& filter, std::vector<LakeSplit>& splits)
      REQUIRES(mutex_) {
    const int width = static_cast<int>(columns_.size());
    std::vector<int> columns{width - 3, width - 2, width - 1};
    for (const Condition& condition : filter) columns.push_back(condition.column);
    LakeSplit split{.files = std::ssize(section.files)};
    // A merge gives only rows that some file has, so it is needed only if one of those may pass.
    bool may_pass = false;
    for (const Entry& entry : section.files) {
      ARROW_ASSIGN_OR_RAISE(const auto bounds, BoundsOf(*entry.file, columns));
      may_pass = may_pass || MayPass(filter, [&](int column) {
                   return bounds[std::ranges::find(columns, column) - columns.begin()];
                 });
      const bool is_first = split.name.empty();
      split.buckets = is_first ? bounds[0] : Spanning(split.buckets, bounds[0]);
      split.offsets = is_first ? bounds[1] : Spanning(split.offsets, bounds[1]);
      split.timestamps = is_first ? bounds[2] : Spanning(split.timestamps, bounds[2]);
      split.name += (is_first ? "" : " ") + entry.file->name;
      split.bytes += entry.file->bytes;
      split.rows += entry.file->rows - entry.file->retractions.value_or(0);
    }
    if (!may_pass) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(split.partition, table_->PathOf(section.files[0].slot.partition));
    const bool is_plain = !table_->layout.HasKeys() || section.IsPlain();
    split.is_remote = IsRemoteUri(folder_.location);
    split.open = [table = table_, files = std::move(section.files),
                  is_plain]() -> Result<std::unique_ptr<SplitReader>> {
      std::unique_ptr<SplitReader> stored;
      if (is_plain) {
        ARROW_ASSIGN_OR_RAISE(stored, OpenFile(*table, files[0], ColumnsToRead(*table)));
      } else {
        stored = std::make_unique<MergedSplit>(table, files);
      }
      return WithFractions(std::move(stored), table->layout.fractions,
                           table->layout.own_columns + 3);
    };
    splits.push_back(std::move(split));
    return Status::OK();
  }

  const Folder folder_;
  const LakeSource source_;
  const std::vector<Field> columns_;

  std::atomic<int64_t> last_planned_ = 0;
  Mutex seen_mutex_;
  Snapshot seen_ GUARDED_BY(seen_mutex_);  ///< That one, as the last Head found it.

  Mutex mutex_;
  DefinitionPtr table_ GUARDED_BY(mutex_);
  Contents contents_ GUARDED_BY(mutex_);
  std::map<int64_t, std::vector<Field>> schemas_ GUARDED_BY(mutex_);
};

}  // namespace

std::shared_ptr<LakeReader> OpenReader(Folder folder, LakeSource source) {
  return std::make_shared<PaimonReader>(std::move(folder), std::move(source));
}

}  // namespace tarn::paimon
