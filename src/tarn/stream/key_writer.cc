#include "tarn/stream/key_writer.h"

#include <arrow/record_batch.h>
#include <algorithm>

namespace tarn::stream {
namespace {

class UpsertFormat final : public Writer::Format {
 public:
  UpsertFormat(SchemaId schema_id, std::vector<int32_t> targets)
      : schema_id_(schema_id), targets_(std::move(targets)) {}

  Result<std::string> Encode(Writer::Content content) const override {
    return MakeKvBatch(schema_id_, content.count, content.records);
  }
  void Number(std::string& batch, int64_t writer, int32_t sequence) const override {
    SetKvBatchWriter(batch, writer, sequence);
  }
  std::vector<int32_t> targets() const override { return targets_; }

 private:
  const SchemaId schema_id_;
  const std::vector<int32_t> targets_;
};

}  // namespace

std::vector<bool> FlagsOf(const Table& table, const std::vector<std::string>& names) {
  std::vector<bool> flags;
  for (const Field& column : table.columns())
    flags.push_back(std::ranges::count(names, column.name) > 0);
  return flags;
}

Status CheckHasPrimaryKey(const Table& table) {
  return table.HasPrimaryKey()
             ? Status::OK()
             : Error(Code::kClient, "{} has no primary key", table.info().path.ToString());
}

Result<std::shared_ptr<KeyWriter>> KeyWriter::Open(const std::shared_ptr<Table>& table,
                                                   std::vector<int> targets) {
  ARROW_RETURN_NOT_OK(CheckHasPrimaryKey(*table));
  const Schema& schema = table->descriptor().schema;
  if (targets.empty() && !schema.auto_increment.empty()) {
    const std::vector<bool> is_filled_in = FlagsOf(*table, schema.auto_increment);
    for (int i = 0; i < std::ssize(is_filled_in); ++i) {
      if (!is_filled_in[i]) targets.push_back(i);
    }
  }
  ARROW_ASSIGN_OR_RAISE(RowRouter router, RowRouter::For(table, true));
  ARROW_ASSIGN_OR_RAISE(KeyEncoder key, KeyEncoder::ForPrimaryKey(table->descriptor()));
  std::shared_ptr<KeyWriter> opened(new KeyWriter(table, std::move(router), std::move(key)));
  ARROW_ASSIGN_OR_RAISE(opened->is_target_, TargetFlags(schema, targets));
  opened->is_key_ = FlagsOf(*table, schema.primary_key);
  opened->writer_ = std::make_unique<Writer>(
      table, std::make_unique<UpsertFormat>(table->info().schema_id, std::move(targets)));
  return opened;
}

Result<KeyWriter::Encoded> KeyWriter::Encode(const std::vector<Field>& columns,
                                             const std::vector<Datum>& row, bool deletes) const {
  std::string key, value;
  ARROW_RETURN_NOT_OK(key_.Encode(row, key));
  if (!deletes) ARROW_RETURN_NOT_OK(PutRow(format_, columns, row, value));
  Encoded encoded;
  ARROW_ASSIGN_OR_RAISE(encoded.bucket, router_.Route(row));
  PutKvRecord({key, value}, encoded.record);
  return encoded;
}

Status KeyWriter::Add(std::span<const Encoded> records, PendingWrite* out) {
  ARROW_ASSIGN_OR_RAISE(Writer::Appender turn, writer_->LockForAppend());
  std::map<BucketId, const Writer::Content*> last;
  for (const auto& [bucket, record] : records) {
    PendingWrite write;
    Writer::Content& content =
        turn.Add(bucket, std::ssize(record), out == nullptr ? nullptr : &write);
    content.records += record;
    ++content.count;
    if (out != nullptr && std::exchange(last[bucket], &content) != &content)
      out->outcomes.push_back(write.outcomes[0]);
  }
  return Status::OK();
}

Status KeyWriter::Write(const std::vector<Datum>& row, bool deletes, PendingWrite* out) {
  ARROW_ASSIGN_OR_RAISE(const Encoded encoded, Encode(table_->stored_columns(), row, deletes));
  return Add({&encoded, 1}, out);
}

Status KeyWriter::Write(const arrow::RecordBatch& given, const std::vector<bool>& deletes,
                        PendingWrite* out) {
  if (!deletes.empty() && std::ssize(deletes) != given.num_rows()) {
    return Error(Code::kClient, "there are {} flags for {} rows", deletes.size(), given.num_rows());
  }
  ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, Conformed(*table_, given, is_key_));
  const arrow::ArrayVector& arrays = rows->columns();
  std::vector<Encoded> records;
  std::vector<Datum> row(arrays.size());
  for (int64_t i = 0; i < rows->num_rows(); ++i) {
    const bool is_delete = !deletes.empty() && deletes[i];
    for (size_t column = 0; column < row.size(); ++column) {
      if (!ColumnsOfWrite(is_delete)[column]) continue;
      row[column] = DatumAt(*arrays[column], i);
      if (const Field& field = table_->columns()[column];
          row[column].IsNull() && !field.type.nullable) {
        return Error(Code::kClient, "column '{}' is NOT NULL, but the batch has nulls in it",
                     field.name);
      }
    }
    ARROW_ASSIGN_OR_RAISE(records.emplace_back(), Encode(table_->columns(), row, is_delete));
  }
  return Add(records, out);
}

}  // namespace tarn::stream
