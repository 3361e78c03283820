#include "tarn/tables/appends.h"

#include <algorithm>

#include "tarn/log/block_checksums.h"
#include "tarn/record/log_format.h"

namespace tarn {
namespace {

Status CheckAgainstTable(const Table& table, BatchView batch) {
  if (table.HasPrimaryKey()) {
    return Error(Code::kInvalidTable, "{} has a primary key, and takes no appends",
                 table.info.path.ToString());
  }
  const auto width = table.WidthOf(batch.schema_id());
  // Clients would retry kSchemaNotExist without end.
  if (!width.ok()) {
    return Recode(width.status(), Code::kInvalidTable,
                  fmt::format("the batch has schema id {}", batch.schema_id()));
  }
  std::string change_types;
  if (table.log_row_format) {
    const std::span columns(table.info.descriptor.schema.columns.data(), *width);
    ARROW_ASSIGN_OR_RAISE(change_types, CheckRowBatch(*table.log_row_format, columns, batch));
  } else {
    change_types = batch.change_types();
  }
  if (std::ranges::any_of(change_types, [](uint8_t change) { return change > 1; })) {
    return Error(Code::kInvalid, "{} is a log table, and takes appends only",
                 table.info.path.ToString());
  }
  return table.log_row_format ? Status::OK() : table.layout.Check(batch, *width);
}

/// Adds all of a bucket's batches to `out`, or some of them if it fails.
Status Prepare(const Table& table, const BucketRecords& sent, std::vector<LogStore::Batch>& out) {
  ARROW_ASSIGN_OR_RAISE(const auto log, table.LogOf(sent.bucket));
  ARROW_ASSIGN_OR_RAISE(const auto views, SplitBatches(sent.records));
  if (views.empty()) return Error(Code::kInvalid, "the request has no batch for the bucket");
  for (const BatchView view : views) {
    // A batch keeps all of its request in memory, also what has been refused of it.
    SharedBytes bytes = BatchCache::AreRequestsPastShares() ? SharedBytes::CopyOf(view.bytes())
                                                            : sent.records.Share(view.bytes());
    PageCrcs crcs;
    if (view.magic() == 0 && bytes.size() >= kBlockChecksummedBytes)
      crcs = PageCrcs(bytes.view().substr(BatchView::kHeaderSize));
    ARROW_ASSIGN_OR_RAISE(bytes, AcceptBatch(std::move(bytes), crcs));
    ARROW_RETURN_NOT_OK(CheckAgainstTable(table, BatchView(bytes)));
    out.push_back({log, std::move(bytes), std::move(crcs)});
  }
  return Status::OK();
}

}  // namespace

void AppendRecords(LogStore& log, const Table& table, const std::vector<BucketRecords>& buckets,
                   bool wait_for_sync, LogStore::AppendDone done) {
  std::vector<LogStore::Batch> batches;
  std::vector<Result<size_t>> batch_counts;
  batches.reserve(buckets.size());
  batch_counts.reserve(buckets.size());
  for (const BucketRecords& sent : buckets) {
    const size_t before = batches.size();
    const Status status = Prepare(table, sent, batches);
    if (!status.ok()) batches.resize(before);
    batch_counts.push_back(status.ok() ? Result<size_t>(batches.size() - before) : status);
  }
  log.Append(std::move(batches), wait_for_sync,
             [batch_counts = std::move(batch_counts),
              done = std::move(done)](std::vector<Result<Offset>> appended) {
               std::vector<Result<Offset>> results;
               results.reserve(batch_counts.size());
               auto next = appended.begin();
               for (const Result<size_t>& count : batch_counts) {
                 if (!count.ok()) {
                   results.emplace_back(count.status());
                   continue;
                 }
                 const std::span own(next, *count);
                 const auto failed = std::ranges::find_if_not(own, &Result<Offset>::ok);
                 results.push_back(failed == own.end() ? own.front() : *failed);
                 next += std::ssize(own);
               }
               done(std::move(results));
             });
}

Result<int64_t> WriterIds::Next() {
  const MutexLock lock(mutex_);
  if (next_ == end_) {
    ARROW_ASSIGN_OR_RAISE(next_, store_.AllocateIds("writer", reserve_));
    end_ = next_ + reserve_;
  }
  return next_++;
}

}  // namespace tarn
