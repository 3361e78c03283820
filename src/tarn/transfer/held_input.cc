#include "tarn/transfer/held_input.h"

#include <utility>

#include <arrow/buffer.h>
#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>

namespace tarn::transfer {

Status HeldInput::Add(std::string_view text) {
  if (file_ == nullptr) {
    // Others may share the directory, so the file is a private one that has no name.
    ARROW_ASSIGN_OR_RAISE(const auto nameless, OpenSpoolFile(directory_));
    ARROW_ASSIGN_OR_RAISE(
        auto file, MakePosixDisk()->Open(fmt::format("/dev/fd/{}", nameless->file_descriptor()),
                                         Disk::Mode::kUpdate));
    file_ = std::make_unique<SpillFile>(std::move(file), directory_);
  }
  const Result<SpillTicket> piece = file_->PutBytes(text);
  if (piece.ok()) pieces_.push_back(*piece);
  return Recode(piece.status(), Code::kStorage, "cannot copy the input to " + directory_);
}

// Each batch is a stream of its own, since an input's schema and dictionaries may change.
Status HeldInput::Add(const arrow::RecordBatch& batch) {
  has_batches_ = true;
  ARROW_ASSIGN_OR_RAISE(const auto stream, arrow::io::BufferOutputStream::Create());
  ARROW_ASSIGN_OR_RAISE(const auto writer, arrow::ipc::MakeStreamWriter(stream, batch.schema()));
  ARROW_RETURN_NOT_OK(writer->WriteRecordBatch(batch));
  ARROW_ASSIGN_OR_RAISE(const auto bytes, stream->Finish());
  return Add(std::string_view(*bytes));
}

Status HeldInput::Replay(const Unpacker::Sink& sink) {
  const auto file = std::exchange(file_, nullptr);
  for (const SpillTicket& ticket : std::exchange(pieces_, {})) {
    ARROW_ASSIGN_OR_RAISE(const auto piece, file->GetBytes(ticket));
    if (!has_batches_) {
      ARROW_RETURN_NOT_OK(sink.text(std::string_view(*piece)));
      continue;
    }
    arrow::io::BufferReader stream(piece);
    ARROW_ASSIGN_OR_RAISE(const auto reader, arrow::ipc::RecordBatchStreamReader::Open(&stream));
    ARROW_ASSIGN_OR_RAISE(const auto batch, reader->Next());
    if (batch != nullptr) ARROW_RETURN_NOT_OK(sink.batch(*batch));
  }
  return Status::OK();
}

}  // namespace tarn::transfer
