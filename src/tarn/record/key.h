// The bytes of a key. Every Fluss client must agree on them, bit for bit.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tarn/model/datum.h"
#include "tarn/model/table.h"

namespace tarn {

/// `table.datalake.format` chooses it, so that the stream's buckets are the lake's.
enum class KeyEncoding { kCompacted, kPaimon, kIceberg };

/// Encodes some of a table's columns as a key. Thread-safe.
class KeyEncoder {
 public:
  // These fail with kInvalid if the table's lake format is unknown, or cannot encode the key.
  static Result<KeyEncoder> ForBucketKey(const TableDescriptor& table);
  /// What a bucket keeps its rows by.
  static Result<KeyEncoder> ForPrimaryKey(const TableDescriptor& table);
  /// The bucket key, as the bytes that such a primary key starts with.
  static Result<KeyEncoder> ForPrefix(const TableDescriptor& table);
  static Result<KeyEncoder> For(KeyEncoding encoding, const std::vector<Field>& columns,
                                const std::vector<std::string>& key);

  KeyEncoding encoding() const { return encoding_; }
  /// Where the key's parts are among the table's columns.
  const std::vector<int>& columns() const { return columns_; }

  /// Replaces `out` with the key of a row of the table. Fails with kInvalid if a part is null.
  Status Encode(std::span<const Datum> row, std::string& out) const;
  /// Sets the key's columns in a row of the table. Fails with kInvalid.
  Status Decode(std::string_view key, std::span<Datum> row) const;

 private:
  KeyEncoding encoding_ = KeyEncoding::kCompacted;
  std::vector<Field> fields_;
  std::vector<int> columns_;
};

/// Appends a value as Iceberg hashes it. `per_second` is 0 unless the value is a time.
void PutIcebergKey(const Datum& value, int64_t per_second, std::string& out);

}  // namespace tarn
