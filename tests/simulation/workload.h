#pragma once

// A table's writer, and the model of what its readers must see.

#include <map>
#include <optional>
#include <vector>

#include <arrow/record_batch.h>

#include "simulated_node.h"
#include "tarn/record/bucketing.h"
#include "tarn/record/kv_batch.h"
#include "tarn/tables/appends.h"
#include "tarn/tables/ddl/table_ddl.h"
#include "tarn/tables/scans/scans.h"

namespace tarn {

template <typename... Args>
void Require(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) throw std::runtime_error(fmt::format(format, std::forward<Args>(args)...));
}

/// Writes (id, shelf, value) as an idempotent client does: a batch a bucket, again until it is
/// acknowledged. So a bucket holds all acknowledged batches, and perhaps the one after them.
class Workload {
 public:
  static constexpr int kBuckets = 2;
  static constexpr int kKeys = 24;

  Workload(std::string name, bool has_key, const Properties& options)
      : path_{"fluss", std::move(name)}, has_key_(has_key) {
    const DataType number{TypeKind::kBigInt};
    descriptor_.schema.columns = {
        {"id", {TypeKind::kBigInt, false}}, {"shelf", number}, {"value", number}};
    if (has_key) descriptor_.schema.primary_key = {"id"};
    descriptor_.bucket_keys = {"id"};
    descriptor_.bucket_count = kBuckets;
    for (const auto& [key, value] : options)
      (key.starts_with("table.") ? descriptor_.properties : descriptor_.custom_properties)[key] =
          value;
  }

  void Create(SimulatedNode& node) { Must(CreateTable(node.tables(), path_, descriptor_)); }
  TablePtr Find(SimulatedNode& node) const { return Must(node.tables().Find(path_)); }

  /// Sends the bucket's next batch, or again the one that has no answer.
  void Send(SimulatedNode& node, SeededRandom& random, BucketNumber bucket) {
    const TablePtr table = Find(node);
    Bucket& model = buckets_[bucket];
    if (!model.pending) model.pending = NewBatch(*table, random, bucket);
    const auto answered = [this, &model, sequence = model.sequence](const Result<Offset>& offset) {
      if (!offset.ok() || sequence != model.sequence) return;
      if (!has_key_ && *offset != model.rows.size())
        complaint_ = fmt::format("a batch got offset {}, not {}", *offset, model.rows.size());
      model.rows = model.With(has_key_);
      model.pending.reset();
      model.was_seen = false;
      ++model.sequence;
    };
    const BucketId id{kNoPartition, bucket};
    if (has_key_)
      return Must(table->KeysOf(id))->Put(table->key_table, model.pending->bytes, {}, answered);
    AppendRecords(node.log(), *table, {{id, model.pending->bytes}}, true,
                  [answered](const std::vector<Result<Offset>>& offsets) { answered(offsets[0]); });
  }

  /// False if there is none to send again.
  bool Resend(SimulatedNode& node, SeededRandom& random) {
    bool has_sent = false;
    for (BucketNumber bucket{0}; bucket < kBuckets; ++bucket) {
      if (!buckets_[bucket].pending) continue;
      Send(node, random, bucket);
      has_sent = true;
    }
    return has_sent;
  }

  // A read may fail while there are faults. What it gives must be right.

  Status CheckScan(SimulatedNode& node, const std::string& view) {
    const ScanRequest request{.view = view,
                              .columns = {"id", "shelf", "value", "__bucket", "__offset"},
                              .follows_lake = false};
    ARROW_ASSIGN_OR_RAISE(const TableScan scan, StartScan(node.tables(), Find(node), request));
    Rows found[kBuckets];
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, scan.next());
      if (rows == nullptr) break;
      for (int64_t i = 0; i < rows->num_rows(); ++i) {
        const int64_t place = NumberAt(*rows, has_key_ ? 0 : 4, i);
        Require(found[NumberAt(*rows, 3, i)].emplace(place, RowAt(*rows, i)).second,
                "a scan of {}${} gives {} twice", path_.table, view, place);
      }
    }
    for (BucketNumber bucket{0}; bucket < kBuckets; ++bucket)
      Judge(bucket, found[bucket], "a scan $" + view);
    return Status::OK();
  }

  /// As a consumer from the first offset, or as lookups.
  Status CheckBucket(SimulatedNode& node, BucketNumber bucket) {
    const TablePtr table = Find(node);
    Rows found;
    ARROW_RETURN_NOT_OK(has_key_ ? LookUp(*table, bucket, found) : Consume(*table, bucket, found));
    Judge(bucket, found, "a read");
    // This hands the changes to RocksDB, so it comes only now and then.
    if (!has_key_ || ++lookups_ % 3 != 0) return Status::OK();
    found.clear();
    ARROW_RETURN_NOT_OK(LookUpByPrefix(*table, bucket, found));
    Judge(bucket, found, "a read by prefix");
    return Status::OK();
  }

 private:
  /// By key, or by offset.
  using Rows = std::map<int64_t, Row>;

  struct Batch {
    std::string bytes;
    std::vector<std::pair<int64_t, Row>> changes;  ///< An empty row deletes its key.
  };

  struct Bucket {
    Rows With(bool has_key) const {
      Rows after = rows;
      for (const auto& [id, row] : pending->changes)
        row.empty() ? void(after.erase(id)) : void(after[has_key ? id : std::ssize(after)] = row);
      return after;
    }

    Rows rows;
    int32_t sequence = 0;
    std::optional<Batch> pending;
    bool was_seen = false;  ///< A reader has had the pending batch, so it must be durable.
  };

  static int64_t NumberAt(const arrow::RecordBatch& rows, int column, int64_t row) {
    return std::get<int64_t>(DatumAt(*rows.column(column), row));
  }

  static Row RowAt(const arrow::RecordBatch& rows, int64_t row) {
    return {NumberAt(rows, 0, row), NumberAt(rows, 1, row), NumberAt(rows, 2, row)};
  }

  Batch NewBatch(const Table& table, SeededRandom& random, BucketNumber bucket) {
    constexpr int64_t kWriter = 7;
    const KeyHash hash = Must(KeyHash::For(table.info.descriptor));
    const auto builder = Must(BatchBuilder::Make(ToArrowSchema(descriptor_.schema.columns)));
    Batch batch;
    std::string records;
    for (const size_t count = 1 + random.Below(6); batch.changes.size() < count;) {
      const auto id = static_cast<int64_t>(random.Below(kKeys));
      const Row row{id, static_cast<int64_t>(random.Below(3)), ++values_};
      if (Must(hash.BucketOf(row)) != bucket) continue;
      const bool deletes = has_key_ && random.Below(4) == 0;
      batch.changes.emplace_back(id, deletes ? Row() : row);
      Must(builder->Append(row));
      if (!has_key_) continue;
      std::string key, value;
      Must(table.key_table->key().Encode(row, key));
      Must(PutRow(RowFormat::kCompacted, table.key_table->columns(), row, value));
      PutKvRecord({key, deletes ? std::nullopt : std::optional<std::string_view>(value)}, records);
    }
    if (has_key_) {
      batch.bytes = MakeKvBatch(SchemaId(1), static_cast<int32_t>(batch.changes.size()), records);
      SetKvBatchWriter(batch.bytes, kWriter, buckets_[bucket].sequence);
    } else {
      batch.bytes = Must(Must(BatchEncoder::For(table.info)).Encode(*Must(builder->Finish())));
      SetBatchWriter(batch.bytes, kWriter, buckets_[bucket].sequence);
      FinishBatch(batch.bytes);
    }
    return batch;
  }

  Status Consume(const Table& table, BucketNumber bucket, Rows& found) const {
    const auto log = Must(table.LogOf({kNoPartition, bucket}));
    const BatchDecoder decoder(std::nullopt, descriptor_.schema.columns);
    for (Offset offset{0}; offset < log->durable_offset();) {
      ARROW_ASSIGN_OR_RAISE(const std::string bytes, log->Read(offset, 4 << 10));
      for (const BatchView batch : Must(SplitBatches(bytes))) {
        const RowsPtr rows = Must(decoder.Decode(batch)).rows;
        for (int64_t i = 0; i < rows->num_rows(); ++i)
          found[batch.base_offset() + i] = RowAt(*rows, i);
        offset = batch.next_offset();
      }
    }
    return Status::OK();
  }

  static Status LookUp(const Table& table, BucketNumber bucket, Rows& found) {
    std::vector<std::string> names(kKeys);
    for (int64_t id = 0; id < kKeys; ++id) Must(table.key_table->key().Encode(Row{id}, names[id]));
    const auto keys = Must(table.KeysOf({kNoPartition, bucket}));
    ARROW_ASSIGN_OR_RAISE(const auto values, keys->Find(names, false, SIZE_MAX));
    AddRows(table, values, found);
    return Status::OK();
  }

  static Status LookUpByPrefix(const Table& table, BucketNumber bucket, Rows& found) {
    const auto keys = Must(table.KeysOf({kNoPartition, bucket}));
    ARROW_ASSIGN_OR_RAISE(const auto values, keys->GetByPrefix("", INT64_MAX, SIZE_MAX));
    AddRows(table, values, found);
    return Status::OK();
  }

  static void AddRows(const Table& table, const std::vector<std::string>& values, Rows& found) {
    for (const std::string& value : values) {
      const Row row = Must(table.key_table->ParseStored(value));
      found[std::get<int64_t>(row[0])] = row;
    }
  }

  void Judge(BucketNumber bucket, const Rows& found, const std::string& reader) {
    Require(complaint_.empty(), "{}", complaint_);
    Bucket& model = buckets_[bucket];
    if (found == model.rows && !model.was_seen) return;
    Require(model.pending && found == model.With(has_key_),
            "{} of bucket {} of {} differs from the model: it has {} rows, and the model {}",
            reader, bucket, path_.table, found.size(), model.rows.size());
    model.was_seen = true;
  }

  const TablePath path_;
  const bool has_key_;
  TableDescriptor descriptor_;
  Bucket buckets_[kBuckets];
  int64_t values_ = 0;
  int lookups_ = 0;
  std::string complaint_;  ///< From an answer, which must not throw into the server.
};

}  // namespace tarn
