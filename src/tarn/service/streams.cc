#include "tarn/service/streams.h"

#include <arrow/record_batch.h>
#include <algorithm>

#include "tarn/base/memory_budget.h"
#include "tarn/service/authorization.h"
#include "tarn/service/logs.h"
#include "tarn/service/own_buckets.h"
#include "tarn/service/partitions.h"
#include "tarn/service/scans.h"

namespace tarn::service {
namespace {

using StreamPtr = std::shared_ptr<stream::Table>;

/// A table as one caller reaches it through the operations of this node.
class CallersTable final : public stream::Table {
 public:
  CallersTable(Context context, TableInfo info, const stream::Options& options)
      : stream::Table(std::move(info), options), context_(std::move(context)) {}

  static Result<StreamPtr> Open(const Context& context, const TablePath& path,
                                const stream::Options& options) {
    ARROW_ASSIGN_OR_RAISE(const TableDefinition table, GetTable(context, path).Run());
    return std::make_shared<CallersTable>(context, *table.info, options);
  }

  bool IsRetriable(const Status& status) const override {
    constexpr Code kPassing[] = {Code::kNetwork,
                                 Code::kTimeout,
                                 Code::kNotLeader,
                                 Code::kRecovering,
                                 Code::kOverloaded,
                                 Code::kBusy,
                                 Code::kFenced,
                                 Code::kCancelled,
                                 Code::kStorage,
                                 Code::kLogStorage,
                                 Code::kKvStorage,
                                 Code::kSchemaNotExist,
                                 Code::kUnknownTableOrBucket};
    return std::ranges::count(kPassing, CodeOf(status)) > 0;
  }

  std::unique_ptr<stream::BucketServer> ServerOf(stream::NodeId node) override {
    Forwarder* const forwarder = context_.backend.forwarder;
    if (forwarder == nullptr || node == ThisNode(context_).id)
      return OwnBuckets(context_, options().request_timeout);
    return forwarder->To(node, context_.who, options().request_timeout);
  }

  Result<int64_t> NewWriterId(stream::NodeId) override {
    return service::NewWriterId(context_, {info().path}).Run();
  }

  Result<std::vector<PartitionId>> ListPartitions(const Properties& spec) override {
    ARROW_ASSIGN_OR_RAISE(const auto partitions,
                          service::ListPartitions(context_, info().path, spec).Run());
    std::vector<PartitionId> ids;
    ids.reserve(partitions.size());
    for (const PartitionSummary& partition : partitions) ids.push_back(partition.id);
    return ids;
  }

  Result<bool> HasRows(const std::vector<std::string>& columns,
                       const std::string& filter) override {
    const ScanRequest request{.columns = columns, .filter = filter, .limit = 1};
    ARROW_ASSIGN_OR_RAISE(const TableScan scan, StartScan(context_, info().path, request).Run());
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, scan.next());
      if (rows == nullptr || rows->num_rows() > 0) return rows != nullptr;
    }
  }

 private:
  Result<Placement> Locate(const PartitionRef& partition) override {
    TopologyRequest request{.tables = {info().path}};
    if (const auto* name = std::get_if<std::string>(&partition)) {
      request.partitions.push_back({info().path, *name});
    } else if (const PartitionId id = std::get<PartitionId>(partition); id != kNoPartition) {
      request.partition_ids.push_back(id);
    }
    ARROW_ASSIGN_OR_RAISE(const Topology topology, GetTopology(context_, request));
    const Topology::OfTable& table = topology.tables.at(0);
    ARROW_RETURN_NOT_OK(CheckIsNotReplaced(table.definition.info->id));
    if (topology.partitions.empty()) return Placement{.owners = NodesOf(table.owners)};
    const Topology::OfPartition& found = topology.partitions[0];
    ARROW_RETURN_NOT_OK(CheckIsNotReplaced(found.table_id));
    return Placement{found.id, found.name, NodesOf(found.owners)};
  }

  static std::map<BucketNumber, stream::NodeId> NodesOf(const Topology::Owners& owners) {
    std::map<BucketNumber, stream::NodeId> nodes;
    for (int32_t bucket = 0; bucket < std::ssize(owners); ++bucket) {
      if (const auto& owner = owners[bucket]) nodes[BucketNumber(bucket)] = owner->node;
    }
    return nodes;
  }

  Status CreatePartition(const Properties& spec) override {
    return service::CreatePartition(context_, info().path, spec, true).Run();
  }

  Result<Schema> GetSchema(SchemaId schema_id) override {
    ARROW_ASSIGN_OR_RAISE(VersionedSchema found,
                          service::GetSchema(context_, info().path, schema_id).Run());
    return std::move(found.schema);
  }

  Result<StreamPtr> Reopen() override { return Open(context_, info().path, options()); }

  const Context context_;
};

Job<Result<StreamPtr>> OpenStream(const Context& context, Operation operation,
                                  const TablePath& path, const stream::Options& options) {
  return {context, context.backend.workers, [=](const Context& c) -> Result<StreamPtr> {
            ARROW_RETURN_NOT_OK(Authorize(c, operation, path));
            return CallersTable::Open(c, path, options);
          }};
}

}  // namespace

Job<Result<StreamPtr>> OpenForWriting(const Context& context, const TablePath& path,
                                      Retries retries) {
  stream::Options options;
  options.writer.buffer_bytes = std::min<size_t>(MemoryShareOf(MemoryUse::kUploads) / 8, 16 << 20);
  options.writer.retry_timeout = options.request_timeout;
  options.writer.is_idempotent = retries == Retries::kIdempotent;
  if (retries == Retries::kNone) options.writer.retries = 0;
  return OpenStream(context, Operation::kWrite, path, options);
}

Job<Result<StreamPtr>> OpenForReading(const Context& context, const TablePath& path) {
  return OpenStream(context, Operation::kRead, path, {.scanner = {.max_bytes = 1 << 20}});
}

}  // namespace tarn::service
