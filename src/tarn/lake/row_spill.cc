#include "tarn/lake/row_spill.h"

#include <atomic>

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/message.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>

#include "tarn/base/hash.h"
#include "tarn/record/arrow_batch.h"

namespace tarn {

Result<std::unique_ptr<RowSpill>> RowSpill::Open(const Scratch& scratch) {
  static std::atomic<uint64_t> files_made;
  const std::string path = fmt::format("{}/{}.rows", scratch.directory, files_made++);
  ARROW_RETURN_NOT_OK(MakeDirectories(*scratch.disk, scratch.directory));
  ARROW_ASSIGN_OR_RAISE(auto file, scratch.disk->Open(path, Disk::Mode::kReplace));
  ARROW_RETURN_NOT_OK(scratch.disk->Remove(path));
  return std::unique_ptr<RowSpill>(new RowSpill(scratch, std::move(file)));
}

Result<RowSpill::Ticket> RowSpill::Put(const arrow::RecordBatch& rows) {
  constexpr size_t kHeldBytes = 256 << 10;
  if (held_.size() >= kHeldBytes) {
    ARROW_ASSIGN_OR_RAISE(const uint64_t room, scratch_.disk->FreeBytes(scratch_.directory));
    if (room / 3 < bytes())
      return Error(Code::kStorage, "{} has only {} MiB free", scratch_.directory, room >> 20);
    ARROW_RETURN_NOT_OK(file_->Write(written_, held_));
    written_ += held_.size();
    held_.clear();
  }
  schema_ = rows.schema();
  const size_t start = held_.size();
  ARROW_RETURN_NOT_OK(AppendArrowMessage(rows, nullptr, held_));
  const size_t size = held_.size() - start;
  if (size > UINT32_MAX) {
    held_.resize(start);
    return Error(Code::kTooLarge, "a batch is too large to put aside");
  }
  return Ticket{written_ + start, static_cast<uint32_t>(size),
                Crc32c(std::string_view(held_).substr(start))};
}

Result<RowsPtr> RowSpill::Get(const Ticket& ticket) const {
  ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::Buffer> buffer,
                        arrow::AllocateBuffer(ticket.size));
  const std::span bytes(buffer->mutable_data_as<char>(), ticket.size);
  ARROW_ASSIGN_OR_RAISE(const size_t read,
                        ticket.position < written_
                            ? file_->ReadAt(ticket.position, bytes)
                            : held_.copy(bytes.data(), bytes.size(), ticket.position - written_));
  if (read < bytes.size() || Crc32c({bytes.data(), bytes.size()}) != ticket.crc)
    return Error(Code::kCorrupt, "rows that were put aside in {} came back damaged",
                 scratch_.directory);
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  options.max_recursion_depth = kArrowMessageDepth;
  const arrow::ipc::DictionaryMemo no_dictionaries;
  arrow::io::BufferReader stream(buffer);
  return arrow::ipc::ReadRecordBatch(schema_, &no_dictionaries, options, &stream);
}

}  // namespace tarn
