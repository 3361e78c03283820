// Requests to a whole node, over loopback. An input is an API key, a version and a body.

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>

#include "samples.h"
#include "targets.h"
#include "tarn/model/table_json.h"
#include "tarn/node/node.h"
#include "tarn/record/key.h"
#include "tarn/record/kv_batch.h"
#include "tarn/record/log_format.h"
#include "tarn/rpc/api.h"
#include "tarn/rpc/frame.h"

namespace tarn::fuzz {
namespace {

// One field of a protobuf message.
std::string F(int field, int64_t value) {
  std::string bytes = WithChoice(field << 3, "");
  PutVarint(bytes, value);
  return bytes;
}

std::string F(int field, const std::string& value) {
  std::string bytes = WithChoice(field << 3 | 2, "");
  PutVarint(bytes, value.size());
  return bytes + value;
}

template <typename Api>
std::string Ask(const Api& api, const std::string& body) {
  std::string input;
  Put(input, api.key);
  return input + WithChoice(api.max_version, body);
}

/// The tables of this database are never altered or dropped.
constexpr char kKept[] = "kept";

std::string PathOf(const std::string& database, const std::string& table) {
  return F(1, F(1, database) + F(2, table));
}

TableDescriptor KeptTable(const std::string& name) {
  return TableOf(
      fmt::format("(id BIGINT, s STRING, tags ARRAY<INT> {})  DISTRIBUTED BY (id) INTO 1 BUCKETS "
                  "WITH ('table.datalake.enabled' = 'true', 'table.datalake.freshness' = '1d', "
                  "'table.log.arrow.compression.type' = 'none')",
                  name == "keys" ? ", PRIMARY KEY (id, s)" : ""));
}

class ServedNode {
 public:
  ServedNode() {
    Require(::mkdtemp(directory_.data()) != nullptr, "there is a temporary folder");
    node_ = Must(Node::Start(Must(ServerConfig::From({{"data.dir", directory_},
                                                      {"bind.listeners", "FLUSS://127.0.0.1:0"},
                                                      {"http.listener", "127.0.0.1:0"},
                                                      {"max.bucket.num", "16"}}))));
    const sockaddr_in address{AF_INET, htons(node_->address().port), {htonl(INADDR_LOOPBACK)}};
    Require(::connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0,
            "the node listens");
    Must(Call(Ask(api::kCreateDatabase, F(1, kKept) + F(2, 0))));
    for (const char* name : {"log", "keys"})
      Must(Call(Ask(api::kCreateTable,
                    PathOf(kKept, name) + F(2, TableToJson(KeptTable(name))) + F(3, 0))));
  }

  ~ServedNode() {
    ::close(socket_);
    node_.reset();
    std::error_code ignored;
    std::filesystem::remove_all(directory_, ignored);
  }

  int64_t IdOf(const std::string& table) {
    pb::GetTableInfoResponse info;
    Must(ParseMessage(Must(Call(Ask(api::kGetTableInfo, PathOf(kKept, table)))), info));
    return info.table_id();
  }

  Result<std::string> Call(std::string_view input) {
    std::string frame;
    Put(frame, htonl(input.size() + 5));
    Put(frame, htons(Load<uint16_t>(&input[0])));
    Put(frame, htons(input[2]));
    Put(frame, htonl(++calls_));
    frame += input.substr(3);
    Require(::send(socket_, frame.data(), frame.size(), MSG_NOSIGNAL) == std::ssize(frame),
            "a request leaves");
    frame = Receive(ntohl(Load<uint32_t>(Receive(4).data())));
    const ResponseFrame response = Must(DecodeResponse(frame));
    Require(response.id == calls_, "each request has one answer");
    ARROW_RETURN_NOT_OK(response.status);
    return std::string(response.body);
  }

  int calls() const { return calls_; }

 private:
  std::string Receive(size_t size) const {
    std::string bytes(size, '\0');
    for (size_t have = 0; have < size;) {
      const ssize_t more = ::read(socket_, &bytes[have], size - have);
      Require(more > 0 || (more < 0 && errno == EINTR), "the connection stays open");
      have += std::max<ssize_t>(more, 0);
    }
    return bytes;
  }

  std::string directory_ = std::filesystem::temp_directory_path() / "tarn-fuzz-XXXXXX";
  std::unique_ptr<Node> node_;
  const int socket_ = ::socket(AF_INET, SOCK_STREAM, 0);
  int32_t calls_ = 0;
};

/// It is replaced now and then, so that what inputs create does not pile up. The last one is
/// stopped as its thread ends, before the libraries' statics go.
ServedNode& CurrentNode() {
  thread_local std::unique_ptr<ServedNode> node;
  if (node != nullptr && node->calls() > 2000) node.reset();
  if (node == nullptr) node = std::make_unique<ServedNode>();
  return *node;
}

Inputs DataSeeds() {
  const int64_t log = CurrentNode().IdOf("log"), keys = CurrentNode().IdOf("keys");
  const TableDescriptor keyed = KeptTable("keys");
  const Values row{int64_t{1}, std::string("a"), Values{int64_t{2}}};
  const std::string batch = Must(Must(BatchEncoder::For({.descriptor = KeptTable("log")}))
                                     .Encode(*BatchOf(keyed.schema.columns, {row})));
  std::string key, prefix, value, records;
  Must(Must(KeyEncoder::ForPrimaryKey(keyed)).Encode(row, key));
  Must(Must(KeyEncoder::ForPrefix(keyed)).Encode(row, prefix));
  Must(PutRow(RowFormat::kCompacted, keyed.schema.columns, row, value));
  PutKvRecord({key, value}, records);
  PutKvRecord({key, std::nullopt}, records);
  PutKvRecord({key, value}, records);
  const std::string put = F(1, -1) + F(2, keys) + F(3, 1000) +
                          F(5, F(2, 0) + F(3, MakeKvBatch(SchemaId(1), 3, records)));
  const std::string in_log = PathOf(kKept, "log"), in_keys = PathOf(kKept, "keys");
  return {Ask(api::kInitWriter, in_log),
          Ask(api::kProduceLog, F(1, -1) + F(2, log) + F(3, 1000) + F(4, F(2, 0) + F(3, batch))),
          Ask(api::kFetchLog, F(1, -1) + F(2, 999) +
                                  F(3, F(1, log) + F(2, 1) + F(3, 0) + F(3, 2) +
                                           F(4, F(2, 0) + F(3, 0) + F(4, 999))) +
                                  F(5, 1)),
          Ask(api::kListOffsets, F(1, -1) + F(2, 2) + F(3, log) + F(5, 0) + F(6, 1000)),
          Ask(api::kLimitScan, F(2, log) + F(4, 0) + F(5, 3)),
          Ask(api::kLimitScan, F(2, keys) + F(4, 0) + F(5, 3)),
          Ask(api::kGetTableStats, F(1, keys) + F(2, F(2, 0))),
          Ask(api::kPutKv, put),
          Ask(api::kPutKv, put + F(4, 0) + F(4, 1) + F(6, 1)),
          Ask(api::kLookup, F(1, keys) + F(2, F(2, 0) + F(3, key)) + F(3, 1)),
          Ask(api::kPrefixLookup, F(1, keys) + F(2, F(2, 0) + F(3, prefix))),
          Ask(api::kScanKv, F(2, F(1, keys) + F(3, 0) + F(4, 9)) + F(3, 0) + F(4, 99)),
          Ask(api::kGetLatestKvSnapshots, in_keys),
          Ask(api::kAcquireKvSnapshotLease,
              F(1, "lease") + F(2, 1000) + F(3, F(1, keys) + F(2, F(2, 0) + F(3, 1)))),
          Ask(api::kReleaseKvSnapshotLease, F(1, "lease") + F(2, F(1, keys) + F(3, 0))),
          Ask(api::kRegisterProducerOffsets,
              F(1, "job") + F(2, F(1, keys) + F(2, F(2, 0) + F(4, 1))) + F(3, 1000)),
          Ask(api::kGetProducerOffsets, F(1, "job")),
          Ask(api::kSyncLake, in_keys),
          Ask(api::kGetLakeStatus, in_log),
          Ask(api::kCompactLake, in_log + F(2, "id") + F(2, "s") + F(3, 1)),
          Ask(api::kGetLakeSnapshot, in_keys),
          Ask(api::kOpenScan,
              in_keys + F(2, "changelog") + F(3, "id") + F(4, "id > 0") + F(5, 9) + F(6, 1))};
}

Inputs RequestSeeds() {
  const std::string path = PathOf("fluss", "t");
  const std::string partition = path + F(2, F(1, F(1, "day") + F(2, "a")));
  const std::string table = TableToJson(TableOf("(day STRING, n INT) PARTITIONED BY (day)"));
  Inputs seeds{
      Ask(api::kApiVersions, F(1, "fuzz") + F(2, "1")),
      Ask(api::kCreateDatabase, F(1, "d") + F(2, 1) + F(3, DatabaseToJson({}))),
      Ask(api::kAlterDatabase, F(1, "d") + F(2, 1) + F(3, F(1, "a") + F(2, "b") + F(3, 0))),
      Ask(api::kListDatabases, F(1, 1)),
      Ask(api::kDropDatabase, F(1, "d") + F(2, 1) + F(3, 1)),
      Ask(api::kCreateTable, path + F(2, table) + F(3, 1)),
      Ask(api::kAlterTable, path + F(2, 1) + F(3, F(1, "table.log.ttl") + F(2, "1d") + F(3, 0))),
      Ask(api::kAlterTable, path + F(2, 1) + F(4, F(1, "c") + F(2, TypeToJson({})) + F(4, 0))),
      Ask(api::kGetTableSchema, path + F(2, 1)),
      Ask(api::kCreatePartition, partition + F(3, 1)),
      Ask(api::kListPartitionInfos, partition),
      Ask(api::kGetMetadata, path + F(2, F(1, "fluss") + F(2, "t") + F(3, "a"))),
      Ask(api::kDropPartition, partition + F(3, 1)),
      Ask(api::kDropTable, path + F(2, 1))};
  std::ranges::move(DataSeeds(), std::back_inserter(seeds));
  return seeds;
}

template <typename Request, typename Repair>
void FixRequest(std::string& input, const Repair& fix) {
  Request request;
  if (!ParseMessage(std::string_view(input).substr(3), request).ok()) return;
  fix(request);
  input.replace(3, std::string::npos, request.SerializeAsString());
}

Status RunRequest(std::string_view given) {
  std::string input(given);
  input.resize(std::max<size_t>(input.size(), 3));
  const auto key = Load<int16_t>(input.data());
  const bool destroys = key == api::kDropDatabase.key || key == api::kDropTable.key ||
                        key == api::kAlterTable.key || key == api::kDropLake.key;
  // Only the cluster's configuration could point the node at another host or folder.
  if (key == api::kAlterClusterConfigs.key || (destroys && input.find(kKept) != std::string::npos))
    return Status::Cancelled("the request is not sent");
  if (key == api::kProduceLog.key) {
    FixRequest<pb::ProduceLogRequest>(input, [](auto& request) {
      for (auto& bucket : *request.mutable_buckets_req()) FixLogBatch(*bucket.mutable_records());
    });
  } else if (key == api::kPutKv.key) {
    FixRequest<pb::PutKvRequest>(input, [](auto& request) {
      for (auto& bucket : *request.mutable_buckets_req()) FixKeyBatch(*bucket.mutable_records());
    });
  } else if (key == api::kFetchLog.key) {
    FixRequest<pb::FetchLogRequest>(
        input, [](auto& request) { request.set_max_wait_ms(std::min(request.max_wait_ms(), 1)); });
  }
  return CurrentNode().Call(input).status();
}

}  // namespace

const Target kRequests{"requests", RequestSeeds, RunRequest, 1000};

}  // namespace tarn::fuzz
