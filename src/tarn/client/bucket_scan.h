#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "tarn/client/open_table.h"
#include "tarn/stream/log_decoder.h"

namespace tarn::client {

/// What a fluss::BatchScanner refers to. For one thread at a time.
class BucketScan {
 public:
  static Result<std::shared_ptr<BucketScan>> Open(const std::shared_ptr<OpenTable>& table,
                                                  BucketId bucket, const std::vector<int>& columns,
                                                  std::optional<int32_t> limit);
  ~BucketScan();

  /// Nothing at the end. It blocks. After a failure, every call fails.
  Result<std::optional<stream::ScannedRows>> Next();

 private:
  BucketScan(const std::shared_ptr<OpenTable>& table, BucketId bucket,
             const std::vector<int>& columns, std::optional<int32_t> limit)
      : table_(table), bucket_(bucket), limit_(limit), decoder_(table, columns, false) {}

  Status ScanToLimit();
  Status ScanOn();
  Status TakeValues(std::string_view records);
  Status TakeLastRows(std::string_view records);

  const std::shared_ptr<OpenTable> table_;
  const BucketId bucket_;
  const std::optional<int32_t> limit_;
  stream::LogDecoder decoder_;

  std::deque<stream::ScannedRows> ready_;
  Status error_;
  bool ended_ = false;
  // Of a scan that takes several calls.
  Address leader_;
  std::string scanner_id_;
  int32_t calls_ = 0;
};

}  // namespace tarn::client
