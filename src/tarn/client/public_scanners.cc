// fluss::TableScan, the scanners, and what they return.
#include <arrow/record_batch.h>
#include <algorithm>

#include "tarn/client/bucket_scan.h"
#include "tarn/client/handle.h"
#include "tarn/client/value_column.h"
#include "tarn/stream/scanner.h"

namespace tarn::client {

/// What a fluss::LogScanner refers to.
class Scanner final : public stream::Scanner {
 public:
  Scanner(const std::shared_ptr<OpenTable>& table, const std::vector<int>& columns)
      : stream::Scanner(table, columns),
        row_type_(RowTypeOf(table->columns(), columns)),
        max_poll_records_(std::clamp<size_t>(table->session().config().scanner_log_max_poll_records,
                                             1, INT32_MAX)) {}

  const std::shared_ptr<const DataType>& row_type() const { return row_type_; }
  int64_t max_poll_records() const { return static_cast<int64_t>(max_poll_records_); }

 private:
  const std::shared_ptr<const DataType> row_type_;
  const size_t max_poll_records_;
};

}  // namespace tarn::client

namespace fluss {
namespace {

using tarn::stream::ScannedRows;

ChangeType ChangeTypeAt(const std::string& change_types, int64_t row) {
  return change_types.empty() ? ChangeType::AppendOnly
                              : static_cast<ChangeType>(change_types.at(row));
}

tarn::Millis TimeToWait(int64_t timeout_ms) {
  return tarn::client::Bounded(std::max<int64_t>(timeout_ms, 0));
}

}  // namespace

std::unique_ptr<ArrowRecordBatch> detail::Access::BatchOf(int64_t table_id, ScannedRows rows) {
  auto batch = std::make_unique<ArrowRecordBatch>();
  batch->rows_ = std::move(rows.rows);
  batch->change_types_ = std::move(rows.change_types);
  batch->table_id_ = table_id;
  batch->partition_id_ = rows.bucket.partition;
  batch->bucket_id_ = rows.bucket.bucket;
  batch->base_offset_ = rows.base_offset;
  return batch;
}

int64_t ArrowRecordBatch::NumRows() const { return rows_ ? rows_->num_rows() : 0; }
ChangeType ArrowRecordBatch::GetChangeType(int64_t row) const {
  return ChangeTypeAt(change_types_, row);
}

ScanRecord BucketRecords::operator[](size_t idx) const {
  if (idx >= size_)
    throw std::out_of_range(fmt::format("there is no record {}: the bucket has {}", idx, size_));
  return begin()[idx];
}

std::vector<TableBucket> ScanRecords::Buckets() const {
  std::vector<TableBucket> buckets;
  buckets.reserve(buckets_.size());
  for (const BucketRecords& records : buckets_) buckets.push_back(records.Bucket());
  return buckets;
}

BucketRecords ScanRecords::Records(const TableBucket& bucket) const {
  const auto found = std::ranges::find(buckets_, bucket, &BucketRecords::Bucket);
  BucketRecords none;
  none.bucket_ = bucket;
  return found == buckets_.end() ? none : *found;
}

TableScan& TableScan::ProjectByIndex(std::vector<size_t> column_indices) {
  indexes_ = std::move(column_indices);
  names_.clear();
  return *this;
}

TableScan& TableScan::ProjectByName(std::vector<std::string> column_names) {
  names_ = std::move(column_names);
  indexes_.clear();
  return *this;
}

TableScan& TableScan::Limit(int32_t row_number) {
  limit_ = row_number;
  return *this;
}

Result TableScan::CreateLogScanner(LogScanner& out) {
  return Run(*this, [&]() -> tarn::Status {
    if (limit_)
      return tarn::Error(tarn::Code::kClient,
                         "a log scanner takes no limit; use CreateBucketBatchScanner");
    ARROW_ASSIGN_OR_RAISE(const auto columns,
                          ChosenColumns(*state_, indexes_, names_, tarn::Code::kInvalidProjection));
    detail::Access::StateOf(out) = std::make_shared<tarn::client::Scanner>(state_, columns);
    return {};
  });
}

Result TableScan::CreateRecordBatchLogScanner(LogScanner& out) {
  if (!state_ || !state_->HasPrimaryKey()) return CreateLogScanner(out);
  return {ErrorCode::CLIENT_ERROR,
          "a primary-key table's changelog has change types; use CreateLogScanner"};
}

Result TableScan::CreateBucketBatchScanner(const TableBucket& bucket, BatchScanner& out) {
  return Run(*this, [&]() -> tarn::Status {
    if (bucket.table_id != state_->info().id) {
      return tarn::Error(tarn::Code::kClient, "the bucket is of table {}, and this is table {}",
                         bucket.table_id, state_->info().id);
    }
    ARROW_ASSIGN_OR_RAISE(const auto columns,
                          ChosenColumns(*state_, indexes_, names_, tarn::Code::kInvalidProjection));
    ARROW_ASSIGN_OR_RAISE(
        detail::Access::StateOf(out),
        tarn::client::BucketScan::Open(state_, tarn::client::FromPublic(bucket), columns, limit_));
    out.bucket_ = bucket;
    return {};
  });
}

Result LogScanner::Subscribe(int32_t bucket_id, int64_t start_offset) {
  return SubscribePartitionBuckets(tarn::kNoPartition, bucket_id, start_offset);
}

Result LogScanner::Subscribe(const std::vector<BucketSubscription>& bucket_offsets) {
  std::vector<PartitionBucketSubscription> subscriptions;
  subscriptions.reserve(bucket_offsets.size());
  for (const auto& [bucket, offset] : bucket_offsets)
    subscriptions.push_back({tarn::kNoPartition, bucket, offset});
  return SubscribePartitionBuckets(subscriptions);
}

Result LogScanner::SubscribePartitionBuckets(int64_t partition_id, int32_t bucket_id,
                                             int64_t start_offset) {
  return SubscribePartitionBuckets({{partition_id, bucket_id, start_offset}});
}

Result LogScanner::SubscribePartitionBuckets(
    const std::vector<PartitionBucketSubscription>& subscriptions) {
  return Run(*this, [&]() -> tarn::Status {
    for (const auto& [partition, bucket, offset] : subscriptions)
      ARROW_RETURN_NOT_OK(state_->table().CheckBucket(tarn::client::FromPublic(partition, bucket)));
    for (const auto& [partition, bucket, offset] : subscriptions)
      ARROW_RETURN_NOT_OK(
          state_->Subscribe(tarn::client::FromPublic(partition, bucket), tarn::Offset(offset)));
    return {};
  });
}

Result LogScanner::Unsubscribe(int32_t bucket_id) {
  return UnsubscribePartition(tarn::kNoPartition, bucket_id);
}

Result LogScanner::UnsubscribePartition(int64_t partition_id, int32_t bucket_id) {
  return Run(*this, [&] {
    return state_->Unsubscribe(tarn::client::FromPublic(partition_id, bucket_id));
  });
}

Result LogScanner::GetPosition(const TableBucket& bucket, int64_t& out) const {
  return Run(*this, [&] { return state_->Position(tarn::client::FromPublic(bucket)).Value(&out); });
}

Result LogScanner::Poll(int64_t timeout_ms, ScanRecords& out) {
  out = {};
  return Run(*this, [&]() -> tarn::Status {
    ARROW_ASSIGN_OR_RAISE(auto scanned,
                          state_->Poll(TimeToWait(timeout_ms), state_->max_poll_records()));
    std::ranges::stable_sort(scanned, {}, &ScannedRows::bucket);
    size_t count = 0;
    for (const ScannedRows& part : scanned) count += part.rows->num_rows();
    out.records_ = std::make_shared<std::vector<ScanRecord>>();
    out.records_->reserve(count);  // The buckets point into it.
    for (const ScannedRows& part : scanned) {
      const TableBucket bucket = tarn::client::ToPublic(state_->table().info().id, part.bucket);
      if (out.buckets_.empty() || out.buckets_.back().bucket_ != bucket) {
        out.buckets_.emplace_back().bucket_ = bucket;
        out.buckets_.back().first_ = {out.records_, out.end()};
      }
      out.buckets_.back().size_ += part.rows->num_rows();
      const auto column = tarn::client::ValueColumn::Of(part.rows, state_->row_type());
      for (int64_t row = 0; row < part.rows->num_rows(); ++row) {
        out.records_->push_back({part.base_offset + row, part.timestamp,
                                 ChangeTypeAt(part.change_types, row),
                                 detail::Access::ViewOf<RowView>(column, row)});
      }
    }
    return {};
  });
}

Result LogScanner::PollRecordBatch(int64_t timeout_ms, ArrowRecordBatches& out) {
  out.batches.clear();
  return Run(*this, [&]() -> tarn::Status {
    ARROW_ASSIGN_OR_RAISE(auto scanned, state_->Poll(TimeToWait(timeout_ms), INT64_MAX));
    for (ScannedRows& part : scanned)
      out.batches.push_back(detail::Access::BatchOf(state_->table().info().id, std::move(part)));
    return {};
  });
}

Result BatchScanner::NextBatch(ArrowRecordBatches& out) {
  out.batches.clear();
  return Run(*this, [&]() -> tarn::Status {
    ARROW_ASSIGN_OR_RAISE(auto next, state_->Next());
    if (next) out.batches.push_back(detail::Access::BatchOf(bucket_.table_id, *std::move(next)));
    return {};
  });
}

Result BatchScanner::CollectAllBatches(ArrowRecordBatches& out) {
  out.batches.clear();
  ArrowRecordBatches next;
  Result result = NextBatch(next);
  for (; !next.Empty(); result = NextBatch(next)) out.batches.push_back(std::move(next.batches[0]));
  if (!result.Ok()) out.batches.clear();
  return result;
}

}  // namespace fluss
