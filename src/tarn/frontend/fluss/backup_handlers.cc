// The calls through which `tarn backup` reads a server.

#include "tarn/backup/api.h"
#include "tarn/frontend/fluss/routes.h"
#include "tarn/service/backups.h"

namespace tarn {
namespace {

void OnBeginBackup(const Context& context, const pb::BeginBackupRequest&, const Call& call) {
  using Response = pb::BeginBackupResponse;
  Answer<Response>(call, service::BeginBackup(context),
                   [](service::BegunBackup& begun, Response& response) {
                     response.set_id(begun.id);
                     response.set_manifest(std::move(begun.manifest));
                   });
}

BackupRead BackupReadOf(const pb::ReadBackupRequest& request) {
  using enum BackupRead::Source;
  BackupRead read{
      .from = request.from(), .until = request.until(), .one_batch = request.one_batch()};
  if (request.has_file()) std::tie(read.source, read.index) = std::pair(kFile, request.file());
  if (request.has_keys()) std::tie(read.source, read.index) = std::pair(kKeys, request.keys());
  if (request.has_log()) std::tie(read.source, read.index) = std::pair(kLog, request.log());
  return read;
}

void OnReadBackup(const Context& context, const pb::ReadBackupRequest& request, const Call& call) {
  using Response = pb::ReadBackupResponse;
  if (request.close()) return Answer<Response>(call, service::CloseBackup(context, request.id()));
  Answer<Response>(call, service::ReadBackup(context, request.id(), BackupReadOf(request)),
                   [](BackupPage& page, Response& response) {
                     if (page.log_start) return response.set_log_start(*page.log_start);
                     response.set_data(std::move(page.data));
                     if (!page.keys) return;
                     response.set_offset(page.keys->offset);
                     response.set_rows(page.keys->rows);
                     response.set_at_end(page.keys->at_end);
                     response.set_has_newer_schema(page.keys->has_newer_schema);
                   });
}

}  // namespace

std::vector<Route> BackupRoutes() {
  return {RouteOf<OnBeginBackup>(api::kBeginBackup), RouteOf<OnReadBackup>(api::kReadBackup)};
}

}  // namespace tarn
