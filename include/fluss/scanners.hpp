// Reads of a log, and of a bucket. Programs include <fluss.hpp>.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fluss/result.hpp"
#include "fluss/row_reading.hpp"
#include "fluss/writers.hpp"

namespace arrow {
class RecordBatch;
}  // namespace arrow

namespace tarn::client {
class BucketScan;
class OpenTable;
class Scanner;
}  // namespace tarn::client

namespace fluss {

/// Subscribing here starts at the first row that the bucket still has.
constexpr int64_t EARLIEST_OFFSET = -2;

struct BucketSubscription {
  int32_t bucket_id;
  int64_t offset;
};

struct PartitionBucketSubscription {
  int64_t partition_id;
  int32_t bucket_id;
  int64_t offset;
};

/// A value: a copy shares the row's data, which stays valid after its scanner is gone.
struct ScanRecord {
  int64_t offset;
  int64_t timestamp;  ///< When the server took the row.
  ChangeType change_type;
  RowView row;
};

/// One bucket's part of a poll, in order. It too shares its data.
class BucketRecords {
 public:
  using Iterator = const ScanRecord*;

  const TableBucket& Bucket() const { return bucket_; }
  size_t Size() const { return size_; }
  bool Empty() const { return size_ == 0; }
  /// Throws std::out_of_range.
  ScanRecord operator[](size_t idx) const;
  Iterator begin() const { return first_.get(); }
  Iterator end() const { return first_.get() + size_; }

 private:
  friend class LogScanner;
  friend class ScanRecords;

  TableBucket bucket_{};
  std::shared_ptr<const ScanRecord> first_;
  size_t size_ = 0;
};

/// What a poll gives. Iterating over it goes bucket by bucket.
class ScanRecords {
 public:
  using Iterator = const ScanRecord*;

  size_t Count() const { return records_ ? records_->size() : 0; }
  bool IsEmpty() const { return Count() == 0; }
  size_t BucketCount() const { return buckets_.size(); }
  std::vector<TableBucket> Buckets() const;
  /// Empty for a bucket that has none.
  BucketRecords Records(const TableBucket& bucket) const;
  /// Throws std::out_of_range.
  BucketRecords BucketAt(size_t idx) const { return buckets_.at(idx); }
  Iterator begin() const { return records_ ? records_->data() : nullptr; }
  Iterator end() const { return begin() + Count(); }

 private:
  friend class LogScanner;

  std::shared_ptr<std::vector<ScanRecord>> records_;
  std::vector<BucketRecords> buckets_;
};

/// Rows of one bucket with consecutive offsets. They stay valid after their scanner is gone.
class ArrowRecordBatch {
 public:
  bool Available() const { return rows_ != nullptr; }
  std::shared_ptr<arrow::RecordBatch> GetArrowRecordBatch() const { return rows_; }
  int64_t NumRows() const;
  int64_t GetTableId() const { return table_id_; }
  /// -1 for a table without partitions.
  int64_t GetPartitionId() const { return partition_id_; }
  int32_t GetBucketId() const { return bucket_id_; }
  int64_t GetBaseOffset() const { return base_offset_; }
  int64_t GetLastOffset() const { return base_offset_ + NumRows() - 1; }
  /// Tarn only. Of a row of this batch.
  ChangeType GetChangeType(int64_t row) const;

 private:
  friend struct detail::Access;

  std::shared_ptr<arrow::RecordBatch> rows_;
  std::string change_types_;
  int64_t table_id_ = -1;
  int64_t partition_id_ = -1;
  int32_t bucket_id_ = -1;
  int64_t base_offset_ = -1;
};

struct ArrowRecordBatches {
  size_t Size() const { return batches.size(); }
  bool Empty() const { return batches.empty(); }
  const std::unique_ptr<ArrowRecordBatch>& operator[](size_t idx) const { return batches[idx]; }
  auto begin() const { return batches.begin(); }
  auto end() const { return batches.end(); }

  std::vector<std::unique_ptr<ArrowRecordBatch>> batches;
};

class LogScanner : public detail::Handle<tarn::client::Scanner> {
 public:
  /// Subscribing to a bucket again moves its position.
  Result Subscribe(int32_t bucket_id, int64_t start_offset);
  Result Subscribe(const std::vector<BucketSubscription>& bucket_offsets);
  Result Unsubscribe(int32_t bucket_id);
  /// A partitioned table takes these instead. When a partition is dropped, one poll fails with
  /// PARTITION_NOT_EXISTS, and its buckets are unsubscribed.
  Result SubscribePartitionBuckets(int64_t partition_id, int32_t bucket_id, int64_t start_offset);
  Result SubscribePartitionBuckets(const std::vector<PartitionBucketSubscription>& subscriptions);
  Result UnsubscribePartition(int64_t partition_id, int32_t bucket_id);

  /// These replace `out` with the next rows, in order within each bucket, or with none after
  /// `timeout_ms`. A failure loses no row.
  Result Poll(int64_t timeout_ms, ScanRecords& out);
  Result PollRecordBatch(int64_t timeout_ms, ArrowRecordBatches& out);

  /// Tarn only. The offset that polling goes on from. It also passes offsets that hold no row.
  Result GetPosition(const TableBucket& bucket, int64_t& out) const;
};

/// Reads one bucket once: the last rows of a log table, or rows of a primary-key table.
class BatchScanner : public detail::Handle<tarn::client::BucketScan> {
 public:
  const TableBucket& Bucket() const { return bucket_; }
  /// Replaces `out` with the next batch, or with none at the end.
  Result NextBatch(ArrowRecordBatches& out);
  Result CollectAllBatches(ArrowRecordBatches& out);

 private:
  friend class TableScan;

  TableBucket bucket_{};
};

class TableScan : public detail::Handle<tarn::client::OpenTable> {
 public:
  /// Only these columns, in this order, are read. The last of the two calls counts.
  TableScan& ProjectByIndex(std::vector<size_t> column_indices);
  TableScan& ProjectByName(std::vector<std::string> column_names);
  /// For CreateBucketBatchScanner alone.
  TableScan& Limit(int32_t row_number);

  /// Of a primary-key table, it reads the changelog.
  Result CreateLogScanner(LogScanner& out);
  /// For log tables alone.
  Result CreateRecordBatchLogScanner(LogScanner& out);
  /// A log table needs a limit and the ARROW format. Tarn only: with no limit, it gives all of a
  /// primary-key table's bucket, as of one moment.
  Result CreateBucketBatchScanner(const TableBucket& bucket, BatchScanner& out);

 private:
  std::vector<size_t> indexes_;
  std::vector<std::string> names_;
  std::optional<int32_t> limit_;
};

}  // namespace fluss
