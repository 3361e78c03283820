#include "tarn/loadgen/target.h"

#include <map>
#include <thread>

#include "tarn/model/table_json.h"

namespace tarn::loadgen {
namespace {

Result<std::vector<int64_t>> AskForOffsets(client::OpenTable& table, OffsetQuery which) {
  std::vector<int64_t> offsets(table.descriptor().bucket_count, -1);
  std::map<Address, pb::ListOffsetsRequest> requests;
  for (BucketNumber bucket{0}; bucket < std::ssize(offsets); ++bucket) {
    ARROW_ASSIGN_OR_RAISE(const Address leader, table.LeaderOf({.bucket = bucket}));
    requests[leader].add_bucket_id(bucket);
  }
  for (auto& [leader, request] : requests) {
    request.set_follower_server_id(-1);
    request.set_table_id(table.info().id);
    request.set_offset_type(static_cast<int32_t>(which));
    ARROW_ASSIGN_OR_RAISE(const auto response,
                          table.session().Call(api::kListOffsets, request, leader));
    for (const auto& part : response.buckets_resp()) {
      ARROW_RETURN_NOT_OK(ErrorOf(part));
      ARROW_RETURN_NOT_OK(table.CheckBucket({.bucket = BucketNumber(part.bucket_id())}));
      offsets[part.bucket_id()] = part.offset();
    }
  }
  if (std::ranges::min(offsets) >= 0) return offsets;
  return Error(Code::kNetwork, "the server left a bucket out of its answer");
}

}  // namespace

Result<Target> Target::Open(const std::shared_ptr<client::Session>& session,
                            const TablePath& path) {
  Target target;
  ARROW_ASSIGN_OR_RAISE(target.table, client::OpenTable::Open(session, path));
  ARROW_ASSIGN_OR_RAISE(target.shape, ShapeOf(target.table->info()));
  ARROW_RETURN_NOT_OK(target.Offsets(OffsetQuery::kLatest));
  return target;
}

Status Target::CheckHasKeys(bool wanted) const {
  if (table->HasPrimaryKey() == wanted) return Status::OK();
  return Error(Code::kInvalid, "this load needs a table {} a primary key, which {} is not",
               wanted ? "with" : "without", table->info().path.ToString());
}

Result<std::vector<int64_t>> Target::Offsets(OffsetQuery which) const {
  return client::Retrying(table->session().request_timeout(), INT64_MAX, [&] {
    auto offsets = AskForOffsets(*table, which);
    if (!offsets.ok()) table->Forget();
    return offsets;
  });
}

Result<int64_t> Target::NewWriterId() const {
  pb::InitWriterRequest request;
  ToMessage(table->info().path, request.add_table_path());
  ARROW_ASSIGN_OR_RAISE(const Address server, table->LeaderOf({}));
  ARROW_ASSIGN_OR_RAISE(const auto response,
                        table->session().Call(api::kInitWriter, request, server));
  return response.writer_id();
}

Status CreateTable(client::Session& session, const TablePath& path, const TableDescriptor& table) {
  pb::CreateTableRequest request;
  ToMessage(path, request.mutable_table_path());
  request.set_ignore_if_exists(false);
  request.set_table_json(TableToJson(table));
  ARROW_RETURN_NOT_OK(session.Call(api::kCreateTable, request));
  // A cluster takes a moment to tell all of its servers.
  const client::Instant deadline = client::Now() + session.request_timeout();
  while (CodeOf(session.Describe(path).status()) == Code::kTableNotExist &&
         client::Now() < deadline) {
    std::this_thread::sleep_for(client::kRetryPause);
  }
  return Status::OK();
}

Status DropTable(client::Session& session, const TablePath& path) {
  pb::DropTableRequest request;
  ToMessage(path, request.mutable_table_path());
  request.set_ignore_if_not_exists(false);
  return session.Call(api::kDropTable, request).status();
}

}  // namespace tarn::loadgen
