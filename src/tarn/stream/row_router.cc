#include "tarn/stream/row_router.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <map>

namespace tarn::stream {
namespace {

/// Equal but for field names, nullability, and the zone of a timestamp, which is only a label.
bool HasSameValues(const arrow::DataType& a, const arrow::DataType& b) {
  if (a.id() != b.id() || a.num_fields() != b.num_fields()) return false;
  if (a.id() == arrow::Type::TIMESTAMP) {
    return static_cast<const arrow::TimestampType&>(a).unit() ==
           static_cast<const arrow::TimestampType&>(b).unit();
  }
  for (int i = 0; i < a.num_fields(); ++i) {
    if (!HasSameValues(*a.field(i)->type(), *b.field(i)->type())) return false;
  }
  return a.num_fields() > 0 || a.Equals(b);
}

std::shared_ptr<arrow::ArrayData> Relabel(const arrow::ArrayData& data,
                                          const std::shared_ptr<arrow::DataType>& type) {
  auto copy = data.Copy();
  copy->type = type;
  for (int i = 0; i < type->num_fields(); ++i)
    copy->child_data[i] = Relabel(*data.child_data[i], type->field(i)->type());
  return copy;
}

}  // namespace

Result<RowsPtr> Conformed(const Table& table, const arrow::RecordBatch& given,
                          const std::vector<bool>& wanted) {
  const arrow::Schema& schema = *table.schema();
  if (given.num_columns() != schema.num_fields()) {
    return Error(Code::kClient, "the batch has {} columns, but {} has {}", given.num_columns(),
                 table.info().path.ToString(), schema.num_fields());
  }
  arrow::ArrayDataVector columns;
  for (int i = 0; i < schema.num_fields(); ++i) {
    const arrow::Field& field = *schema.field(i);
    const arrow::ArrayData& column = *given.column_data(i);
    const int named = schema.GetFieldIndex(given.column_name(i));
    if ((named >= 0 && named != i) || !HasSameValues(*column.type, *field.type())) {
      return Error(Code::kClient, "column {} of the batch is '{}', but the table's is '{}'", i,
                   given.schema()->field(i)->ToString(), field.ToString());
    }
    if (wanted[i] && !field.nullable() && column.GetNullCount() > 0) {
      return Error(Code::kClient, "column '{}' is NOT NULL, but the batch has nulls in it",
                   field.name());
    }
    columns.push_back(Relabel(column, field.type()));
  }
  RowsPtr rows = arrow::RecordBatch::Make(table.schema(), given.num_rows(), std::move(columns));
  // The server does not decompress, so it could not refuse text that is not UTF-8.
  ARROW_RETURN_NOT_OK(Recode(rows->ValidateFull(), Code::kClient, "the batch is not valid"));
  return rows;
}

Result<RowRouter> RowRouter::For(std::shared_ptr<Table> table, bool writing) {
  RowRouter router(std::move(table), writing);
  if (const TableDescriptor& descriptor = router.table_->descriptor();
      !descriptor.bucket_keys.empty()) {
    ARROW_ASSIGN_OR_RAISE(router.hash_, KeyHash::For(descriptor));
  }
  return router;
}

Result<PartitionId> RowRouter::IdOfPartition(const std::string& name) const {
  if (!writing_) return table_->IdOfPartition(name, false);
  const WriterOptions& options = table_->options().writer;
  return RetryingWhile([this](const Status& status) { return table_->IsPassing(status); },
                       options.retry_timeout, options.retries,
                       [&] { return table_->IdOfPartition(name, true); });
}

Result<BucketId> RowRouter::Route(const std::vector<Datum>& row) const {
  BucketId id{kNoPartition, kAnyBucket};
  if (hash_) {
    ARROW_ASSIGN_OR_RAISE(id.bucket, hash_->BucketOf(row));
  }
  if (table_->IsPartitioned()) {
    ARROW_ASSIGN_OR_RAISE(const std::string name, namer_.OfRow(row));
    ARROW_ASSIGN_OR_RAISE(id.partition, IdOfPartition(name));
  }
  return id;
}

Result<std::vector<std::pair<BucketId, RowsPtr>>> RowRouter::Route(const RowsPtr& rows) const {
  std::vector<std::pair<BucketId, RowsPtr>> parts;
  if (rows->num_rows() == 0) return parts;
  const uint32_t buckets = hash_ ? table_->descriptor().bucket_count : 1;
  std::vector<uint32_t> groups(rows->num_rows());
  if (hash_) ARROW_RETURN_NOT_OK(hash_->BucketsOf(*rows).Value(&groups));

  // A group is a partition's number in this batch, and a bucket.
  std::map<std::string, uint32_t> numbers;
  std::vector<Datum> key(namer_.columns().size());
  const arrow::ArrayVector& arrays = rows->columns();
  for (int64_t row = 0; row < rows->num_rows() && table_->IsPartitioned(); ++row) {
    for (size_t i = 0; i < key.size(); ++i) key[i] = DatumAt(*arrays[namer_.columns()[i]], row);
    ARROW_ASSIGN_OR_RAISE(std::string name, namer_.OfKey(key));
    groups[row] += buckets * numbers.try_emplace(std::move(name), numbers.size()).first->second;
  }
  std::vector<PartitionId> ids(std::max<size_t>(numbers.size(), 1), kNoPartition);
  for (const auto& [name, number] : numbers) {
    ARROW_ASSIGN_OR_RAISE(ids[number], IdOfPartition(name));
  }
  ARROW_RETURN_NOT_OK(
      SplitRows(rows, groups, ids.size() * buckets, [&](uint32_t group, RowsPtr part) {
        parts.emplace_back(
            BucketId{ids[group / buckets],
                     hash_ ? BucketNumber(static_cast<int32_t>(group % buckets)) : kAnyBucket},
            std::move(part));
        return Status::OK();
      }));
  return parts;
}

}  // namespace tarn::stream
