#include "tarn/client/chunk_sender.h"

#include "tarn/client/convert.h"

namespace tarn::client {

Status ChunkSender::Open(fluss::Table& table, int64_t skip) {
  sent_ = durable_ = {skip, skip};
  ARROW_ASSIGN_OR_RAISE(builder_, BatchBuilder::Make(table.GetArrowSchema()));
  return FromPublic(table.HasPrimaryKey() ? table.NewUpsert().CreateWriter(upserts_)
                                          : table.NewAppend().CreateWriter(appends_));
}

Status ChunkSender::Add(const std::vector<Datum>& row, bool deletes) {
  deletes_.push_back(deletes);
  has_deleted_ = has_deleted_ || deletes;
  return builder_->Append(row);
}

Status ChunkSender::Send(Mark mark) {
  constexpr size_t kMaxChunksInFlight = 32;
  if (mark.rows <= sent_.rows) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto batch, builder_->Finish());
  const std::vector<bool> deletes = std::exchange(deletes_, {});
  fluss::WriteResult result;
  ARROW_RETURN_NOT_OK(FromPublic(upserts_.Available()
                                     ? upserts_.WriteArrowBatch(batch, deletes, result)
                                     : appends_.AppendArrowBatch(batch, result)));
  in_flight_.emplace_back(std::move(result), sent_ = mark);
  return WaitUntilInFlight(kMaxChunksInFlight);
}

Status ChunkSender::Flush() {
  if (in_flight_.empty()) return Status::OK();
  // This saves waiting for the last batches to fill. Each chunk then tells its own outcome.
  upserts_.Available() ? upserts_.Flush() : appends_.Flush();
  return WaitUntilInFlight(0);
}

Status ChunkSender::WaitUntilInFlight(size_t chunks) {
  for (; in_flight_.size() > chunks; in_flight_.pop_front()) {
    ARROW_RETURN_NOT_OK(FromPublic(in_flight_.front().first.Wait()));
    durable_ = in_flight_.front().second;
  }
  return Status::OK();
}

}  // namespace tarn::client
