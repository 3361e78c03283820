#include "tarn/lake/files/partitioned_writer.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include "tarn/base/logging.h"
#include "tarn/lake/lake.h"
#include "tarn/serde/cast.h"

namespace tarn {
namespace {

/// For the objects around a batch's buffers, which outweigh them when there are few rows.
int64_t OverheadOf(const arrow::RecordBatch& rows) { return int64_t{768} * rows.num_columns(); }

}  // namespace

bool PartitionedWriter::ValuesLess::operator()(const PartitionValues& a,
                                               const PartitionValues& b) const {
  return std::ranges::lexicographical_compare(a, b, IsLess);
}

PartitionedWriter::PartitionedWriter(Uploads& uploads, KeyFunction keys_of, UriFunction next_uri,
                                     const Limits& limits, Scratch scratch)
    : uploads_(uploads),
      keys_of_(std::move(keys_of)),
      next_uri_(std::move(next_uri)),
      limits_(limits),
      scratch_(std::move(scratch)) {}

Status PartitionedWriter::Write(RowsPtr rows) {
  if (rows->num_rows() == 0) return Status::OK();
  chunk_bytes_ += BytesOf(*rows) + OverheadOf(*rows);
  chunk_.push_back(std::move(rows));
  if (chunk_bytes_ < std::min(spill_ ? INT64_MAX : limits_.chunk_bytes, SpilledChunkBytes()))
    return Status::OK();
  ARROW_RETURN_NOT_OK(SplitChunk());
  if (spill_) SpillWaiting();
  return Status::OK();
}

bool PartitionedWriter::IsFull(size_t tasks, size_t columns) const {
  const uint64_t most_spilled = may_spill_ ? limits_.spill_bytes : limits_.memory_bytes;
  return (spill_ && spill_->bytes() >= most_spilled) ||
         IsCommitFull((finished_.size() + partitions_.size()) * tasks, columns);
}

Status PartitionedWriter::SplitChunk() {
  constexpr size_t kMostPieces = 32;
  ARROW_RETURN_NOT_OK(RegisterKernels());
  arrow::RecordBatchVector pieces = std::exchange(chunk_, {});
  int64_t kept_alive = 0;
  for (const RowsPtr& piece : pieces) kept_alive += arrow::util::TotalBufferSize(*piece);
  // Small pieces each cost as much as large ones, and a slice may hold on to a very large batch.
  if (pieces.size() > kMostPieces || kept_alive > 2 * chunk_bytes_) {
    ARROW_ASSIGN_OR_RAISE(const RowsPtr whole, arrow::ConcatenateRecordBatches(pieces));
    pieces = {whole};
  }
  chunk_bytes_ = 0;
  ++chunks_;

  std::vector<arrow::ArrayVector> keys;
  for (const RowsPtr& piece : pieces)
    ARROW_RETURN_NOT_OK(keys_of_(*piece).Value(&keys.emplace_back()));
  ARROW_ASSIGN_OR_RAISE(PartitionGroups groups, PartitionGroups::Of(std::exchange(keys, {})));
  std::vector<PartitionValues>& partitions = groups.partitions;
  if (partitions.size() > 1) {
    ARROW_RETURN_NOT_OK(EncodeInPlace(partitions, pieces, groups.group_of_row));
    return SplitRows(pieces, groups.group_of_row, partitions.size(),
                     [&](uint32_t group, RowsPtr part) {
                       return Add(std::move(partitions[group]), std::move(part));
                     });
  }
  for (RowsPtr& piece : pieces) ARROW_RETURN_NOT_OK(Add(partitions[0], std::move(piece)));
  return Status::OK();
}

Status PartitionedWriter::EncodeInPlace(const std::vector<PartitionValues>& groups,
                                        arrow::RecordBatchVector& pieces,
                                        std::vector<uint32_t>& group_of_row) {
  if (open_.empty() || observer_ || !settings_.IsFlat()) return Status::OK();
  // A row's place is that of its file in `files`, or one past them all.
  std::vector<PartitionEntry> files;
  const auto elsewhere = static_cast<uint32_t>(open_.size());
  std::vector<uint32_t> place_of_group(groups.size(), elsewhere);
  for (size_t group = 0; group < groups.size(); ++group) {
    const auto entry = partitions_.find(groups[group]);
    if (entry == partitions_.end() || !entry->second.file || HasFullFile(entry->second)) continue;
    if (std::ranges::count(files, entry) > 0) return Status::OK();  // Groups that compare equal.
    place_of_group[group] = files.size();
    files.push_back(entry);
  }
  const auto is_left = [&](uint32_t group) { return place_of_group[group] == elsewhere; };
  if (2 * std::ranges::count_if(group_of_row, is_left) > std::ssize(group_of_row))
    return Status::OK();

  for (const PartitionEntry entry : files) ARROW_RETURN_NOT_OK(Encode(entry));
  std::vector<std::vector<uint32_t>> selections(elsewhere + 1);
  const uint32_t* group = group_of_row.data();
  for (const RowsPtr& piece : std::exchange(pieces, {})) {
    for (std::vector<uint32_t>& selection : selections) selection.clear();
    for (uint32_t row = 0, rows = piece->num_rows(); row < rows; ++row)
      selections[place_of_group[*group++]].push_back(row);
    for (size_t place = 0; place < files.size(); ++place) {
      if (selections[place].empty()) continue;
      ARROW_RETURN_NOT_OK(WriteToFile(*files[place]->second.file, *piece, selections[place]));
    }
    if (!selections.back().empty())
      ARROW_RETURN_NOT_OK(Selected(*piece, selections.back()).Value(&pieces.emplace_back()));
  }
  std::erase_if(group_of_row, std::not_fn(is_left));
  for (const PartitionEntry entry : files) {
    entry->second.last_chunk = chunks_;
    Recharge(entry->second);
  }
  return memory_bytes_ > Capacity() ? RelieveMemory() : Status::OK();
}

Status PartitionedWriter::Add(PartitionValues values, RowsPtr rows) {
  PartitionEntry entry = partitions_.try_emplace(values).first;
  if (HasFullFile(entry->second)) {
    ARROW_RETURN_NOT_OK(Close(entry));
    entry = partitions_.try_emplace(std::move(values)).first;
  }
  Partition& partition = entry->second;
  partition.last_chunk = chunks_;
  bool encode = partition.file != nullptr;
  if (!encode && partition.waiting_bytes >= limits_.encode_bytes) {
    ARROW_ASSIGN_OR_RAISE(encode, CloseFilesForOneMore());
  }
  if (encode) ARROW_RETURN_NOT_OK(Encode(entry));
  partition.waiting_bytes += arrow::util::TotalBufferSize(*rows) + OverheadOf(*rows);
  partition.waiting.push_back(std::move(rows));
  Recharge(partition);
  return memory_bytes_ > Capacity() ? RelieveMemory() : Status::OK();
}

Result<bool> PartitionedWriter::CloseFilesForOneMore() {
  if (open_.size() < limits_.open_files) return true;
  const auto idle =
      std::ranges::find_if(open_, [this](PartitionEntry entry) { return IsIdle(entry); });
  if (idle == open_.end()) return false;
  ARROW_RETURN_NOT_OK(Close(*idle));
  return true;
}

Status PartitionedWriter::Encode(PartitionEntry entry) {
  Partition& partition = entry->second;
  const std::vector<SpillTicket> tickets = std::exchange(partition.spilled, {});
  for (auto ticket = tickets.begin(); ticket != tickets.end();) {
    arrow::RecordBatchVector pieces;
    for (int64_t bytes = 0; ticket != tickets.end() && bytes < limits_.encode_bytes; ++ticket) {
      ARROW_ASSIGN_OR_RAISE(pieces.emplace_back(), spill_->Get(*ticket));
      bytes += ticket->size;
    }
    if (HasFullFile(partition)) ARROW_RETURN_NOT_OK(EndFile(entry));
    ARROW_RETURN_NOT_OK(EncodeRows(entry, std::move(pieces)));
  }
  partition.waiting_bytes = 0;
  return EncodeRows(entry, std::exchange(partition.waiting, {}));
}

Status PartitionedWriter::EncodeRows(PartitionEntry entry, arrow::RecordBatchVector pieces) {
  Partition& partition = entry->second;
  if (partition.file == nullptr) {
    ARROW_RETURN_NOT_OK(settings_.Learn(pieces));
    ARROW_ASSIGN_OR_RAISE(std::string uri, next_uri_(entry->first));
    ARROW_ASSIGN_OR_RAISE(partition.file, ParquetWriter::Open(uploads_, std::move(uri), settings_));
    open_.push_back(entry);
  }
  for (RowsPtr& rows : pieces) {
    if (observer_) ARROW_RETURN_NOT_OK(observer_(partition.file->uri(), *rows));
    ARROW_RETURN_NOT_OK(WriteToFile(*partition.file, *std::exchange(rows, nullptr), {}));
  }
  return Status::OK();
}

Status PartitionedWriter::WriteToFile(ParquetWriter& file, const arrow::RecordBatch& rows,
                                      Selection selection) {
  if (file.memory_bytes() >= std::min(limits_.row_group_bytes, Capacity()))
    ARROW_RETURN_NOT_OK(file.EndRowGroup());
  return file.Write(rows, selection);
}

bool PartitionedWriter::HasFullFile(const Partition& partition) const {
  const ParquetWriter* file = partition.file.get();
  return file != nullptr && file->file_bytes() + file->memory_bytes() >= limits_.file_bytes;
}

Status PartitionedWriter::EndFile(PartitionEntry entry) {
  ARROW_ASSIGN_OR_RAISE(WrittenFile file, entry->second.file->Finish());
  finished_.push_back({entry->first, std::move(file)});
  entry->second.file.reset();
  std::erase(open_, entry);
  return Status::OK();
}

Status PartitionedWriter::Close(PartitionEntry entry) {
  ARROW_RETURN_NOT_OK(Encode(entry));
  ARROW_RETURN_NOT_OK(EndFile(entry));
  memory_bytes_ -= entry->second.charged;
  partitions_.erase(entry);
  return Status::OK();
}

void PartitionedWriter::Recharge(Partition& partition) {
  const int64_t bytes =
      partition.waiting_bytes + (partition.file ? partition.file->memory_bytes() : 0);
  memory_bytes_ += bytes - std::exchange(partition.charged, bytes);
}

void PartitionedWriter::SpillWaiting() {
  const auto spill = [&]() -> Status {
    // The log, and the files that these rows become, need disk space too.
    if (spill_ == nullptr)
      ARROW_RETURN_NOT_OK(SpillFile::Create(scratch_, {.leaves_free_space = true}).Value(&spill_));
    for (auto& [values, partition] : partitions_) {
      if (partition.file != nullptr || partition.waiting.empty()) continue;
      ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, ConcatenateRows(partition.waiting));
      ARROW_ASSIGN_OR_RAISE(const SpillTicket ticket, spill_->Put(*rows));
      partition.spilled.push_back(ticket);
      partition.waiting.clear();
      partition.waiting_bytes = 0;
      Recharge(partition);
    }
    return Status::OK();
  };
  if (const Status status = may_spill_ ? spill() : Status::OK(); !status.ok()) {
    LogWarning("a round over many partitions cannot spill rows, and writes smaller files: {}",
               status.message());
    may_spill_ = false;
  }
}

Status PartitionedWriter::RelieveMemory() {
  int64_t in_files = 0;
  for (const PartitionEntry entry : open_) in_files += entry->second.charged;
  if (memory_bytes_ - in_files > limits_.memory_bytes / 4 &&
      partitions_.size() > limits_.open_files)
    SpillWaiting();
  std::vector<PartitionEntry> largest_first;
  for (auto entry = partitions_.begin(); entry != partitions_.end(); ++entry) {
    if (entry->second.charged > 0) largest_first.push_back(entry);
  }
  std::ranges::stable_sort(largest_first, std::greater(),
                           [](PartitionEntry entry) { return entry->second.charged; });
  for (const PartitionEntry entry : largest_first) {
    if (memory_bytes_ <= Capacity() / 8 * 7) break;
    Partition& partition = entry->second;
    if (partition.file == nullptr && may_spill_ && spill_) continue;
    if (partition.file != nullptr && !IsIdle(entry)) {
      const int64_t before = partition.charged;
      ARROW_RETURN_NOT_OK(partition.file->EndRowGroup());
      Recharge(partition);
      if (partition.charged <= before / 2) continue;
    }
    ARROW_RETURN_NOT_OK(Close(entry));
  }
  return Status::OK();
}

Status PartitionedWriter::EndFiles() {
  if (!chunk_.empty()) ARROW_RETURN_NOT_OK(SplitChunk());
  // The open files go first, which leaves the memory to each of the others.
  while (!open_.empty()) ARROW_RETURN_NOT_OK(Close(open_.front()));
  while (!partitions_.empty()) ARROW_RETURN_NOT_OK(Close(partitions_.begin()));
  spill_.reset();
  return Status::OK();
}

Result<std::vector<PartitionFile>> PartitionedWriter::Finish() {
  ARROW_RETURN_NOT_OK(EndFiles());
  return std::move(finished_);
}

void PartitionedWriter::Discard() {
  open_.clear();
  partitions_.clear();
  spill_.reset();
}

}  // namespace tarn
