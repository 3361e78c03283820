#include "tarn/offline/table_check.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "tarn/lake/rows/partition_buckets.h"
#include "tarn/tables/scans/scans.h"
#include "tarn/tiering/bucket_rows.h"

namespace tarn {
namespace {

void AppendForDigest(std::string& out, const Datum& value) {
  out += static_cast<char>(value.index());
  if (const auto* number = std::get_if<int64_t>(&value)) Put(out, *number);
  if (const auto* real = std::get_if<double>(&value)) Put(out, *real);
  if (const auto* unscaled = std::get_if<Int128>(&value)) Put(out, *unscaled);
  if (const auto* bytes = std::get_if<std::string>(&value)) {
    Put(out, bytes->size());
    out += *bytes;
  }
  if (const auto* parts = std::get_if<std::vector<Datum>>(&value)) {
    Put(out, parts->size());
    for (const Datum& part : *parts) AppendForDigest(out, part);
  }
}

/// Of a set of rows, whatever their order.
struct RowsDigest {
  int64_t rows = 0;
  uint64_t sum = 0;

  bool operator==(const RowsDigest&) const = default;
};

using Digests = std::map<PartitionBucket, RowsDigest>;

class TableChecker {
 public:
  TableChecker(const Tables& tables, TablePtr table)
      : tables_(tables), table_(std::move(table)), stream_(StreamOf(*table_)) {
    const std::vector<Field>& columns = table_->info.descriptor.schema.columns;
    std::vector<int> rounded;
    if (table_->lake) rounded = table_->lake->reader->RoundedColumns().ValueOr({});
    for (int i = 0; i < std::ssize(columns); ++i) {
      if (std::ranges::count(rounded, i) == 0) compared_.push_back(i);
    }
    if (!table_->HasPrimaryKey()) compared_.push_back(system_.offset);
    if (table_->lake) progress_ = table_->lake->tiering->state().progress;
    for (const auto& [id, bucket] : stream_->buckets) {
      // Of two partitions of one name, the later counts.
      shared_[{bucket.partition, id.bucket}] = {
          std::max(bucket.origin, bucket.log->local_start_offset()), bucket.Next(progress_.offsets),
          id};
    }
  }

  Result<std::string> CheckLog() {
    int64_t count = 0;
    for (const auto& [id, bucket] : stream_->buckets) {
      const auto changes =
          ReadChanges(stream_, id, bucket.log->local_start_offset(), bucket.log->durable_offset());
      const RowSource rows = [&]() -> Result<RowsPtr> {
        ARROW_ASSIGN_OR_RAISE(const LakeRows piece, changes());
        return piece.rows;
      };
      Status read = Add(rows, table_->HasPrimaryKey() ? nullptr : &hot_, count);
      if (read.ok()) read = tables_.deps().log.CheckCopies(*bucket.log);
      ARROW_RETURN_NOT_OK(WithContext(read, stream_->NameOf(id)));
    }
    return fmt::format("{} rows", count);
  }

  Result<std::string> CheckKeys() {
    int64_t count = 0;
    for (const auto& [stream_bucket, shared] : shared_) {
      const auto rows = ReadKeys(stream_, shared.id, 0);
      ARROW_RETURN_NOT_OK(WithContext(rows.ok() ? Add(*rows, &hot_, count) : rows.status(),
                                      stream_->NameOf(shared.id)));
    }
    return fmt::format("{} rows", count);
  }

  Result<std::string> CheckLake() {
    int64_t count = 0;
    ARROW_RETURN_NOT_OK(AddView("lake", table_->HasPrimaryKey() ? nullptr : &cold_, count));
    if (const int64_t left = RowsLeftInLake(*table_, progress_);
        !table_->HasPrimaryKey() && progress_.absent_rows >= 0 && count != left)
      return Error(Code::kCorrupt, "it has {} rows, where Tarn left {}", count, left);
    return fmt::format("{} rows", count);
  }

  Result<std::string> CheckDeadLetters() {
    ARROW_ASSIGN_OR_RAISE(const size_t files,
                          tables_.deps().lakes.DeadLettersOf(table_->info).Verify());
    return fmt::format("{} files", files);
  }

  Result<std::string> CheckSnapshots() {
    ARROW_ASSIGN_OR_RAISE(const size_t count, tables_.deps().snapshots.VerifyAll(table_->info.id));
    return fmt::format("{} snapshots", count);
  }

  /// After the others have passed.
  Result<std::string> Compare() {
    int64_t scanned = 0, count = 0;
    if (table_->HasPrimaryKey()) ARROW_RETURN_NOT_OK(AddView("", &cold_, scanned));
    for (const auto& [stream_bucket, shared] : shared_) {
      const RowsDigest hot = hot_[stream_bucket], cold = cold_[stream_bucket];
      // Retention may have dropped rows that the log still has, and the lake's count allows for
      // that.
      if (progress_.absent_rows > 0 && cold.rows < hot.rows) continue;
      // The lake may have kept rows that a repair gave up.
      if (!table_->HasPrimaryKey() && cold.rows > hot.rows &&
          stream_->buckets.at(shared.id).log->repaired_offset() > shared.start)
        continue;
      if (hot != cold) {
        return Error(Code::kCorrupt,
                     "of {}, the lake gives {} rows that differ from the {} of the {}",
                     stream_->NameOf(shared.id), cold.rows, hot.rows,
                     table_->HasPrimaryKey() ? "keys" : "log");
      }
      count += hot.rows;
    }
    return fmt::format("{} rows are the same in both", count);
  }

 private:
  /// The offsets of a bucket that both the log and the lake have.
  struct Shared {
    Offset start, end;
    BucketId id;
  };

  Status AddView(const std::string& view, Digests* digests, int64_t& count) const {
    ARROW_ASSIGN_OR_RAISE(
        const TableScan scan,
        StartScan(tables_, table_,
                  {.view = view,
                   .columns = NamesOf(LakeColumns(table_->info.descriptor.schema)),
                   .follows_lake = false}));
    return Add(scan.next, digests, count);
  }

  /// Reads all rows, which have the columns of LakeColumns. `digests` may be null.
  Status Add(const RowSource& source, Digests* digests, int64_t& count) const {
    const std::vector<int> bucket_columns = BucketColumnsOf(table_->info.descriptor);
    std::string bytes;
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, source());
      if (rows == nullptr) return Status::OK();
      count += rows->num_rows();
      if (digests == nullptr || !table_->lake) continue;
      ARROW_ASSIGN_OR_RAISE(const auto where, RowBuckets::Of(*rows, bucket_columns));
      ARROW_RETURN_NOT_OK(where.CheckAllHaveBuckets());
      const arrow::ArrayVector& columns = rows->columns();
      const auto* offsets = rows->column_data(system_.offset)->GetValues<int64_t>(1);
      for (int64_t row = 0; row < rows->num_rows(); ++row) {
        const auto shared = shared_.find(where[row]);
        if (shared == shared_.end()) continue;
        if (!table_->HasPrimaryKey() &&
            (offsets[row] < shared->second.start || offsets[row] >= shared->second.end))
          continue;
        bytes.clear();
        for (const int column : compared_) AppendForDigest(bytes, DatumAt(*columns[column], row));
        RowsDigest& digest = (*digests)[shared->first];
        ++digest.rows;
        digest.sum += std::hash<std::string>()(bytes);
      }
    }
  }

  const Tables& tables_;
  const TablePtr table_;
  const std::shared_ptr<const TieredStream> stream_;
  const SystemColumns system_{table_->info.descriptor};
  LakeProgress progress_;
  std::vector<int> compared_;
  std::map<PartitionBucket, Shared> shared_;
  Digests hot_, cold_;
};

}  // namespace

void CheckTable(const Tables& tables, const TablePtr& table, const CheckReport& report) {
  TableChecker checker(tables, table);
  bool is_sound = true;
  const auto check = [&](const char* part, Result<std::string> (TableChecker::*step)()) {
    const auto outcome =
        Catching(Code::kCorrupt, "it cannot be read", [&] { return (checker.*step)(); });
    is_sound = is_sound && outcome.ok();
    report(part, outcome);
  };
  check("log", &TableChecker::CheckLog);
  if (table->HasPrimaryKey()) check("keys", &TableChecker::CheckKeys);
  if (table->lake) check("lake", &TableChecker::CheckLake);
  if (table->lake && is_sound) check("comparison", &TableChecker::Compare);
  if (table->HasPrimaryKey()) check("key snapshots", &TableChecker::CheckSnapshots);
  if (table->lake) check("set aside", &TableChecker::CheckDeadLetters);
}

}  // namespace tarn
