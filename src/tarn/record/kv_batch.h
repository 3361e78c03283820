// What clients write to a primary-key table, and what they read back from it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/model/table.h"
#include "tarn/record/batch.h"
#include "tarn/record/row_format.h"

namespace tarn {

RowFormat KvRowFormatOf(const TableDescriptor& table);

/// For each column, whether an upsert of these columns, or of all if there are none, writes it.
/// Fails with kInvalidTargetColumns unless they have the primary key and every NOT NULL column, and
/// leave out an auto-increment column.
Result<std::vector<bool>> TargetFlags(const Schema& schema, std::span<const int32_t> targets);

/// Upserts and deletes. It points into the bytes that it was read from.
struct KvBatch {
  struct Record {
    std::string_view key;
    std::optional<std::string_view> row;  ///< Nothing deletes the key.
  };

  /// Checks the CRC (kBadChecksum) and the lengths (kInvalid), but not the rows.
  static Result<KvBatch> Parse(std::string_view bytes);

  SchemaId schema_id;
  int64_t writer = kNoWriter;
  int32_t sequence = -1;
  std::vector<Record> records;
};

void PutKvRecord(const KvBatch::Record& record, std::string& out);
/// A batch with no writer, from `count` records that PutKvRecord made.
std::string MakeKvBatch(SchemaId schema_id, int32_t count, std::string_view records);
void SetKvBatchWriter(std::string& batch, int64_t writer, int32_t sequence);

/// A key's value is the id of a schema, and a row in it.
struct KvValue {
  static Result<KvValue> Parse(std::string_view bytes);
  std::string ToString() const;

  SchemaId schema_id;
  std::string_view row;
};

/// What a scan returns.
std::string MakeValueBatch(const std::vector<std::string>& values);
Result<std::vector<std::string_view>> SplitValueBatch(std::string_view bytes);

}  // namespace tarn
