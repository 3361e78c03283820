#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tarn/client/cell.h"
#include "tarn/client/open_table.h"
#include "tarn/client/value_column.h"
#include "tarn/stream/row_router.h"

namespace tarn::client {

/// What a fluss::Lookuper or a fluss::PrefixLookuper refers to. Thread-safe.
class KeyReader {
 public:
  static Result<std::shared_ptr<const KeyReader>> ForKeys(const std::shared_ptr<OpenTable>& table);
  static Result<std::shared_ptr<const KeyReader>> ForPrefixes(
      const std::shared_ptr<OpenTable>& table, const std::vector<std::string>& columns);

  /// Null if there is no such row. It blocks.
  Result<std::shared_ptr<const ValueColumn>> Find(const CellList& cells) const;

  KeyReader(std::shared_ptr<OpenTable> table, stream::RowRouter router, KeyEncoder key,
            std::vector<bool> is_key, bool by_prefix)
      : table_(std::move(table)),
        router_(std::move(router)),
        key_(std::move(key)),
        is_key_(std::move(is_key)),
        by_prefix_(by_prefix),
        row_type_(RowTypeOf(table_->stored_columns())) {}

 private:
  Result<std::vector<std::string>> Ask(const std::vector<Datum>& row, const std::string& key) const;

  const std::shared_ptr<OpenTable> table_;
  const stream::RowRouter router_;
  const KeyEncoder key_;
  const std::vector<bool> is_key_;
  const bool by_prefix_;
  const std::shared_ptr<const DataType> row_type_;
};

}  // namespace tarn::client
