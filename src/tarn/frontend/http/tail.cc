// GET .../tail: the rows that arrive from now on, for as long as the client listens.

#include <numeric>
#include <set>

#include <arrow/record_batch.h>

#include "tarn/client/convert.h"
#include "tarn/frontend/http/call.h"
#include "tarn/service/tables.h"
#include "tarn/textio/change_reader.h"
#include "tarn/textio/value_text.h"
#include "tarn/transfer/tail_scanner.h"

namespace tarn {
namespace {

class Tail {
 public:
  Status Open(const HttpCall& call) {
    fluss::Configuration config;
    config.scanner_log_fetch_max_bytes = 1 << 20;
    ARROW_ASSIGN_OR_RAISE(connection_, call.Connect(config));
    fluss::Table table;
    ARROW_RETURN_NOT_OK(
        client::FromPublic(connection_.GetTable(client::ToPublic(call.path), table)));
    ARROW_RETURN_NOT_OK(client::FromPublic(connection_.GetAdmin(admin_)));
    info_ = table.GetTableInfo();
    ARROW_RETURN_NOT_OK(scanner_.Open(std::move(table), {}));
    return SubscribeToNewPartitions(fluss::OffsetSpec::Latest());
  }

  /// JSON lines, which may be none.
  Result<std::optional<std::string>> Next() {
    constexpr int64_t kPollMs = 250;
    if (info_.is_partitioned && std::chrono::steady_clock::now() > next_listing_)
      ARROW_RETURN_NOT_OK(SubscribeToNewPartitions(fluss::OffsetSpec::Earliest()));
    fluss::ArrowRecordBatches batches;
    // The scanner lets go of a partition that was dropped, and goes on with the others.
    const Status polled = scanner_.Poll(kPollMs, batches);
    if (CodeOf(polled) != Code::kPartitionNotExist) ARROW_RETURN_NOT_OK(polled);
    std::string lines;
    for (const auto& batch : batches) Print(*batch, lines);
    return lines;
  }

 private:
  Status SubscribeToNewPartitions(const fluss::OffsetSpec& from) {
    next_listing_ = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    std::vector<fluss::PartitionInfo> partitions{{kNoPartition}};
    if (info_.is_partitioned)
      ARROW_RETURN_NOT_OK(
          client::FromPublic(admin_.ListPartitionInfos(info_.table_path, partitions)));
    std::vector<int32_t> buckets(info_.num_buckets);
    std::iota(buckets.begin(), buckets.end(), 0);
    for (const auto& [id, name] : partitions) {
      if (!subscribed_.insert(id).second) continue;
      std::unordered_map<int32_t, int64_t> starts;
      ARROW_RETURN_NOT_OK(client::FromPublic(
          admin_.ListPartitionOffsets(info_.table_path, name, buckets, from, starts)));
      for (const auto& [bucket, start] : starts)
        ARROW_RETURN_NOT_OK(
            scanner_.Subscribe(client::FromPublic(id, bucket), Offset(start), Offset(start)));
    }
    return Status::OK();
  }

  static void Print(const fluss::ArrowRecordBatch& batch, std::string& lines) {
    const auto rows = batch.GetArrowRecordBatch();
    for (int64_t row = 0; row < rows->num_rows(); ++row) {
      for (int i = 0; i < rows->num_columns(); ++i) {
        lines.push_back(i == 0 ? '{' : ',');
        AppendJsonString(lines, rows->column_name(i));
        lines.push_back(':');
        AppendJson(lines, *rows->column(i), row);
      }
      lines += fmt::format(
          ",\"{}\":{},\"{}\":{},\"{}\":\"{}\"}}\n", kBucketColumn, batch.GetBucketId(),
          kOffsetColumn, batch.GetBaseOffset() + row, kChangeColumn,
          kChangeNames[static_cast<size_t>(batch.GetChangeType(row)) % std::size(kChangeNames)]);
    }
  }

  fluss::Admin admin_;
  fluss::Connection connection_;
  transfer::TailScanner scanner_{connection_};
  fluss::TableInfo info_;
  std::set<int64_t> subscribed_;
  std::chrono::steady_clock::time_point next_listing_;
};

}  // namespace

Result<HttpResponse> GetTail(const HttpCall& call) {
  ARROW_RETURN_NOT_OK(service::CheckReadable(call.context(), call.path));
  const auto tail = std::make_shared<Tail>();
  ARROW_RETURN_NOT_OK(tail->Open(call));
  return HttpResponse{.content_type = "application/x-ndjson",
                      .more = [tail] { return tail->Next(); }};
}

}  // namespace tarn
