#pragma once

#include <memory>
#include <vector>

#include "tarn/client/cell.h"
#include "tarn/client/writer.h"
#include "tarn/record/kv_batch.h"

namespace tarn::client {

/// What a fluss::UpsertWriter refers to. Thread-safe. `out` may be null.
class KeyWriter {
 public:
  /// With no `targets`, it writes every column that the server does not fill in.
  static Result<std::shared_ptr<KeyWriter>> Open(const std::shared_ptr<OpenTable>& table,
                                                 std::vector<int> targets);

  Status Write(const CellList& cells, bool deletes, PendingWrite* out);
  Status Write(const arrow::RecordBatch& given, const std::vector<bool>& deletes,
               PendingWrite* out);
  Status Flush() { return writer_->Flush(); }

 private:
  struct Encoded {
    BucketId bucket;
    std::string record;
  };

  KeyWriter(std::shared_ptr<OpenTable> table, RowRouter router, KeyEncoder key)
      : table_(std::move(table)),
        router_(std::move(router)),
        key_(std::move(key)),
        format_(KvRowFormatOf(table_->descriptor())) {}

  Result<Encoded> Encode(const std::vector<Field>& columns, const std::vector<Datum>& row,
                         bool deletes) const;
  Status Add(std::span<const Encoded> records, PendingWrite* out);

  const std::shared_ptr<OpenTable> table_;
  const RowRouter router_;
  const KeyEncoder key_;
  const RowFormat format_;
  std::vector<bool> is_target_, is_key_;
  std::unique_ptr<Writer> writer_;
};

/// For each of a table's columns, whether it is one of these.
std::vector<bool> FlagsOf(const OpenTable& table, const std::vector<std::string>& names);
Status CheckHasPrimaryKey(const OpenTable& table);

}  // namespace tarn::client
