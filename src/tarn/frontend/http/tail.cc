// GET .../tail: the rows that arrive from now on, for as long as the client listens.

#include "tarn/transfer/tail.h"

#include <arrow/record_batch.h>

#include "tarn/frontend/http/call.h"
#include "tarn/frontend/http/paced_body.h"
#include "tarn/service/streams.h"
#include "tarn/textio/row_printer.h"

namespace tarn {
namespace {

/// JSON lines, which may be none.
Result<std::optional<std::string>> NextLines(transfer::Tail& tail) {
  const auto batches = tail.Poll(Millis(0));
  // The tail lets go of a partition that was dropped, and goes on with the others.
  if (CodeOf(batches.status()) == Code::kPartitionNotExist) return std::string();
  ARROW_RETURN_NOT_OK(batches.status());
  RowPrinter printer(OutputFormat::kJson, tail.names());
  std::string lines;
  for (const RowsPtr& rows : *batches) lines += printer.Print(*rows);
  return lines;
}

}  // namespace

Result<HttpResponse> GetTail(const HttpCall& call) {
  ARROW_ASSIGN_OR_RAISE(auto table, service::OpenForReading(call.context(), call.path).Run());
  ARROW_ASSIGN_OR_RAISE(
      const std::shared_ptr<transfer::Tail> tail,
      transfer::Tail::Open(std::move(table),
                           {.follows = true, .with_meta = true, .on_arrival = call.request.wake}));
  ARROW_ASSIGN_OR_RAISE(const auto partitions, tail->ListPartitions());
  for (const PartitionId partition : partitions)
    ARROW_RETURN_NOT_OK(tail->Add(partition, [](const stream::Offsets& ends) { return ends; }));
  return HttpResponse{.content_type = "application/x-ndjson",
                      .more = Paced(call, PieceSizes::kAny, [tail] { return NextLines(*tail); }),
                      .is_live = true};
}

}  // namespace tarn
