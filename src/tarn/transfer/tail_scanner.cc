#include "tarn/transfer/tail_scanner.h"

#include <arrow/type.h>

#include "tarn/client/handle.h"
#include "tarn/client/scanner.h"
#include "tarn/transfer/wider_table.h"

namespace tarn::transfer {

using fluss::detail::Access;

Status TailScanner::Open(fluss::Table table, std::vector<std::string> columns) {
  table_ = std::move(table);
  columns_ = std::move(columns);
  return OpenScanner();
}

Status TailScanner::OpenScanner() {
  return client::FromPublic(table_.NewScan().ProjectByName(columns_).CreateLogScanner(scanner_));
}

Status TailScanner::Subscribe(BucketId bucket, Offset start, Offset end) {
  return Access::Peek(scanner_)->Subscribe(bucket, start, end);
}

Status TailScanner::Unsubscribe(BucketId bucket) {
  return Access::Peek(scanner_)->Unsubscribe(bucket);
}

std::optional<Offset> TailScanner::Position(BucketId bucket) const {
  const Result<Offset> position = Access::Peek(scanner_)->Position(bucket);
  return position.ok() ? std::optional(*position) : std::nullopt;
}

std::vector<std::string> TailScanner::names() const {
  return columns_.empty() ? table_.GetArrowSchema()->field_names() : columns_;
}

Status TailScanner::Poll(int64_t timeout_ms, fluss::ArrowRecordBatches& out) {
  const std::shared_ptr<client::Scanner> scanner = Access::StateOf(scanner_);
  Status polled = client::FromPublic(scanner_.PollRecordBatch(timeout_ms, out));
  if (scanner->unread_offsets() > 0 && out.Empty()) {
    return Error(Code::kOffsetOutOfRange,
                 "a partition was dropped before its last {} offsets had been read, and the server "
                 "no longer has them",
                 scanner->unread_offsets());
  }
  if (!polled.ok() || !columns_.empty() || scanner->unread_offsets() > 0 ||
      scanner->newest_schema_id() <= scanner->table().info().schema_id)
    return polled;
  ARROW_ASSIGN_OR_RAISE(std::optional<fluss::Table> wider,
                        OpenIfWider(connection_, scanner->table()));
  if (!wider) return polled;
  // These rows were cut down to the old columns, so they are fetched again.
  auto ranges = scanner->Ranges();
  for (const auto& batch : std::exchange(out.batches, {})) {
    Offset& position =
        ranges.at(client::FromPublic(batch->GetPartitionId(), batch->GetBucketId())).first;
    position = std::min(position, Offset(batch->GetBaseOffset()));
  }
  table_ = *std::move(wider);
  ARROW_RETURN_NOT_OK(OpenScanner());
  for (const auto& [bucket, range] : ranges)
    ARROW_RETURN_NOT_OK(Subscribe(bucket, range.first, range.second));
  return Status::OK();
}

}  // namespace tarn::transfer
