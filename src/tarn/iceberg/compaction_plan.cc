#include "tarn/iceberg/compaction_plan.h"

#include <algorithm>

#include "tarn/base/text.h"
#include "tarn/iceberg/file_names.h"
#include "tarn/iceberg/manifest_merge.h"
#include "tarn/iceberg/pruning.h"
#include "tarn/iceberg/schema.h"
#include "tarn/iceberg/size_tiers.h"

namespace tarn::iceberg {
namespace {

/// How many small files, or position delete files, make a partition due.
constexpr size_t kDueFiles = 8;
/// One piece of work replaces about this many files at most.
constexpr size_t kPieceFiles = 2000;

int64_t StoredBytes(const FileEntry* entry) { return entry->file.bytes; }

int64_t TargetFileBytes(const Json& metadata) {
  const auto asked =
      ParseNumber<int64_t>(metadata.at("properties").value("write.target-file-size-bytes", ""));
  return std::clamp<int64_t>(asked.value_or(128 << 20), 1, int64_t{1} << 40);
}

/// Whether all rows of a lake partition are in the purged one, or none is. Nothing if its values do
/// not tell.
std::optional<bool> IsPurgedWhole(const PartitionPurge& purge, const Spec& spec,
                                  const PartitionValues& values) {
  std::vector<DataType> types;
  std::vector<Datum> keys;
  for (const int column : purge.keys) {
    const auto field = std::ranges::find_if(spec.fields, [&](const PartitionField& each) {
      return each.column == column && each.term.transform == Transform::kIdentity;
    });
    if (field == spec.fields.end() || (field->type.HasPrecision() && field->type.precision > 6))
      return std::nullopt;
    types.push_back(StoredType(field->type));
    keys.push_back(values[field - spec.fields.begin()]);
  }
  return PartitionNameOf(types, keys) == purge.partition;
}

}  // namespace

Result<std::optional<CompactionPlan>> CompactionPlanner::Next(const CompactionRequest& request) {
  ARROW_RETURN_NOT_OK(live_.CheckDeletes(table_));
  const Json& metadata = *table_.head.metadata;
  has_foreign_columns_ =
      CountFields(Selected(metadata, "schemas", "schema-id", table_.layout.schema_id)) !=
      CountFields(SchemaJson(table_.layout.columns, 0));
  CompactionPlan plan{
      .request = request, .file_bytes = TargetFileBytes(metadata), .troubled = troubled_};
  if (request.purged_partition) {
    ARROW_RETURN_NOT_OK(PlanPurge(plan));
    if (plan.partitions.empty()) return std::nullopt;
  } else if (!request.sort_by.empty()) {
    ARROW_RETURN_NOT_OK(PlanSort(plan));
  } else {
    ARROW_RETURN_NOT_OK(PlanDrop(plan));
    if (plan.partitions.empty() && request.merges) PlanMerges(plan);
  }
  if (plan.partitions.empty() && (!request.merges || ManifestsToMerge(live_, request.full).empty()))
    return std::nullopt;
  std::vector<Field> fields = table_.layout.columns;
  for (Field& field : fields) field = StoredField(std::move(field));
  if (table_.layout.format_version >= 3) {
    fields.push_back({"_row_id", {TypeKind::kBigInt}, "", kRowIdId});
    fields.push_back({"_last_updated_sequence_number", {TypeKind::kBigInt}, "", kRowSequenceId});
  }
  ARROW_ASSIGN_OR_RAISE(plan.stored, Projection::Make(metadata, std::move(fields)));
  return plan;
}

Status WouldLoseValues(std::string_view file) {
  return Error(Code::kInvalidTable,
               "another engine has added columns to the lake table and written {}, whose values in "
               "them would be lost; add those columns to the table too",
               file);
}

// Values in a column that the stream lacks would be lost, and only another engine's files have any.
bool CompactionPlanner::CanRewrite(const FileEntry& data) const {
  return !has_foreign_columns_ || BegunAt(table_, data.file.uri);
}

PartitionPlan CompactionPlanner::Completed(PartitionPlan plan) const {
  const LiveFiles::Partition& partition = live_.partitions().at(plan.key);
  for (const auto& [name, entry] : partition.deletes) plan.deletes.push_back(*entry);
  for (const auto& [name, entry] : partition.data) {
    if (!plan.deletes.empty() || plan.replaced.contains(entry->file.uri))
      plan.data.push_back(*entry);
  }
  std::ranges::stable_sort(plan.data, {}, &FileEntry::sequence);
  return plan;
}

Status CompactionPlanner::PlanDrop(CompactionPlan& plan) const {
  const auto& retention = table_.layout.partitioning.retention;
  if (!retention) return Status::OK();
  const int64_t now = table_.deps.clock.NowMs();
  std::optional<Spec> spec;
  size_t files = 0;
  for (const auto& [key, partition] : live_.partitions()) {
    if (!spec || spec->id != key.spec_id)
      ARROW_RETURN_NOT_OK(table_.SpecOf(key.spec_id).Value(&spec));
    bool has_expired = false;
    for (size_t i = 0; i < spec->fields.size(); ++i) {
      const PartitionField& field = spec->fields[i];
      if (field.term.column != retention->term().column) continue;
      const Datum value = InLogUnit(field.type, ValueBounds::Exactly(key.values[i])).max;
      has_expired = has_expired || retention->HasExpired(field.term.transform, value, now);
    }
    if (!has_expired) continue;
    PartitionPlan dropped{key};
    for (const auto& [name, entry] : partition.data) dropped.replaced.emplace(name);
    for (const auto& [name, entry] : partition.deletes) {
      if (!entry->vector) dropped.merged.emplace(name);
    }
    plan.kind = CompactionPlan::kDrop;
    plan.partitions.push_back(Completed(std::move(dropped)));
    if (files += partition.data.size(); files >= kPieceFiles) break;
  }
  return Status::OK();
}

Status CompactionPlanner::PlanSort(CompactionPlan& plan) const {
  if (!table_.source.descriptor.schema.primary_key.empty()) {
    return Error(Code::kInvalid,
                 "only a log table's lake can be put in order: updates would undo it at once");
  }
  const std::vector<Field>& columns = table_.layout.columns;
  ARROW_ASSIGN_OR_RAISE(plan.sort_by, FindFields(columns, plan.request.sort_by, Code::kInvalid));
  for (const int column : plan.sort_by) {
    if (columns[column].type.IsNested()) {
      return Error(Code::kInvalid, "rows cannot be ordered by '{}', which is nested",
                   columns[column].name);
    }
  }
  plan.kind = CompactionPlan::kSort;
  for (const auto& [key, partition] : live_.partitions()) {
    PartitionPlan sorted{key};
    for (const auto& [name, entry] : partition.data) {
      sorted.replaced.emplace(name);
      if (!CanRewrite(*entry)) return WouldLoseValues(name);
    }
    for (const auto& [name, entry] : partition.deletes) {
      if (!entry->vector) sorted.merged.emplace(name);
    }
    plan.partitions.push_back(Completed(std::move(sorted)));
  }
  return Status::OK();
}

Status CompactionPlanner::PlanPurge(CompactionPlan& plan) {
  ARROW_RETURN_NOT_OK(PartitionPurge::Resume(plan.request, table_.source.descriptor, purge_));
  const std::vector<Field>& columns = table_.layout.columns;
  const Filter filter = purge_->FilterOn(columns);
  std::map<PartitionKey, PartitionPlan> partitions;
  size_t files = 0;
  int64_t bytes = 0;
  const auto is_clean = [&](const FileEntry& data) {
    return purge_->clean_files.contains(data.file.uri);
  };
  const auto is_full = [&] { return files >= kPieceFiles || bytes >= PartitionPurge::kPieceBytes; };
  for (const auto& [path, manifest] : live_.manifests()) {
    if (is_full() || manifest.info.content != 0 || std::ranges::all_of(*manifest.entries, is_clean))
      continue;
    ARROW_ASSIGN_OR_RAISE(const Spec spec, table_.SpecOf(static_cast<int>(manifest.info.spec_id)));
    ARROW_ASSIGN_OR_RAISE(const auto by_partition, PartitionFilter::Make(filter, spec, columns));
    if (!by_partition.MayPass(manifest.info)) continue;
    ARROW_ASSIGN_OR_RAISE(const auto entries,
                          ReadLiveFiles(table_.deps.store, manifest.info, &spec, Details::kRead));
    for (const FileEntry& data : entries) {
      if (is_full() || is_clean(data)) continue;
      const auto is_whole = IsPurgedWhole(*purge_, spec, data.partition);
      const auto bounds_of = [&](int column) { return ColumnBounds(data, columns[column]); };
      if (!is_whole.value_or(by_partition.MayPass(data.partition) && MayPass(filter, bounds_of))) {
        purge_->clean_files.insert(data.file.uri);
        continue;
      }
      PartitionPlan& partition = partitions.try_emplace(data.key(), data.key()).first->second;
      partition.replaced.insert(data.file.uri);
      ++files;
      if (is_whole) continue;
      partition.searched.insert(data.file.uri);
      if (!CanRewrite(data)) partition.unwritable.insert(data.file.uri);
      bytes += data.file.bytes;
    }
  }
  for (auto& [key, partition] : partitions)
    plan.partitions.push_back(Completed(std::move(partition)));
  plan.kind = CompactionPlan::kPurge;
  plan.purge = partitions.empty() ? std::exchange(purge_, nullptr) : purge_;
  return Projection::Make(*table_.head.metadata, columns).Value(&plan.as_logged);
}

void CompactionPlanner::PlanMerges(CompactionPlan& plan) {
  std::set<PartitionKey>& changed = live_.changed();
  if (plan.request.full) {
    for (const auto& [key, partition] : live_.partitions()) changed.insert(key);
  }
  std::erase_if(*troubled_, [&](const PartitionKey& key) { return !changed.contains(key); });
  std::optional<PartitionPlan> last_resort;
  int64_t bytes = 0;
  size_t files = 0;
  // A partition stays listed until it is not due, so one whose compaction fails is tried again.
  for (auto key = changed.begin();
       key != changed.end() && bytes < plan.file_bytes && files < kPieceFiles;) {
    auto merge = PlanMerge(*key, plan);
    key = merge ? std::next(key) : changed.erase(key);
    if (!merge) continue;
    // It must not keep the others from being merged.
    if (troubled_->contains(merge->key)) {
      last_resort = std::move(merge);
      continue;
    }
    files += merge->replaced.size() + merge->merged.size();
    for (const FileEntry& data : merge->data) {
      if (merge->deleted_share || merge->replaced.contains(data.file.uri)) bytes += data.file.bytes;
    }
    plan.partitions.push_back(*std::move(merge));
  }
  if (!plan.partitions.empty() || !last_resort) return;
  troubled_->erase(last_resort->key);
  plan.partitions.push_back(*std::move(last_resort));
}

std::optional<PartitionPlan> CompactionPlanner::PlanMerge(const PartitionKey& key,
                                                          const CompactionPlan& plan) const {
  constexpr int64_t kFewestDeletes = 10'000;
  const LiveFiles::Partition& partition = live_.partitions().at(key);
  const bool full = plan.request.full;
  std::vector<const FileEntry*> small, delete_files;
  int64_t rows = 0, deletes = 0;
  bool can_rewrite_all = true;
  for (const auto& [name, entry] : partition.data) {
    rows += entry->file.rows;
    if (!CanRewrite(*entry)) {
      can_rewrite_all = false;
    } else if (2 * entry->file.bytes < plan.file_bytes && !name.ends_with(kSortedSuffix)) {
      small.push_back(entry);
    }
  }
  for (const auto& [name, entry] : partition.deletes) {
    deletes += entry->file.rows;
    if (!entry->vector) delete_files.push_back(entry);
  }

  PartitionPlan merge{key};
  if (small.size() >= (full ? 2 : kDueFiles)) {
    KeepSmallestTier(small, StoredBytes, plan.file_bytes, full);
    for (const FileEntry* entry : small) merge.replaced.insert(entry->file.uri);
  }
  // The files that stay have lost less than a fifth, so the partition is not due again at once.
  // One that has lost all rows is due at any size, as no later round may touch it.
  if (can_rewrite_all && !partition.deletes.empty() &&
      (full || deletes >= rows || (deletes >= kFewestDeletes && 4 * deletes >= rows)))
    merge.deleted_share = full ? 0 : 0.2;
  const bool has_many_deletes = delete_files.size() >= kDueFiles;
  if (merge.replaced.empty() && !merge.deleted_share && !has_many_deletes) return std::nullopt;

  // A vector must hold all of a file's deletes, so version 3 merges all delete files or none.
  if (!merge.deleted_share && merge.replaced.size() < partition.data.size() &&
      table_.layout.format_version == 2) {
    KeepSmallestTier(delete_files, StoredBytes, plan.file_bytes, false);
    if (delete_files.size() < 2) delete_files.clear();
  }
  for (const FileEntry* entry : delete_files) merge.merged.insert(entry->file.uri);
  return Completed(std::move(merge));
}

}  // namespace tarn::iceberg
