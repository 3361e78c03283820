#include "tarn/stream/table.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <future>
#include <thread>
#include "tarn/model/partition_name.h"
#include "tarn/record/arrow_layout.h"
#include "tarn/record/kv_batch.h"
#include "tarn/record/stored_times.h"

namespace tarn::stream {
namespace {

/// Waits for the answer to a call of a BucketServer. `ask` takes what is to get the answer.
template <typename T, typename Ask>
Result<T> AwaitAnswer(const Ask& ask) {
  const auto promise = std::make_shared<std::promise<Result<T>>>();
  std::future<Result<T>> future = promise->get_future();
  ask([promise](Result<T> answer) { promise->set_value(std::move(answer)); });
  return future.get();
}

}  // namespace

Table::Table(TableInfo info, const Options& options)
    : options_(options),
      info_(std::move(info)),
      schema_(ToArrowSchema(columns())),
      stored_columns_(StoredColumnsOf(columns(), descriptor().schema.primary_key)),
      schemas_{{info_.schema_id, columns()}} {}

Status Table::CheckBucket(BucketId bucket) const {
  if (IsPartitioned() == (bucket.partition == kNoPartition)) {
    return Error(
        Code::kClient, "{} is {}", info_.path.ToString(),
        IsPartitioned() ? "partitioned, so the call needs a partition" : "not partitioned");
  }
  const int buckets = descriptor().bucket_count;
  if (bucket.bucket >= 0 && bucket.bucket < buckets) return Status::OK();
  return Error(Code::kClient, "there is no bucket {}: {} has buckets 0 to {}", bucket.bucket,
               info_.path.ToString(), buckets - 1);
}

Status Table::CheckIsNotReplaced(TableId id) const {
  if (id == info_.id) return Status::OK();
  return Error(Code::kTableNotExist, "table {} was dropped and created again; open it again",
               info_.path.ToString());
}

Result<PartitionId> Table::Learn(const PartitionRef& partition) {
  ARROW_ASSIGN_OR_RAISE(const Placement found, Locate(partition));
  const MutexLock lock(mutex_);
  for (const auto& [bucket, node] : found.owners) owners_[{found.partition, bucket}] = node;
  if (found.partition != kNoPartition) partition_ids_[found.name] = found.partition;
  return found.partition;
}

Result<NodeId> Table::OwnerOf(BucketId bucket) {
  const auto known = [&]() -> std::optional<NodeId> {
    const MutexLock lock(mutex_);
    const auto found = owners_.find(bucket);
    return found == owners_.end() ? std::nullopt : std::optional(found->second);
  };
  if (const auto owner = known()) return *owner;
  ARROW_RETURN_NOT_OK(Learn(bucket.partition));
  if (const auto owner = known()) return *owner;
  return Error(Code::kNotLeader, "{} of {} has no server", bucket.ToString(),
               info_.path.ToString());
}

Result<PartitionId> Table::IdOfPartition(const std::string& name, bool create) {
  if (name.empty()) return kNoPartition;
  {
    const MutexLock lock(mutex_);
    if (const auto found = partition_ids_.find(name); found != partition_ids_.end())
      return found->second;
  }
  auto id = Learn(name);
  if (!create || CodeOf(id.status()) != Code::kPartitionNotExist) return id;

  // This checks the table's id first, so that the partition is not made in a table that has
  // replaced this one.
  ARROW_RETURN_NOT_OK(Learn(kNoPartition));
  ARROW_RETURN_NOT_OK(CreatePartition(PartitionNamer(descriptor()).SpecOf(name)));
  // A cluster takes a moment to tell all of its servers.
  const Instant deadline = Now() + options_.request_timeout;
  for (id = Learn(name); CodeOf(id.status()) == Code::kPartitionNotExist && Now() < deadline;
       id = Learn(name)) {
    std::this_thread::sleep_for(kRetryPause);
  }
  return id;
}

void Table::Forget() {
  const MutexLock lock(mutex_);
  owners_.clear();
  partition_ids_.clear();
}

Result<std::vector<Field>> Table::ColumnsOf(SchemaId schema_id) {
  {
    const MutexLock lock(mutex_);
    if (const auto found = schemas_.find(schema_id); found != schemas_.end()) return found->second;
  }
  ARROW_ASSIGN_OR_RAISE(Schema schema, GetSchema(schema_id));
  ARROW_RETURN_NOT_OK(Learn(kNoPartition));  // The path must still be this table's.
  ARROW_RETURN_NOT_OK(ValidateFields(schema.columns));
  for (size_t i = 0; i < std::min(schema.columns.size(), columns().size()); ++i) {
    if (schema.columns[i].type.ToSql() != columns()[i].type.ToSql()) {
      return Error(Code::kClient, "schema {} of {} differs by more than added columns", schema_id,
                   info_.path.ToString());
    }
  }
  const MutexLock lock(mutex_);
  return schemas_[schema_id] = std::move(schema.columns);
}

Result<RowsPtr> Table::RowsOfValues(const std::vector<std::string_view>& values,
                                    const std::vector<Field>& wanted) {
  ARROW_ASSIGN_OR_RAISE(const auto builder, BatchBuilder::Make(ToArrowSchema(wanted)));
  RowParser parser(KvRowFormatOf(descriptor()), kMaxDecodedBatchBytes);
  std::map<int, std::vector<Field>> others;
  for (const std::string_view bytes : values) {
    ARROW_ASSIGN_OR_RAISE(const KvValue value, KvValue::Parse(bytes));
    const bool is_own = value.schema_id == info_.schema_id;
    if (!is_own && !others.contains(value.schema_id)) {
      ARROW_ASSIGN_OR_RAISE(others[value.schema_id], ColumnsOf(value.schema_id));
      std::vector<Field>& other = others[value.schema_id];
      std::copy_n(wanted.begin(), std::min(wanted.size(), other.size()), other.begin());
    }
    ARROW_ASSIGN_OR_RAISE(auto row,
                          parser.Parse(is_own ? wanted : others[value.schema_id], value.row));
    row.resize(columns().size());
    ARROW_RETURN_NOT_OK(builder->Append(row));
  }
  return builder->Finish();
}

Result<std::shared_ptr<Table>> Table::ReopenIfWider() {
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<Table> now, Retrying([this] { return Reopen(); }));
  // The next read or write reports a table that has been replaced.
  if (now->info().id != info_.id || now->columns().size() <= columns().size()) return nullptr;
  return now;
}

Result<Values> Table::Lookup(BucketId bucket, std::span<const std::string> keys) {
  ARROW_ASSIGN_OR_RAISE(const NodeId owner, OwnerOf(bucket));
  return AwaitAnswer<Values>([&](BucketServer::Done<Values> done) {
    ServerOf(owner)->Lookup({info_.id, bucket, {keys.begin(), keys.end()}}, std::move(done));
  });
}

Result<Offsets> Table::ListOffsets(PartitionId partition, const std::vector<BucketNumber>& buckets,
                                   OffsetSpec spec) {
  std::map<NodeId, std::vector<BucketNumber>> by_owner;
  for (const BucketNumber bucket : buckets) {
    ARROW_RETURN_NOT_OK(CheckBucket({partition, bucket}));
    ARROW_ASSIGN_OR_RAISE(const NodeId owner, OwnerOf({partition, bucket}));
    by_owner[owner].push_back(bucket);
  }
  Offsets offsets;
  for (const auto& entry : by_owner) {
    const auto ask = [&](BucketServer::Done<Offsets> done) {
      ServerOf(entry.first)
          ->ListOffsets({info_.id, partition, entry.second, spec}, std::move(done));
    };
    ARROW_ASSIGN_OR_RAISE(Offsets listed, AwaitAnswer<Offsets>(ask));
    offsets.merge(listed);
  }
  if (std::ranges::all_of(buckets, [&](BucketNumber bucket) { return offsets.contains(bucket); }))
    return offsets;
  return Error(Code::kNetwork, "the server left a bucket out of its answer");
}

}  // namespace tarn::stream
