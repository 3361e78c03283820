#include "tarn/lake/rows/row_spill.h"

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

Result<SpillTicket> SpillTicket::Pack(const arrow::RecordBatch& rows,
                                      const std::shared_ptr<arrow::util::Codec>& codec,
                                      uint64_t position, std::string& out) {
  const size_t start = out.size();
  ARROW_RETURN_NOT_OK(AppendArrowMessage(rows, codec, out));
  const size_t size = out.size() - start;
  if (size > UINT32_MAX) {
    out.resize(start);
    return Error(Code::kTooLarge, "a batch is too large to spill");
  }
  return SpillTicket{position + start, static_cast<uint32_t>(size),
                     Crc32c(std::string_view(out).substr(start))};
}

Result<RowsPtr> SpillTicket::Unpack(std::shared_ptr<arrow::Buffer> bytes,
                                    const std::shared_ptr<arrow::Schema>& schema,
                                    std::string_view path) const {
  if (bytes->size() != size || Crc32c(std::string_view(*bytes)) != crc)
    return Error(Code::kCorrupt, "rows that were spilled to {} came back damaged", path);
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  options.max_recursion_depth = kArrowMessageDepth;
  const arrow::ipc::DictionaryMemo no_dictionaries;
  arrow::io::BufferReader stream(std::move(bytes));
  return arrow::ipc::ReadRecordBatch(schema, &no_dictionaries, options, &stream);
}

Result<std::unique_ptr<RowSpill>> RowSpill::Open(const Scratch& scratch) {
  static std::atomic<uint64_t> files_made;
  const std::string path = fmt::format("{}/{}.rows", scratch.directory, files_made++);
  ARROW_RETURN_NOT_OK(MakeDirectories(*scratch.disk, scratch.directory));
  ARROW_ASSIGN_OR_RAISE(auto file, scratch.disk->Open(path, Disk::Mode::kReplace));
  ARROW_RETURN_NOT_OK(scratch.disk->Remove(path));
  return std::unique_ptr<RowSpill>(new RowSpill(scratch, std::move(file)));
}

Result<SpillTicket> RowSpill::Put(const arrow::RecordBatch& rows) {
  constexpr size_t kHeldBytes = 256 << 10;
  if (held_.size() >= kHeldBytes) {
    ARROW_ASSIGN_OR_RAISE(const uint64_t capacity, scratch_.disk->FreeBytes(scratch_.directory));
    if (capacity / 3 < bytes())
      return Error(Code::kStorage, "{} has only {} MiB free", scratch_.directory, capacity >> 20);
    ARROW_RETURN_NOT_OK(file_->Write(written_, held_));
    written_ += held_.size();
    held_.clear();
  }
  schema_ = rows.schema();
  return SpillTicket::Pack(rows, nullptr, written_, held_);
}

Result<RowsPtr> RowSpill::Get(const SpillTicket& ticket) const {
  ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::Buffer> buffer,
                        arrow::AllocateBuffer(ticket.size));
  const std::span bytes(buffer->mutable_data_as<char>(), ticket.size);
  ARROW_ASSIGN_OR_RAISE(const size_t read,
                        ticket.position < written_
                            ? file_->ReadAt(ticket.position, bytes)
                            : held_.copy(bytes.data(), bytes.size(), ticket.position - written_));
  return ticket.Unpack(arrow::SliceBuffer(buffer, 0, static_cast<int64_t>(read)), schema_,
                       scratch_.directory);
}

}  // namespace tarn
