#include "tarn/transfer/key_finder.h"

#include <arrow/record_batch.h>
#include <map>

namespace tarn::transfer {

KeyFinder::KeyFinder(const std::shared_ptr<stream::Table>& table, stream::RowRouter router,
                     KeyEncoder encoder)
    : table_(table),
      router_(std::move(router)),
      encoder_(std::move(encoder)),
      namer_(table->descriptor()),
      key_(FindFields(table->columns(), table->descriptor().schema.primary_key, Code::kInvalid)
               .ValueOr({})) {}

Result<KeyFinder> KeyFinder::For(const std::shared_ptr<stream::Table>& table) {
  ARROW_ASSIGN_OR_RAISE(auto router, stream::RowRouter::For(table, false));
  ARROW_ASSIGN_OR_RAISE(auto encoder, KeyEncoder::ForPrimaryKey(table->descriptor()));
  return KeyFinder(table, std::move(router), std::move(encoder));
}

Result<std::string> KeyFinder::IdOf(const Row& row) const {
  std::string key;
  ARROW_RETURN_NOT_OK(encoder_.Encode(row, key));
  ARROW_ASSIGN_OR_RAISE(const std::string partition, namer_.OfRow(row));
  return partition + '/' + key;
}

Row KeyFinder::KeyAt(const arrow::RecordBatch& batch, int64_t row) const {
  Row key(batch.num_columns());
  for (const int column : key_) key[column] = DatumAt(*batch.column(column), row);
  return key;
}

Result<std::optional<Row>> KeyFinder::Find(const Row& key) const {
  std::optional<std::string> value;
  ARROW_RETURN_NOT_OK(Visit({key}, [&](const std::string& found) { value = found; }));
  if (!value) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, table_->RowsOfValues({*value}, table_->columns()));
  Row row;
  for (const auto& column : rows->columns()) row.push_back(DatumAt(*column, 0));
  return row;
}

Result<int64_t> KeyFinder::CountStored(const std::vector<Row>& keys) const {
  int64_t count = 0;
  ARROW_RETURN_NOT_OK(Visit(keys, [&](const std::string&) { ++count; }));
  return count;
}

Status KeyFinder::Visit(const std::vector<Row>& keys,
                        const std::function<void(const std::string&)>& take) const {
  constexpr size_t kKeysAtOnce = 256;
  std::map<BucketId, std::vector<std::string>> by_bucket;
  for (const Row& key : keys) {
    const auto bucket = table_->Retrying([&] { return router_.Route(key); });
    if (CodeOf(bucket.status()) == Code::kPartitionNotExist) continue;
    ARROW_RETURN_NOT_OK(bucket);
    ARROW_RETURN_NOT_OK(encoder_.Encode(key, by_bucket[*bucket].emplace_back()));
  }
  for (const auto& entry : by_bucket) {
    for (std::span<const std::string> rest = entry.second; !rest.empty();) {
      const auto some = rest.first(std::min(rest.size(), kKeysAtOnce));
      rest = rest.subspan(some.size());
      ARROW_ASSIGN_OR_RAISE(const stream::Values values,
                            table_->Retrying([&] { return table_->Lookup(entry.first, some); }));
      for (const std::optional<std::string>& value : values) {
        if (value) take(*value);
      }
    }
  }
  return Status::OK();
}

}  // namespace tarn::transfer
