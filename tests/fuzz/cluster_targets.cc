// What a cluster keeps outside its nodes: key checkpoints, and the values in its metadata store.

#include "samples.h"
#include "targets.h"
#include "tarn/cluster/etcd_keys.h"
#include "tarn/cluster/planner.h"
#include "tarn/kv/key_checkpoints.h"
#include "tarn/log/file_format.h"
#include "tarn/meta/catalog.h"
#include "tarn/meta/embedded_store.h"
#include "tarn/store/local_object_store.h"
#include "tarn/store/memory_disk.h"

namespace tarn::fuzz {
namespace {

constexpr size_t kCountsSize = 8 + 8;

/// Gives the counts, and each chunk's head and body, the CRC that follows them.
std::string CheckpointOf(std::string_view input) {
  std::string checkpoint = kKeyCheckpointFormat.Header();
  const auto add = [&](size_t size) {
    const size_t start = checkpoint.size();
    checkpoint += input.substr(0, size);
    input.remove_prefix(std::min(size, input.size()));
    AppendCrc(checkpoint, start);
  };
  add(kCountsSize);
  while (input.size() >= 8) {
    const auto size = Load<uint32_t>(input.begin());
    add(8);
    if (size >= 4) add(size - 4);
  }
  return checkpoint;
}

Inputs KeyCheckpointSeeds() {
  const std::string rows = "\001k\002v1\001l\002v2";
  const std::string packed = WithChoice(rows.size() << 4, rows);  // LZ4's form for literals.
  std::string seed(kCountsSize, '\0');
  Put(seed, static_cast<uint32_t>(packed.size() + 4));
  Put(seed, static_cast<uint32_t>(rows.size()));
  return {seed + packed + std::string(8, '\0')};
}

Status RunKeyCheckpoint(std::string_view input) {
  MemoryDisk disk;
  SeededRandom random(1);
  ManualExecutor time;
  const auto store = MakeLocalObjectStore(disk, random);
  RemoteSegments remote(*store, "/remote", time, 1 << 20);
  KeyCheckpoints checkpoints(remote, random);
  Must(store->Put("/remote/image", CheckpointOf(input)));
  Result<KeyCursor> cursor = checkpoints.Open("/remote/image", std::ssize(input));
  Status status = cursor.status();
  while (status.ok() && !cursor->AtEnd())
    status = cursor->Next([](std::string_view, std::string_view) { return true; });
  Require(status.ok() || CodeOf(status) == Code::kCorrupt, "damage lets an older image be tried");
  return status;
}

/// A partitioned table on two nodes. An input replaces one value.
class SampleMetadata {
 public:
  SampleMetadata() {
    Must(catalog_.Initialize());
    TableRecord table = Must(
        catalog_.CreateTable({"fluss", "t"},
                             TableOf("(id BIGINT, shelf STRING, price INT) "
                                     "DISTRIBUTED BY (id) INTO 2 BUCKETS PARTITIONED BY (shelf)"),
                             "uuid"));
    id_ = table.info.id;
    table.info.schema_id = SchemaId(2);
    table.earlier_widths = {2};
    Must(catalog_.PutTable(table));
    Must(catalog_.CreatePartition(id_, {.name = "a", .first_offsets = {Offset(3), Offset(4)}}));
    Must(catalog_.PutTiering(id_, {.confirmed = TieringRecord::Commit{7, {{{}, Offset(5)}}}}));
    for (const int32_t node : {1, 2}) {
      const Address address = Must(Address::Parse("127.0.0.1:1"));
      Must(store_->Apply(
          {etcd_key::Node(node), Member{{node, {{"FLUSS", address}}}, address}.Encode()}));
    }
    wanted_ = {{Placement::Kind::kBuckets,
                id_,
                PartitionId(id_.value() + 1),
                {{1, 1, 3}, {1, 2, 4, true}}},
               {Placement::Kind::kTiering, id_, kNoPartition, {{2, 2, 1}}}};
    for (const Placement& placement : wanted_) Must(store_->Apply(placement.AsChange()));
    entries_ = Must(store_->List(""));
  }

  Inputs Seeds() const {
    Inputs seeds;
    for (const MetaStore::Entry& entry : entries_)
      seeds.push_back(WithChoice(seeds.size(), entry.value));
    return seeds;
  }

  Status Run(std::string_view input) {
    const MetaStore::Entry& entry = entries_[TakeChoice(input, entries_.size())];
    Must(store_->Apply({entry.key, std::string(input)}));
    const Status status = ReadCatalog() & ReadView();
    Must(store_->Apply({entry.key, entry.value}));
    return status;
  }

 private:
  Status ReadCatalog() {
    ARROW_RETURN_NOT_OK(catalog_.Initialize());
    ARROW_RETURN_NOT_OK(catalog_.ListDatabases());
    ARROW_RETURN_NOT_OK(catalog_.ListPartitions(id_));
    ARROW_RETURN_NOT_OK(catalog_.GetTiering(id_));
    ARROW_ASSIGN_OR_RAISE(const auto tables, catalog_.ListTables());
    for (const TableRecord& table : tables) {
      for (int schema = 0; schema < table.info.schema_id; ++schema) {
        Require(Must(table.WidthOf(SchemaId(schema + 1))) <=
                    table.info.descriptor.schema.columns.size(),
                "each schema is a part of the latest");
      }
    }
    return Status::OK();
  }

  Status ReadView() {
    ARROW_ASSIGN_OR_RAISE(const ClusterView view, ClusterView::Load(*store_));
    for (const Placement& placement : Plan(view, wanted_)) placement.AsChange();
    return Status::OK();
  }

  ManualExecutor time_;
  MemoryDisk disk_;
  RocksContext rocks_{disk_, 8 << 20};
  const std::unique_ptr<MetaStore> store_ = Must(OpenEmbeddedStore(rocks_, "/meta", time_));
  Catalog catalog_{*store_, time_};
  TableId id_;
  std::vector<Placement> wanted_;
  std::vector<MetaStore::Entry> entries_;
};

SampleMetadata& Metadata() {
  // RocksDB's own statics may end first.
  static auto* const kSample = new SampleMetadata();
  return *kSample;
}

}  // namespace

const Target kKeyCheckpoints{"key-images", KeyCheckpointSeeds, RunKeyCheckpoint, 1000};
constexpr Target kMetadata{"metadata", [] { return Metadata().Seeds(); },
                           [](std::string_view input) { return Metadata().Run(input); }, 1000};

}  // namespace tarn::fuzz
