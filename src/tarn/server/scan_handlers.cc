// Scans of whole tables.

#include <arrow/buffer.h>
#include <arrow/ipc/writer.h>

#include "tarn/server/handlers.h"

namespace tarn {

void Handle(Services& services, const pb::OpenScanRequest& request, const Call& call) {
  using Response = pb::OpenScanResponse;
  const auto by = call.connection();
  AnswerOn<Response>(
      services.scanners, call, [&services, request, by](Response& response) -> Status {
        const TablePath path = FromMessage(request.table_path());
        ARROW_ASSIGN_OR_RAISE(const TablePtr table, services.tables.Find(path));
        const ScanRequest asked{
            std::string(request.view()),
            {request.columns().begin(), request.columns().end()},
            std::string(request.filter()),
            request.has_limit() ? std::optional(request.limit()) : std::nullopt};
        ARROW_ASSIGN_OR_RAISE(const auto columns, DescribeScan(*table, asked));
        ARROW_ASSIGN_OR_RAISE(const auto schema,
                              arrow::ipc::SerializeSchema(*ToArrowSchema(columns)));
        response.set_schema(schema->ToString());
        if (request.schema_only()) return Status::OK();
        ARROW_ASSIGN_OR_RAISE(TableScan scan, StartScan(services.tables, table, asked));
        ARROW_ASSIGN_OR_RAISE(const int64_t id,
                              services.table_scans.Add(path, std::move(scan.next), by));
        response.set_scan_id(id);
        return Status::OK();
      });
}

void Handle(Services& services, const pb::ReadScanRequest& request, const Call& call) {
  using Response = pb::ReadScanResponse;
  const auto by = call.connection();
  AnswerOn<Response>(
      services.scanners, call, [&services, request, by](Response& response) -> Status {
        const TablePath path = FromMessage(request.table_path());
        if (request.close()) {
          services.table_scans.Close(path, request.scan_id());
          return Status::OK();
        }
        ARROW_ASSIGN_OR_RAISE(
            auto page, services.table_scans.Read(path, request.scan_id(), request.sequence(), by));
        if (!page.rows.empty()) response.set_rows(std::move(page.rows));
        response.set_at_end(page.at_end);
        return Status::OK();
      });
}

}  // namespace tarn
