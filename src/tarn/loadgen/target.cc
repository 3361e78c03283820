#include "tarn/loadgen/target.h"

#include <map>
#include <thread>

#include "tarn/model/table_json.h"

namespace tarn::loadgen {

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
  using Kind = stream::OffsetSpec::Kind;
  const stream::OffsetSpec spec{which == OffsetQuery::kEarliest ? Kind::kEarliest : Kind::kLatest};
  std::vector<BucketNumber> all;
  for (BucketNumber bucket{0}; bucket < buckets(); ++bucket) all.push_back(bucket);
  ARROW_ASSIGN_OR_RAISE(const stream::Offsets listed, table->Retrying([&] {
    return table->ListOffsets(kNoPartition, all, spec);
  }));
  std::vector<int64_t> offsets;
  offsets.reserve(all.size());
  for (const BucketNumber bucket : all) offsets.push_back(listed.at(bucket));
  return offsets;
}

Result<int64_t> Target::NewWriterId() const {
  ARROW_ASSIGN_OR_RAISE(const stream::NodeId owner, table->OwnerOf({}));
  return table->NewWriterId(owner);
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
