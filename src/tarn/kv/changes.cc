#include "tarn/kv/changes.h"

#include <algorithm>
#include <utility>

#include "tarn/base/memory_cap.h"

#include <arrow/record_batch.h>

#include "tarn/record/arrow_layout.h"

namespace tarn {
namespace {

constexpr int32_t kCorrectionSequence = INT32_MIN;

/// Cuts changes into batches.
class ChangelogBuilder {
 public:
  ChangelogBuilder(const KeyTable& table, std::unique_ptr<BatchBuilder> rows)
      : table_(table), rows_(std::move(rows)) {}

  Status Add(Change change, const Row& row, size_t value_bytes) {
    constexpr size_t kBatchBytes = 4 << 20;
    // Arrow needs space for a null, too.
    const size_t bytes = value_bytes + 8 * row.size();
    changes_ += static_cast<char>(change);
    bytes_ += bytes;
    total_bytes_ += bytes;
    if (std::cmp_greater(total_bytes_, cap_.bytes())) {
      return Error(Code::kTooLarge, "the batch changes over {} of rows; send smaller batches",
                   cap_.ToString());
    }
    ARROW_RETURN_NOT_OK(rows_->Append(row));
    return bytes_ >= kBatchBytes && change != kUpdateBefore ? EndBatch() : Status::OK();
  }

  /// Logs that a key's row changes, and notes it in `changes`. An empty row is none.
  Status Replace(std::string key, const std::optional<std::string>& old_value, const Row& old_row,
                 const Row& row, KeyChanges& changes) {
    const size_t old_bytes = old_value ? old_value->size() : 0;
    std::optional<std::string> value;
    if (row.empty()) {
      ARROW_RETURN_NOT_OK(Add(kDelete, old_row, old_bytes));
    } else {
      ARROW_ASSIGN_OR_RAISE(value, table_.ValueOf(row));
      if (old_value && table_.logs_rows_before_updates())
        ARROW_RETURN_NOT_OK(Add(kUpdateBefore, old_row, old_bytes));
      ARROW_RETURN_NOT_OK(Add(old_value ? kUpdateAfter : kInsert, row, value->size()));
    }
    changes.added_rows += (value ? 1 : 0) - (old_value ? 1 : 0);
    changes.values.insert_or_assign(std::move(key), std::move(value));
    return Status::OK();
  }

  Result<std::vector<std::string>> Finish(const KvBatch& sent) {
    if (!changes_.empty()) ARROW_RETURN_NOT_OK(EndBatch());
    if (batches_.empty()) return std::vector{EmptyChangelogBatch(table_, sent)};
    SetBatchWriter(batches_.back(), sent.writer, sent.sequence);
    FinishBatch(batches_.back());
    return std::move(batches_);
  }

 private:
  Status EndBatch() {
    bytes_ = 0;
    ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, rows_->Finish());
    if (BytesOf(*rows) > kMaxDecodedBatchBytes / 2)
      return Error(Code::kTooLarge, "a few of the changed rows take over {} MiB once decoded",
                   kMaxDecodedBatchBytes >> 21);
    return table_.changelog()
        .Encode(*rows, std::exchange(changes_, {}))
        .Value(&batches_.emplace_back());
  }

  const KeyTable& table_;
  const std::unique_ptr<BatchBuilder> rows_;
  std::string changes_;
  size_t bytes_ = 0;
  const MemoryCap cap_{kMaxDecodedBatchBytes, 8};
  size_t total_bytes_ = 0;
  std::vector<std::string> batches_;
};

class PutPlanner {
 public:
  PutPlanner(const KeyTable& table, const KeyTable::Merger& merger, SchemaId schema_id,
             ChangelogBuilder& changelog, KeyChanges& changes)
      : table_(table),
        merger_(merger),
        schema_id_(schema_id),
        changelog_(changelog),
        changes_(changes),
        parser_(table.NewParser()) {}

  /// `stored` is the key's value from before the batch.
  Status Apply(const KvBatch::Record& record, const std::optional<std::string>& stored) {
    std::string key(record.key);
    const auto changed = changes_.values.find(key);
    const std::optional<std::string>& old_value =
        changed == changes_.values.end() ? stored : changed->second;
    old_row_.clear();
    if (old_value) ARROW_RETURN_NOT_OK(table_.ParseStored(*old_value).Value(&old_row_));
    row_ = old_row_;
    ARROW_ASSIGN_OR_RAISE(const bool has_effect,
                          record.row ? Upsert(record, row_) : merger_.Delete(row_));
    if (!has_effect) return Status::OK();
    return changelog_.Replace(std::move(key), old_value, old_row_, row_, changes_);
  }

 private:
  Result<bool> Upsert(const KvBatch::Record& record, Row& row) {
    ARROW_ASSIGN_OR_RAISE(Row given, table_.ParseRow(parser_, {schema_id_, *record.row}));
    // Recovery finds each key from its row, so the two must agree.
    ARROW_RETURN_NOT_OK(table_.key().Encode(given, derived_key_));
    if (derived_key_ != record.key) {
      return Error(
          Code::kInvalid,
          "its key is not that of its row; does a time in it have more digits than its column?");
    }
    if (row.empty()) ARROW_RETURN_NOT_OK(table_.CheckNewKey(given));
    return merger_.Upsert(std::move(given), row);
  }

  const KeyTable& table_;
  const KeyTable::Merger& merger_;
  const SchemaId schema_id_;
  ChangelogBuilder& changelog_;
  KeyChanges& changes_;
  RowParser parser_;
  // These are members only so that their memory is used again.
  std::string derived_key_;
  Row old_row_, row_;
};

}  // namespace

std::string EmptyChangelogBatch(const KeyTable& table, const KvBatch& batch) {
  std::string empty = StartBatch(table.info().schema_id, 0);
  empty[BatchView::kAttributesAt] = 0;
  SetBatchWriter(empty, batch.writer, batch.sequence);
  FinishBatch(empty);
  return empty;
}

Result<PutPlan> PlanPut(const KeyTable& table, const KvBatch& batch, const PutMode& mode,
                        const KeyReader& read) {
  // Old values are read this many at a time, which bounds what they take.
  constexpr size_t kKeysAtOnce = 1024;
  // Clients would retry kSchemaNotExist without end.
  if (batch.schema_id < 1 || batch.schema_id > table.info().schema_id) {
    return Error(Code::kInvalidTable, "the batch has schema id {}, but {} has 1 to {}",
                 batch.schema_id, table.info().path.ToString(), table.info().schema_id);
  }
  ARROW_ASSIGN_OR_RAISE(const KeyTable::Merger merger, table.MergerFor(mode));
  ARROW_ASSIGN_OR_RAISE(auto rows, BatchBuilder::Make(table.schema()));
  PutPlan plan;
  plan.changes.values.reserve(batch.records.size());
  ChangelogBuilder changelog(table, std::move(rows));
  PutPlanner planner(table, merger, batch.schema_id, changelog, plan.changes);
  for (size_t start = 0; start < batch.records.size(); start += kKeysAtOnce) {
    std::vector<std::string_view> keys(std::min(kKeysAtOnce, batch.records.size() - start));
    for (size_t i = 0; i < keys.size(); ++i) keys[i] = batch.records[start + i].key;
    ARROW_ASSIGN_OR_RAISE(const auto stored, read(keys));
    for (size_t i = 0; i < keys.size(); ++i) {
      if (const Status status = planner.Apply(batch.records[start + i], stored[i]); !status.ok()) {
        return WithContext(status, fmt::format("record {} of the batch", start + i + 1));
      }
    }
  }
  ARROW_ASSIGN_OR_RAISE(plan.changelog, changelog.Finish(batch));
  return plan;
}

Result<PutPlan> PlanCorrections(const KeyTable& table, const KeyValues& values,
                                const KeyReader& read) {
  std::vector<std::string_view> keys;
  std::vector<Row> rows;
  // The order of a hash table would differ from one run to the next.
  std::vector<std::string_view> names;
  names.reserve(values.size());
  for (const auto& [key, value] : values) names.emplace_back(key);
  std::ranges::sort(names);
  for (const std::string_view& name : names) {
    const std::optional<std::string>& value = values.at(name);
    ARROW_ASSIGN_OR_RAISE(const FoundValues stored, read({&name, 1}));
    if (stored[0] == value) continue;
    keys.push_back(name);
    Row& row = rows.emplace_back();
    if (value) ARROW_RETURN_NOT_OK(table.ParseStored(*value).Value(&row));
  }
  const auto corrected = [&](const KeyTable&, size_t i, const Row&) -> Result<Row> {
    return std::move(rows[i]);
  };
  ARROW_ASSIGN_OR_RAISE(PutPlan plan, RewritePlanner(std::move(keys), corrected)(table, read));
  for (std::string& batch : plan.changelog) {
    SetBatchWriter(batch, kNoWriter, kCorrectionSequence);
    FinishBatch(batch);
  }
  return plan;
}

bool IsCorrection(BatchView batch) {
  return batch.writer() == kNoWriter && batch.sequence() == kCorrectionSequence;
}

Planner RewritePlanner(std::vector<std::string_view> keys, Rewrite rewrite) {
  return [keys = std::move(keys), rewrite = std::move(rewrite)](
             const KeyTable& table, const KeyReader& read) -> Result<PutPlan> {
    ARROW_ASSIGN_OR_RAISE(auto rows, BatchBuilder::Make(table.schema()));
    ChangelogBuilder changelog(table, std::move(rows));
    ARROW_ASSIGN_OR_RAISE(const FoundValues stored, read(keys));
    PutPlan plan;
    for (size_t i = 0; i < keys.size(); ++i) {
      Row old_row;
      if (const auto& value = stored[i])
        ARROW_RETURN_NOT_OK(table.ParseStored(*value).Value(&old_row));
      ARROW_ASSIGN_OR_RAISE(const Row row, rewrite(table, i, old_row));
      if (old_row.empty() && row.empty()) continue;
      ARROW_RETURN_NOT_OK(
          changelog.Replace(std::string(keys[i]), stored[i], old_row, row, plan.changes));
    }
    ARROW_ASSIGN_OR_RAISE(plan.changelog, changelog.Finish({}));
    return plan;
  };
}

Status ReplayChanges(const KeyTable& table, BatchView batch, KeyChanges& changes) {
  if (batch.count() == 0) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const DecodedBatch decoded, table.Decode(batch));
  Row row;
  std::string key;
  for (int64_t i = 0; i < std::ssize(decoded.change_types); ++i) {
    const char change = decoded.change_types[i];
    if (change == kUpdateBefore) continue;
    table.ReadRow(*decoded.rows, i, row);
    ARROW_RETURN_NOT_OK(table.key().Encode(row, key));
    std::optional<std::string>& value = changes.values[key] = std::nullopt;
    if (change != kDelete) ARROW_RETURN_NOT_OK(table.ValueOf(row).Value(&value));
    changes.added_rows += change == kInsert ? 1 : change == kDelete ? -1 : 0;
  }
  return Status::OK();
}

}  // namespace tarn
