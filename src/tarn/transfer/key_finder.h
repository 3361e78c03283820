#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tarn/stream/row_router.h"

namespace tarn::transfer {

using Row = std::vector<Datum>;

/// Looks up the keys of a primary-key table, many in a request. A row that is given to it has all
/// of the table's columns, and only those of the key count. Calls block.
class KeyFinder {
 public:
  static Result<KeyFinder> For(const std::shared_ptr<stream::Table>& table);

  /// Equal for two rows if, and only if, they have one key.
  Result<std::string> IdOf(const Row& row) const;
  /// A row of the batch, with only its key filled in.
  Row KeyAt(const arrow::RecordBatch& batch, int64_t row) const;

  Result<std::optional<Row>> Find(const Row& key) const;
  Result<int64_t> CountStored(const std::vector<Row>& keys) const;

 private:
  KeyFinder(const std::shared_ptr<stream::Table>& table, stream::RowRouter router,
            KeyEncoder encoder);

  /// Gives `take` the stored value of each key that has one.
  Status Visit(const std::vector<Row>& keys,
               const std::function<void(const std::string&)>& take) const;

  std::shared_ptr<stream::Table> table_;
  stream::RowRouter router_;
  KeyEncoder encoder_;
  PartitionNamer namer_;
  std::vector<int> key_;
};

}  // namespace tarn::transfer
