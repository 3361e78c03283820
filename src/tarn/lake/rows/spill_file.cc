#include "tarn/lake/rows/spill_file.h"

#include <atomic>
#include <span>

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/message.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>

#include "tarn/base/hash.h"
#include "tarn/record/arrow_batch.h"
#include "tarn/record/codecs.h"
#include "tarn/store/sync_pace.h"

namespace tarn {

Result<std::unique_ptr<SpillFile>> SpillFile::Create(const Scratch& scratch, SpillOptions options) {
  if (scratch.disk == nullptr) return Error(Code::kStorage, "there is no folder to spill rows to");
  static std::atomic<uint64_t> files_made;
  std::string path = fmt::format("{}/{}.rows", scratch.directory, files_made++);
  ARROW_RETURN_NOT_OK(MakeDirectories(*scratch.disk, scratch.directory));
  ARROW_ASSIGN_OR_RAISE(auto file, scratch.disk->Open(path, Disk::Mode::kReplace));
  auto spill = std::make_unique<SpillFile>(std::move(file), scratch.directory);
  spill->scratch_.disk = scratch.disk;
  spill->path_ = std::move(path);
  spill->options_ = options;
  if (options.compresses) ARROW_RETURN_NOT_OK(Lz4Codec().Value(&spill->codec_));
  return spill;
}

SpillFile::SpillFile(std::shared_ptr<File> file, std::string directory)
    : scratch_{nullptr, std::move(directory)}, file_(std::move(file)) {}

SpillFile::~SpillFile() {
  if (!path_.empty()) (void)scratch_.disk->Remove(path_);
}

Result<SpillTicket> SpillFile::Put(const arrow::RecordBatch& rows) {
  ARROW_RETURN_NOT_OK(WriteHeldIfLarge());
  schema_ = rows.schema();
  const size_t start = held_.size();
  ARROW_RETURN_NOT_OK(AppendArrowMessage(rows, codec_, held_));
  return TicketFrom(start);
}

Result<SpillTicket> SpillFile::PutBytes(std::string_view bytes) {
  ARROW_RETURN_NOT_OK(WriteHeldIfLarge());
  held_ += bytes;
  return TicketFrom(held_.size() - bytes.size());
}

Result<SpillTicket> SpillFile::TicketFrom(size_t start) {
  const std::string_view added = std::string_view(held_).substr(start);
  if (added.size() <= UINT32_MAX)
    return SpillTicket{written_ + start, static_cast<uint32_t>(added.size()), Crc32c(added)};
  held_.resize(start);
  return Error(Code::kTooLarge, "a batch is too large to spill");
}

Status SpillFile::WriteHeldIfLarge() {
  constexpr size_t kHeldBytes = 256 << 10;
  return held_.size() < kHeldBytes ? Status::OK() : WriteHeld();
}

Status SpillFile::WriteHeld() {
  if (options_.leaves_free_space) {
    ARROW_ASSIGN_OR_RAISE(const uint64_t free_bytes, scratch_.disk->FreeBytes(scratch_.directory));
    if (free_bytes / 3 < bytes())
      return Error(Code::kStorage, "{} has only {} MiB free", scratch_.directory, free_bytes >> 20);
  }
  static SyncPace pace;
  for (size_t done = 0; done < held_.size();) {
    const uint64_t step = options_.paces_writes ? pace.step() : UINT64_MAX;
    if (unsynced_ >= step) {
      ARROW_RETURN_NOT_OK(pace.Sync(*file_));
      unsynced_ = 0;
    }
    const std::string_view part = std::string_view(held_).substr(done, step - unsynced_);
    ARROW_RETURN_NOT_OK(file_->Write(written_ + done, part));
    done += part.size();
    unsynced_ += part.size();
  }
  written_ += held_.size();
  held_.clear();
  return Status::OK();
}

Status SpillFile::Close() {
  ARROW_RETURN_NOT_OK(WriteHeld());
  held_.shrink_to_fit();
  file_.reset();
  return Status::OK();
}

Result<std::shared_ptr<arrow::Buffer>> SpillFile::GetBytes(const SpillTicket& ticket) const {
  std::shared_ptr<File> file = file_;
  if (file == nullptr)
    ARROW_RETURN_NOT_OK(scratch_.disk->Open(path_, Disk::Mode::kRead).Value(&file));
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateBuffer(ticket.size));
  const std::span out(buffer->mutable_data_as<char>(), ticket.size);
  ARROW_ASSIGN_OR_RAISE(const size_t read,
                        ticket.position < written_
                            ? file->ReadAt(ticket.position, out)
                            : held_.copy(out.data(), out.size(), ticket.position - written_));
  if (read == ticket.size && Crc32c(std::string_view(*buffer)) == ticket.crc) return buffer;
  return Error(Code::kCorrupt, "rows that were spilled to {} came back damaged",
               scratch_.directory);
}

Result<RowsPtr> SpillFile::Get(const SpillTicket& ticket) const {
  ARROW_ASSIGN_OR_RAISE(auto message, GetBytes(ticket));
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  options.max_recursion_depth = kArrowMessageDepth;
  const arrow::ipc::DictionaryMemo no_dictionaries;
  arrow::io::BufferReader stream(std::move(message));
  return arrow::ipc::ReadRecordBatch(schema_, &no_dictionaries, options, &stream);
}

}  // namespace tarn
