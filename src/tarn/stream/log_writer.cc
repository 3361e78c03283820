#include "tarn/stream/log_writer.h"

#include <arrow/record_batch.h>
#include <algorithm>

namespace tarn::stream {
namespace {

/// What an array takes beside its values.
constexpr int64_t kOverheadPerColumn = 256;

int64_t SizeOfValues(const std::vector<Datum>& values) {
  int64_t bytes = 8 * std::ssize(values);
  for (const Datum& value : values) {
    if (const auto* text = std::get_if<std::string>(&value)) bytes += std::ssize(*text);
    if (const auto* parts = std::get_if<std::vector<Datum>>(&value)) bytes += SizeOfValues(*parts);
  }
  return bytes;
}

Status FinishSingleRows(Writer::Content& content) {
  if (content.builder == nullptr) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(content.parts.emplace_back(),
                        std::exchange(content.builder, nullptr)->Finish());
  return Status::OK();
}

class AppendFormat final : public Writer::Format {
 public:
  explicit AppendFormat(BatchEncoder encoder) : encoder_(std::move(encoder)) {}

  Result<std::string> Encode(Writer::Content content) const override {
    ARROW_RETURN_NOT_OK(FinishSingleRows(content));
    ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, ConcatenateRows(content.parts));
    return encoder_.Encode(*rows);
  }

  void Number(std::string& batch, int64_t writer, int32_t sequence) const override {
    SetBatchWriter(batch, writer, sequence);
    FinishBatch(batch);
  }

 private:
  const BatchEncoder encoder_;
};

}  // namespace

Result<std::shared_ptr<LogWriter>> LogWriter::Open(const std::shared_ptr<Table>& table) {
  if (table->HasPrimaryKey())
    return Error(Code::kClient, "{} has a primary key, so it takes upserts, not appends",
                 table->info().path.ToString());
  ARROW_ASSIGN_OR_RAISE(RowRouter router, RowRouter::For(table, true));
  ARROW_ASSIGN_OR_RAISE(const BatchEncoder encoder, BatchEncoder::For(table->info()));
  std::shared_ptr<LogWriter> opened(new LogWriter(table, std::move(router), encoder));
  opened->writer_ = std::make_unique<Writer>(table, std::make_unique<AppendFormat>(encoder));
  return opened;
}

Status LogWriter::Append(const std::vector<Datum>& row, PendingWrite* out) {
  const WriterOptions& options = table_->options().writer;
  ARROW_RETURN_NOT_OK(encoder_.Check(row));
  ARROW_ASSIGN_OR_RAISE(const BucketId routed, router_.Route(row));
  ARROW_ASSIGN_OR_RAISE(Writer::Appender turn, writer_->LockForAppend());
  const BucketId bucket = turn.ChooseBucket(routed, options.round_robin);
  const bool is_first = turn.Capacity(bucket) == options.batch_bytes;
  Writer::Content& content = turn.Add(
      bucket, SizeOfValues(row) + (is_first ? kOverheadPerColumn * std::ssize(row) : 0), out);
  if (content.builder == nullptr)
    ARROW_RETURN_NOT_OK(BatchBuilder::Make(table_->schema()).Value(&content.builder));
  return content.builder->Append(row);
}

Status LogWriter::Append(const arrow::RecordBatch& given, PendingWrite* out) {
  ARROW_ASSIGN_OR_RAISE(const RowsPtr all, Conformed(*table_, given, all_columns_));
  ARROW_RETURN_NOT_OK(encoder_.Check(*all));
  ARROW_ASSIGN_OR_RAISE(const auto parts, router_.Route(all));
  ARROW_ASSIGN_OR_RAISE(Writer::Appender turn, writer_->LockForAppend());
  for (const auto& [routed, rows] : parts) {
    const BucketId bucket = turn.ChooseBucket(routed, true);
    const int64_t row_bytes = BytesOf(*rows) / rows->num_rows() + 1;
    for (int64_t start = 0; start < rows->num_rows();) {
      const int64_t count =
          std::clamp<int64_t>(turn.Capacity(bucket) / row_bytes + 1, 1, rows->num_rows() - start);
      Writer::Content& content =
          turn.Add(bucket, count * row_bytes + kOverheadPerColumn * rows->num_columns(), out);
      ARROW_RETURN_NOT_OK(FinishSingleRows(content));
      content.parts.push_back(rows->Slice(start, count));
      start += count;
    }
  }
  return Status::OK();
}

}  // namespace tarn::stream
