// fluss::Admin::Query.

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>

#include "tarn/client/handle.h"
#include "tarn/client/session.h"
#include "tarn/record/arrow_batch.h"

namespace tarn::client {
namespace {

/// Asks for each page while the caller works on the one before.
class QueryReader final : public arrow::RecordBatchReader {
 public:
  QueryReader(std::shared_ptr<Session> session, Address server,
              std::shared_ptr<arrow::Schema> schema)
      : session_(std::move(session)), server_(std::move(server)), schema_(std::move(schema)) {}
  ~QueryReader() override { (void)QueryReader::Close(); }

  void Begin(const pb::PbTablePath& table, int64_t scan_id) {
    *request_.mutable_table_path() = table;
    request_.set_scan_id(scan_id);
    Ask();
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  Status ReadNext(RowsPtr* rows) override {
    *rows = nullptr;
    if (failure_.ok() && page_.valid()) failure_ = TakePage().Value(rows);
    return failure_;
  }

  Status Close() override {
    if (!request_.has_scan_id() || request_.close()) return Status::OK();
    request_.set_close(true);
    if (std::exchange(page_, {}).valid()) failure_ = Error(Code::kClient, "the query was closed");
    // A server that does not hear of it ends the scan once that has been idle.
    return session_->Call(api::kReadScan, request_, server_, std::chrono::seconds(2)).status();
  }

 private:
  using Page = Result<pb::ReadScanResponse>;

  void Ask() {
    const auto promise = std::make_shared<std::promise<Page>>();
    page_ = promise->get_future();
    session_->Send(server_, api::kReadScan, request_, session_->request_timeout(),
                   [promise](Page page) { promise->set_value(std::move(page)); });
  }

  Result<RowsPtr> TakePage() {
    constexpr int kRetries = 3;
    Page page = page_.get();
    const auto was_lost = [&] {
      return CodeOf(page.status()) == Code::kNetwork || CodeOf(page.status()) == Code::kTimeout;
    };
    for (int retry = 0; retry < kRetries && was_lost(); ++retry) {
      std::this_thread::sleep_for(kRetryPause);
      page = session_->Call(api::kReadScan, request_, server_);
    }
    ARROW_RETURN_NOT_OK(page);
    request_.set_sequence(request_.sequence() + 1);
    page->at_end() ? void(Close()) : Ask();
    return page->has_rows() ? DecodeArrowMessage(page->rows(), schema_)
                            : arrow::RecordBatch::MakeEmpty(schema_);
  }

  const std::shared_ptr<Session> session_;
  const Address server_;
  const std::shared_ptr<arrow::Schema> schema_;
  pb::ReadScanRequest request_;
  std::future<Page> page_;  ///< Invalid after the last.
  Status failure_;
};

}  // namespace
}  // namespace tarn::client

namespace fluss {

Result Admin::Query(const TablePath& table_path, const TableQuery& query,
                    std::shared_ptr<arrow::RecordBatchReader>& out) {
  tarn::pb::OpenScanRequest request;
  tarn::ToMessage(tarn::client::FromPublic(table_path), request.mutable_table_path());
  request.set_view(query.view);
  request.mutable_columns()->Assign(query.columns.begin(), query.columns.end());
  request.set_filter(query.filter);
  if (query.limit) request.set_limit(*query.limit);
  request.set_schema_only(query.limit == 0);
  return Run(*this, [&]() -> tarn::Status {
    const tarn::Address server = state_->coordinator();
    ARROW_ASSIGN_OR_RAISE(const auto opened, state_->Call(tarn::api::kOpenScan, request, server));
    arrow::io::BufferReader message(arrow::Buffer::FromString(std::string(opened.schema())));
    arrow::ipc::DictionaryMemo no_dictionaries;
    ARROW_ASSIGN_OR_RAISE(auto schema, arrow::ipc::ReadSchema(&message, &no_dictionaries));
    auto reader = std::make_shared<tarn::client::QueryReader>(state_, server, std::move(schema));
    if (opened.has_scan_id()) reader->Begin(request.table_path(), opened.scan_id());
    out = std::move(reader);
    return {};
  });
}

}  // namespace fluss
