// GET .../rows: a scan, as an Arrow stream, JSON lines or CSV.

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>

#include "tarn/base/text.h"
#include "tarn/frontend/http/call.h"
#include "tarn/frontend/http/paced_body.h"
#include "tarn/service/scans.h"
#include "tarn/textio/row_printer.h"

namespace tarn {
namespace {

struct RowsFormat {
  std::string_view name;
  std::string_view media_type;
  std::optional<OutputFormat> text;
};

constexpr RowsFormat kRowsFormats[] = {{"json", "application/x-ndjson", OutputFormat::kJson},
                                       {"csv", "text/csv", OutputFormat::kCsv},
                                       {"safe-csv", "text/csv", OutputFormat::kSafeCsv},
                                       {"arrow", "application/vnd.apache.arrow.stream"}};

Result<RowsFormat> RowsFormatOf(const HttpCall& call) {
  const auto name = call.Parameter("format");
  for (const RowsFormat& format : kRowsFormats) {
    if (name ? name == format.name
             : call.request.Header("accept").find(format.media_type) != std::string_view::npos)
      return format;
  }
  if (!name) return kRowsFormats[0];
  return Error(Code::kInvalid, "format is json, csv, safe-csv or arrow, not {}", Excerpt(*name));
}

/// A scan's rows as bytes.
class ScanBytes {
 public:
  ScanBytes(TableScan scan, std::optional<OutputFormat> text)
      : scan_(std::move(scan)), schema_(ToArrowSchema(scan_.columns)) {
    if (text) printer_.emplace(*text, NamesOf(scan_.columns));
  }

  Result<std::optional<std::string>> Next() {
    if (!scan_.next) return std::nullopt;
    ARROW_ASSIGN_OR_RAISE(const auto batch, scan_.next());
    if (batch == nullptr) scan_.next = nullptr;
    if (printer_) return batch == nullptr ? printer_->Flush() : printer_->Print(*batch);
    if (writer_ == nullptr) {
      ARROW_ASSIGN_OR_RAISE(buffer_, arrow::io::BufferOutputStream::Create());
      ARROW_ASSIGN_OR_RAISE(writer_, arrow::ipc::MakeStreamWriter(buffer_, schema_));
    }
    if (batch != nullptr && batch->num_rows() == 0) return "";
    ARROW_RETURN_NOT_OK(batch == nullptr ? writer_->Close()
                                         : writer_->WriteRecordBatch(*arrow::RecordBatch::Make(
                                               schema_, batch->num_rows(), batch->columns())));
    ARROW_ASSIGN_OR_RAISE(const auto bytes, buffer_->Finish());
    ARROW_RETURN_NOT_OK(buffer_->Reset());
    return bytes->ToString();
  }

 private:
  TableScan scan_;
  const std::shared_ptr<arrow::Schema> schema_;
  std::optional<RowPrinter> printer_;
  std::shared_ptr<arrow::io::BufferOutputStream> buffer_;
  std::shared_ptr<arrow::ipc::RecordBatchWriter> writer_;
};

}  // namespace

Result<HttpResponse> GetRows(const HttpCall& call) {
  ARROW_ASSIGN_OR_RAISE(const RowsFormat format, RowsFormatOf(call));
  ScanRequest request{call.Parameter("view").value_or(""),
                      SplitList(call.Parameter("columns").value_or("")),
                      call.Parameter("filter").value_or("")};
  if (const auto limit = call.Parameter("limit")) {
    request.limit = ParseNumber<int64_t>(*limit);
    if (request.limit.value_or(-1) < 0)
      return Error(Code::kInvalid, "limit is a number of rows, not {}", Excerpt(*limit));
  }
  ARROW_ASSIGN_OR_RAISE(TableScan scan,
                        service::StartScan(call.context(), call.path, request).Run());
  HttpResponse::More more = Paced(
      call, PieceSizes::kSteady,
      std::bind_front(&ScanBytes::Next, std::make_shared<ScanBytes>(std::move(scan), format.text)));
  // A scan that fails at once can still say why.
  auto first = more();
  if (CodeOf(first.status()) == Code::kNotFound)
    return Recode(first.status(), Code::kStorage, "a file of the table is missing");
  ARROW_RETURN_NOT_OK(first);
  HttpResponse response{
      .content_type = fmt::format("{}{}", format.media_type, format.text ? "; charset=utf-8" : ""),
      .body = std::move(*first).value_or(""),
      .more = std::move(more)};
  if (format.text == OutputFormat::kSafeCsv)
    response.headers["Content-Disposition"] =
        fmt::format("attachment; filename=\"{}.csv\"", call.path.table);
  return response;
}

}  // namespace tarn
