// fluss::AppendWriter and fluss::UpsertWriter.

#include "tarn/client/cell.h"
#include "tarn/client/handle.h"
#include "tarn/client/open_table.h"
#include "tarn/stream/key_writer.h"
#include "tarn/stream/log_writer.h"

namespace fluss {
namespace {

using tarn::stream::PendingWrite;

/// Runs a write, and leaves its handle in `out`, which may be null.
template <typename State, typename Write>
Result RunWrite(const detail::Handle<State>& writer, WriteResult* out, const Write& write) {
  auto pending = out == nullptr ? nullptr : std::make_shared<PendingWrite>();
  Result result = Run(writer, [&] { return write(*detail::Access::Peek(writer), pending.get()); });
  if (out != nullptr) detail::Access::StateOf(*out) = result.Ok() ? std::move(pending) : nullptr;
  return result;
}

Result AppendRow(const AppendWriter& handle, const GenericRow& row, WriteResult* out) {
  return RunWrite(handle, out, [&](auto& writer, PendingWrite* pending) -> tarn::Status {
    ARROW_ASSIGN_OR_RAISE(const auto* cells, StateOrError(row));
    thread_local std::vector<tarn::Datum> values;
    ARROW_RETURN_NOT_OK(cells->ToRow(writer.table().columns(), writer.all_columns(), values));
    return writer.Append(values, pending);
  });
}

tarn::Status CheckIsBatch(const std::shared_ptr<arrow::RecordBatch>& batch) {
  return batch != nullptr ? tarn::Status::OK()
                          : tarn::Error(tarn::Code::kClient, "the batch is null");
}

Result AppendBatch(const AppendWriter& handle, const std::shared_ptr<arrow::RecordBatch>& batch,
                   WriteResult* out) {
  return RunWrite(handle, out, [&](auto& writer, PendingWrite* pending) -> tarn::Status {
    ARROW_RETURN_NOT_OK(CheckIsBatch(batch));
    return writer.Append(*batch, pending);
  });
}

Result WriteKey(const UpsertWriter& handle, const GenericRow& row, bool deletes, WriteResult* out) {
  return RunWrite(handle, out, [&](auto& writer, PendingWrite* pending) -> tarn::Status {
    ARROW_ASSIGN_OR_RAISE(const auto* cells, StateOrError(row));
    thread_local std::vector<tarn::Datum> values;
    ARROW_RETURN_NOT_OK(
        cells->ToRow(writer.table().stored_columns(), writer.ColumnsOfWrite(deletes), values));
    return writer.Write(values, deletes, pending);
  });
}

}  // namespace

Result WriteResult::Wait() {
  return Run(*this, [&] { return state_->Wait(); });
}

Result TableAppend::CreateWriter(AppendWriter& out) {
  return Run(*this, [&]() -> tarn::Status {
    ARROW_RETURN_NOT_OK(tarn::client::CheckWriterSettings(state_->session().config(), true));
    return tarn::stream::LogWriter::Open(state_).Value(&detail::Access::StateOf(out));
  });
}

Result AppendWriter::Append(const GenericRow& row) { return AppendRow(*this, row, nullptr); }
Result AppendWriter::Append(const GenericRow& row, WriteResult& out) {
  return AppendRow(*this, row, &out);
}
Result AppendWriter::AppendArrowBatch(const std::shared_ptr<arrow::RecordBatch>& batch) {
  return AppendBatch(*this, batch, nullptr);
}
Result AppendWriter::AppendArrowBatch(const std::shared_ptr<arrow::RecordBatch>& batch,
                                      WriteResult& out) {
  return AppendBatch(*this, batch, &out);
}
Result AppendWriter::Flush() {
  return Run(*this, [&] { return state_->Flush(); });
}

TableUpsert& TableUpsert::PartialUpdateByIndex(std::vector<size_t> column_indices) {
  indexes_ = std::move(column_indices);
  names_.clear();
  return *this;
}

TableUpsert& TableUpsert::PartialUpdateByName(std::vector<std::string> column_names) {
  names_ = std::move(column_names);
  indexes_.clear();
  return *this;
}

Result TableUpsert::CreateWriter(UpsertWriter& out) {
  return Run(*this, [&]() -> tarn::Status {
    ARROW_ASSIGN_OR_RAISE(
        auto targets, ChosenColumns(*state_, indexes_, names_, tarn::Code::kInvalidTargetColumns));
    ARROW_RETURN_NOT_OK(tarn::client::CheckWriterSettings(state_->session().config(), false));
    return tarn::stream::KeyWriter::Open(state_, std::move(targets))
        .Value(&detail::Access::StateOf(out));
  });
}

Result UpsertWriter::Upsert(const GenericRow& row) { return WriteKey(*this, row, false, nullptr); }
Result UpsertWriter::Upsert(const GenericRow& row, WriteResult& out) {
  return WriteKey(*this, row, false, &out);
}
Result UpsertWriter::Delete(const GenericRow& row) { return WriteKey(*this, row, true, nullptr); }
Result UpsertWriter::Delete(const GenericRow& row, WriteResult& out) {
  return WriteKey(*this, row, true, &out);
}
Result UpsertWriter::Flush() {
  return Run(*this, [&] { return state_->Flush(); });
}

Result UpsertWriter::WriteArrowBatch(const std::shared_ptr<arrow::RecordBatch>& batch,
                                     const std::vector<bool>& deletes, WriteResult& out) {
  return RunWrite(*this, &out, [&](auto& writer, PendingWrite* pending) -> tarn::Status {
    ARROW_RETURN_NOT_OK(CheckIsBatch(batch));
    return writer.Write(*batch, deletes, pending);
  });
}

}  // namespace fluss
