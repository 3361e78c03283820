#include "tarn/tables/appends.h"

#include <algorithm>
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
  ARROW_RETURN_NOT_OK(Recode(width.status(), Code::kInvalidTable,
                             fmt::format("the batch has schema id {}", batch.schema_id())));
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

/// Adds all of a bucket's batches to `out`, or none.
Status Prepare(const Table& table, BucketRecords& sent, std::vector<LogStore::Batch>& out) {
  ARROW_ASSIGN_OR_RAISE(const auto log, table.LogOf(sent.bucket));
  ARROW_ASSIGN_OR_RAISE(const auto views, SplitBatches(sent.records));
  if (views.empty()) return Error(Code::kInvalid, "the request has no batch for the bucket");
  std::vector<std::string> batches;
  for (const BatchView view : views) {
    ARROW_ASSIGN_OR_RAISE(batches.emplace_back(),
                          AcceptBatch(views.size() == 1 ? std::exchange(sent.records, {})
                                                        : std::string(view.bytes())));
    ARROW_RETURN_NOT_OK(CheckAgainstTable(table, BatchView(batches.back())));
  }
  for (std::string& batch : batches) out.push_back({log, std::move(batch)});
  return Status::OK();
}

}  // namespace

void AppendRecords(LogStore& log, const Table& table, std::vector<BucketRecords> buckets,
                   bool wait_for_sync, LogStore::AppendDone done) {
  std::vector<LogStore::Batch> batches;
  std::vector<Result<size_t>> batch_counts;
  for (BucketRecords& sent : buckets) {
    const size_t before = batches.size();
    const Status status = Prepare(table, sent, batches);
    batch_counts.push_back(status.ok() ? Result<size_t>(batches.size() - before) : status);
  }
  log.Append(std::move(batches), wait_for_sync,
             [batch_counts = std::move(batch_counts),
              done = std::move(done)](std::vector<Result<Offset>> appended) {
               std::vector<Result<Offset>> results;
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
