#include "tarn/transfer/chunk_sender.h"

#include <arrow/record_batch.h>
#include <algorithm>
#include <unordered_map>

#include "tarn/model/table_options.h"

namespace tarn::transfer {
namespace {

/// Whether a write was refused for what its rows hold, and nothing of it was applied.
bool IsAboutRows(const Status& refusal) {
  // Fluss's protocol has no code for kInvalid, so from the network that comes as kUnknown.
  constexpr Code kCodes[] = {Code::kInvalid,        Code::kUnknown,      Code::kCorrupt,
                             Code::kTooLarge,       Code::kInvalidTable, Code::kInvalidPartition,
                             Code::kDeletesDisabled};
  return std::ranges::count(kCodes, CodeOf(refusal)) > 0;
}

}  // namespace

Status ChunkSender::Open(std::shared_ptr<stream::Table> table) {
  table_ = std::move(table);
  partial_upserts_.clear();
  ARROW_ASSIGN_OR_RAISE(builder_, BatchBuilder::Make(table_->schema()));
  if (!table_->HasPrimaryKey()) return stream::LogWriter::Open(table_).Value(&appends_);
  counts_deletes_ = table_option::kDeleteBehavior.Text(table_->descriptor().properties) == "allow";
  ARROW_ASSIGN_OR_RAISE(KeyFinder finder, KeyFinder::For(table_));
  finder_ = std::make_unique<KeyFinder>(std::move(finder));
  return stream::KeyWriter::Open(table_, {}).Value(&upserts_);
}

Status ChunkSender::Add(const Row& row, Write write) {
  if (finder_) writes_.push_back(std::move(write));
  return builder_->Append(row);
}

Status ChunkSender::Send(Mark mark) {
  constexpr size_t kMaxChunksInFlight = 32;
  if (mark.rows <= sent_.rows) return Status::OK();
  Chunk chunk{nullptr, std::exchange(writes_, {})};
  ARROW_ASSIGN_OR_RAISE(chunk.rows, builder_->Finish());
  std::vector<bool> deletes;
  bool is_plain = true;
  for (const Write& write : chunk.writes) {
    deletes.push_back(write.deletes);
    is_plain = is_plain && write.columns.empty() && !write.dead_letter;
  }
  const bool has_deletes_to_count = counts_deletes_ && std::ranges::count(deletes, true) > 0;
  if (has_deletes_to_count || !is_plain) ARROW_RETURN_NOT_OK(Flush());
  // The count is for a note, so a load goes on without it.
  if (has_deletes_to_count) counts_deletes_ = CountFutileDeletes(chunk).ok();
  if (!is_plain) {
    sent_ = {mark.rows, mark.left_out + refused_};
    ARROW_RETURN_NOT_OK(SendRowByRow(chunk));
    durable_ = sent_ = {mark.rows, mark.left_out + refused_};
    return Status::OK();
  }
  stream::PendingWrite result;
  ARROW_RETURN_NOT_OK(finder_ ? upserts_->Write(*chunk.rows, deletes, &result)
                              : appends_->Append(*chunk.rows, &result));
  sent_ = {mark.rows, mark.left_out + refused_};
  in_flight_.emplace_back(std::move(result), sent_);
  return WaitUntilInFlight(kMaxChunksInFlight);
}

Status ChunkSender::Flush() {
  if (in_flight_.empty()) return Status::OK();
  // This saves waiting for the last batches to fill. Each chunk then tells its own outcome.
  (void)(finder_ ? upserts_->Flush() : appends_->Flush());
  return WaitUntilInFlight(0);
}

Status ChunkSender::WaitUntilInFlight(size_t chunks) {
  for (; in_flight_.size() > chunks; in_flight_.pop_front()) {
    ARROW_RETURN_NOT_OK(in_flight_.front().first.Wait());
    durable_ = in_flight_.front().second;
  }
  return Status::OK();
}

Status ChunkSender::CountFutileDeletes(const Chunk& chunk) {
  std::unordered_map<std::string, bool> has_row;  // After the chunk's writes so far.
  std::vector<Row> to_look_up;
  for (int64_t row = 0; row < chunk.rows->num_rows(); ++row) {
    Row key = finder().KeyAt(*chunk.rows, row);
    ARROW_ASSIGN_OR_RAISE(std::string id, finder().IdOf(key));
    const bool deletes = chunk.writes[row].deletes;
    const auto [entry, is_first] = has_row.try_emplace(std::move(id));
    if (deletes && is_first) to_look_up.push_back(std::move(key));
    if (deletes && !is_first && !entry->second) ++futile_deletes_;
    entry->second = !deletes;
  }
  ARROW_ASSIGN_OR_RAISE(const int64_t stored, finder().CountStored(to_look_up));
  futile_deletes_ += std::ssize(to_look_up) - stored;
  return Status::OK();
}

// A writer has one set of columns. Rows are grouped by that, until a key comes with a second set.
Status ChunkSender::SendRowByRow(const Chunk& chunk) {
  std::map<std::vector<bool>, std::vector<int64_t>> groups;
  std::unordered_map<std::string, const std::vector<bool>*> columns_of_key;
  const auto write_groups = [&] {
    columns_of_key.clear();
    for (const auto& [columns, rows] : std::exchange(groups, {}))
      ARROW_RETURN_NOT_OK(WriteRows(chunk, rows));
    return Status::OK();
  };
  for (int64_t row = 0; row < chunk.rows->num_rows(); ++row) {
    const std::vector<bool>& columns = chunk.writes[row].columns;
    ARROW_ASSIGN_OR_RAISE(std::string id, finder().IdOf(finder().KeyAt(*chunk.rows, row)));
    if (const auto earlier = columns_of_key.find(id);
        earlier != columns_of_key.end() && *earlier->second != columns)
      ARROW_RETURN_NOT_OK(write_groups());
    columns_of_key[std::move(id)] = &columns;
    groups[columns].push_back(row);
  }
  return write_groups();
}

// The server refuses a whole batch for one row, and the writer then fails the later batches of that
// bucket. So the rows that failed are sent again in halves, in their order, until one is alone.
Status ChunkSender::WriteRows(const Chunk& chunk, std::span<const int64_t> rows) {
  if (rows.empty()) return Status::OK();
  const Write& first = chunk.writes[rows[0]];
  ARROW_ASSIGN_OR_RAISE(stream::KeyWriter* const writer, WriterFor(first.columns));
  std::vector<stream::PendingWrite> results;
  Status refusal;
  for (const int64_t row : rows) {
    stream::PendingWrite result;
    refusal = writer->Write(*chunk.rows->Slice(row, 1), {chunk.writes[row].deletes}, &result);
    if (!refusal.ok()) break;
    results.push_back(std::move(result));
  }
  refusal = writer->Flush() & refusal;
  if (refusal.ok() || !first.dead_letter || !IsAboutRows(refusal)) return refusal;
  if (rows.size() == 1) {
    ++refused_;
    return first.dead_letter(refusal);
  }
  std::vector<int64_t> failed;
  for (size_t i = 0; i < rows.size(); ++i) {
    Status outcome = i < results.size() ? results[i].Wait() : refusal;
    if (outcome.ok()) continue;
    if (!IsAboutRows(outcome)) return outcome;
    failed.push_back(rows[i]);
  }
  const size_t half = failed.size() / 2;
  ARROW_RETURN_NOT_OK(WriteRows(chunk, std::span(failed).first(half)));
  return WriteRows(chunk, std::span(failed).subspan(half));
}

Result<stream::KeyWriter*> ChunkSender::WriterFor(const std::vector<bool>& columns) {
  constexpr size_t kMostWriters = 16;  // Each has a thread.
  if (columns.empty()) return upserts_.get();
  if (const auto found = partial_upserts_.find(columns); found != partial_upserts_.end())
    return found->second.get();
  if (partial_upserts_.size() == kMostWriters) partial_upserts_.erase(partial_upserts_.begin());
  std::vector<int> targets;
  for (int i = 0; i < std::ssize(columns); ++i) {
    if (columns[i]) targets.push_back(i);
  }
  ARROW_ASSIGN_OR_RAISE(auto writer, stream::KeyWriter::Open(table_, std::move(targets)));
  return (partial_upserts_[columns] = std::move(writer)).get();
}

}  // namespace tarn::transfer
