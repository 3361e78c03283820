#pragma once

#include <memory>
#include <vector>

#include "tarn/record/kv_batch.h"
#include "tarn/stream/writer.h"

namespace tarn::stream {

/// Upserts and deletes the rows of a primary-key table. Thread-safe. `out` may be null.
class KeyWriter {
 public:
  /// With no `targets`, it writes every column that the server does not fill in.
  static Result<std::shared_ptr<KeyWriter>> Open(const std::shared_ptr<Table>& table,
                                                 std::vector<int> targets);

  const Table& table() const { return *table_; }
  /// For each column, whether a write takes its value.
  const std::vector<bool>& ColumnsOfWrite(bool deletes) const {
    return deletes ? is_key_ : is_target_;
  }

  /// The row must suit the table's stored columns. A batch is checked against its columns.
  Status Write(const std::vector<Datum>& row, bool deletes, PendingWrite* out);
  Status Write(const arrow::RecordBatch& given, const std::vector<bool>& deletes,
               PendingWrite* out);
  Status Flush() { return writer_->Flush(); }

 private:
  struct Encoded {
    BucketId bucket;
    std::string record;
  };

  KeyWriter(std::shared_ptr<Table> table, RowRouter router, KeyEncoder key)
      : table_(std::move(table)),
        router_(std::move(router)),
        key_(std::move(key)),
        format_(KvRowFormatOf(table_->descriptor())) {}

  Result<Encoded> Encode(const std::vector<Field>& columns, const std::vector<Datum>& row,
                         bool deletes) const;
  Status Add(std::span<const Encoded> records, PendingWrite* out);

  const std::shared_ptr<Table> table_;
  const RowRouter router_;
  const KeyEncoder key_;
  const RowFormat format_;
  std::vector<bool> is_target_, is_key_;
  std::unique_ptr<Writer> writer_;
};

/// For each of a table's columns, whether it is one of these.
std::vector<bool> FlagsOf(const Table& table, const std::vector<std::string>& names);
Status CheckHasPrimaryKey(const Table& table);

}  // namespace tarn::stream
