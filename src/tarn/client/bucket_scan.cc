#include "tarn/client/bucket_scan.h"

#include <arrow/record_batch.h>

#include "tarn/record/kv_batch.h"

namespace tarn::client {

using stream::ScannedRows;

Result<std::shared_ptr<BucketScan>> BucketScan::Open(const std::shared_ptr<OpenTable>& table,
                                                     BucketId bucket,
                                                     const std::vector<int>& columns,
                                                     std::optional<int32_t> limit) {
  ARROW_RETURN_NOT_OK(table->CheckBucket(bucket));
  if (limit && *limit <= 0)
    return Error(Code::kClient, "the limit must be more than 0, not {}", *limit);
  if (!table->HasPrimaryKey() && (!limit || LogRowFormatOf(table->descriptor()))) {
    return Error(
        Code::kClient,
        "a batch scan of a log table needs a limit and the ARROW format; use a log scanner");
  }
  return std::shared_ptr<BucketScan>(new BucketScan(table, bucket, columns, limit));
}

BucketScan::~BucketScan() {
  if (ended_ || scanner_id_.empty()) return;
  pb::ScanKvRequest request;
  request.set_scanner_id(scanner_id_);
  request.set_close_scanner(true);
  table_->session().Send(leader_, api::kScanKv, request, table_->session().request_timeout(),
                         [](const auto&) {});
}

Result<std::optional<ScannedRows>> BucketScan::Next() {
  while (error_.ok() && ready_.empty() && !ended_) error_ = limit_ ? ScanToLimit() : ScanOn();
  ARROW_RETURN_NOT_OK(error_);
  if (ready_.empty()) return std::nullopt;
  ScannedRows next = std::move(ready_.front());
  ready_.pop_front();
  return next;
}

Status BucketScan::ScanToLimit() {
  pb::LimitScanRequest request;
  request.set_table_id(table_->info().id);
  SetBucket(request, bucket_);
  request.set_limit(*limit_);
  const auto ask = [&]() -> Result<pb::LimitScanResponse> {
    ARROW_ASSIGN_OR_RAISE(const Address leader, table_->LeaderOf(bucket_));
    auto response = table_->session().Call(api::kLimitScan, request, leader);
    const Status status = response.ok() ? ErrorOf(*response) : response.status();
    ARROW_RETURN_NOT_OK(status);
    return response;
  };
  ARROW_ASSIGN_OR_RAISE(const auto response, table_->Retrying(ask));
  ended_ = true;
  return table_->HasPrimaryKey() ? TakeValues(response.records())
                                 : TakeLastRows(response.records());
}

Status BucketScan::ScanOn() {
  pb::ScanKvRequest request;
  request.set_call_seq_id(calls_);
  request.set_batch_size_bytes(table_->session().config().scanner_log_fetch_max_bytes_for_bucket);
  if (calls_++ == 0) {
    ARROW_ASSIGN_OR_RAISE(leader_, table_->LeaderOf(bucket_));
    request.mutable_bucket_scan_req()->set_table_id(table_->info().id);
    SetBucket(*request.mutable_bucket_scan_req(), bucket_);
  } else {
    request.set_scanner_id(scanner_id_);
  }
  ARROW_ASSIGN_OR_RAISE(const auto response,
                        table_->session().Call(api::kScanKv, request, leader_));
  ARROW_RETURN_NOT_OK(ErrorOf(response));
  if (response.has_scanner_id()) scanner_id_ = response.scanner_id();
  ended_ = !response.has_more_results();
  return TakeValues(response.records());
}

Status BucketScan::TakeValues(std::string_view records) {
  ARROW_ASSIGN_OR_RAISE(const auto values, SplitValueBatch(records));
  if (values.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, table_->RowsOfValues(values, table_->columns()));
  return decoder_.Select(rows).Value(&ready_.emplace_back(bucket_).rows);
}

/// As one batch, unless empty batches have left holes between their offsets.
Status BucketScan::TakeLastRows(std::string_view records) {
  ARROW_ASSIGN_OR_RAISE(const auto batches, stream::WholeBatches(records));
  std::vector<std::pair<ScannedRows, arrow::RecordBatchVector>> runs;  // The last first.
  int64_t left = *limit_;
  for (auto batch = batches.rbegin(); batch != batches.rend() && left > 0; ++batch) {
    if (batch->count() == 0) continue;
    ARROW_ASSIGN_OR_RAISE(const ScannedRows whole, decoder_.Decode(bucket_, *batch));
    const int64_t count = std::min<int64_t>(left, batch->count());
    if (runs.empty() || runs.back().first.base_offset != batch->next_offset()) runs.emplace_back();
    runs.back().first = whole.Slice(batch->count() - count, count);
    runs.back().second.push_back(runs.back().first.rows);
    left -= count;
  }
  for (auto& [run, parts] : runs) {
    ARROW_ASSIGN_OR_RAISE(run.rows, ConcatenateRows({parts.rbegin(), parts.rend()}));
    run.change_types.clear();
    ready_.push_front(std::move(run));
  }
  return Status::OK();
}

}  // namespace tarn::client
