// Avro, and the metadata of both lake formats. An input replaces one file of a small lake table,
// which is then read, written, compacted and expired.

#include <zlib.h>

#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "samples.h"
#include "targets.h"
#include "tarn/iceberg/hadoop_catalog.h"
#include "tarn/lake/files/avro_reader.h"
#include "tarn/lake/files/avro_writer.h"
#include "tarn/paimon/catalog.h"
#include "tarn/record/batch.h"
#include "tarn/rocks/database.h"
#include "tarn/scan/filter_text.h"
#include "tarn/store/local_object_store.h"
#include "tarn/store/memory_disk.h"

namespace tarn::fuzz {
namespace {

/// An Avro file of one block, apart from its compression.
struct PlainAvro {
  explicit PlainAvro(const std::string& file) {
    const std::string sync = file.substr(file.size() - avro::kSyncSize);
    header = file.substr(0, file.find(sync) + sync.size());
    ByteReader block(std::string_view(file).substr(header.size()));
    header.replace(header.find("\016deflate"), 8, "\010null");
    const uint64_t count = block.GetVarint() / 2;
    records = WithChoice(count, Inflated(block.Take(block.GetVarint() / 2)));
  }

  static std::string Inflated(std::string_view packed) {
    std::string input(packed), plain(1 << 20, '\0');
    z_stream stream{.next_in = reinterpret_cast<Bytef*>(input.data()),
                    .avail_in = static_cast<uInt>(input.size()),
                    .next_out = reinterpret_cast<Bytef*>(plain.data()),
                    .avail_out = static_cast<uInt>(plain.size())};
    inflateInit2(&stream, -MAX_WBITS);
    Require(inflate(&stream, Z_FINISH) == Z_STREAM_END, "a sample inflates");
    inflateEnd(&stream);
    return plain.substr(0, stream.total_out);
  }

  std::string With(std::string_view other_records) const {
    avro::Encoder file;
    file.Fixed(header);
    file.Long(static_cast<int64_t>(TakeChoice(other_records, 256)));
    file.Bytes(other_records);
    file.Fixed(std::string_view(header).substr(header.size() - avro::kSyncSize));
    return std::move(file.bytes());
  }

  std::string header;
  std::string records;  ///< After a byte that counts them.
};

Inputs AvroSeeds() {
  SeededRandom random(6);
  avro::FileWriter writer(
      R"({"type":"record","name":"a.r","fields":[{"name":"u","field-id":1,"type":["null","r"]},)"
      R"({"name":"m","type":{"type":"map","values":{"type":"array","items":"double"}}},)"
      R"({"name":"f","type":{"type":"fixed","name":"f","size":2}}]})",
      {}, random);
  avro::Encoder& record = *Must(writer.NextRecord());
  record.Optional(false);
  record.Array(Inputs{"key"}, [&](const std::string& key) {
    record.Bytes(key);
    record.Array(std::vector{1.5}, [&](double value) { record.Double(value); });
  });
  record.Fixed("ab");
  const std::string file = Must(writer.Finish());
  const PlainAvro plain(file);
  const auto in_codec = [&](const std::string& codec, const std::string& before,
                            const std::string& after) {
    PlainAvro other = plain;
    other.header.replace(other.header.find("\010null"), 5, WithChoice(2 * codec.size(), codec));
    return other.With(WithChoice(1, before + plain.records.substr(1) + after));
  };
  // Each codec's form for bytes that it leaves as they are.
  const size_t size = plain.records.size() - 1;
  return {
      file, plain.With(plain.records),
      in_codec("snappy", WithChoice(size, WithChoice((size - 1) << 2, "")), "crc."),
      in_codec("zstandard",
               "\x28\xb5\x2f\xfd\x20" + WithChoice(size, WithChoice(size << 3 | 1, {"\0\0", 2})),
               "")};
}

Status RunAvro(std::string_view input) {
  return avro::ReadFile(input, "the input", [](const Json&) { return Status::OK(); });
}

/// A lake table on a disk in memory.
class OpenLake {
 public:
  OpenLake(MemoryDisk& disk, bool is_paimon, const TableDescriptor& descriptor, uint64_t seed)
      : random_(seed),
        store_(MakeLocalObjectStore(disk, random_)),
        catalog_(
            is_paimon
                ? paimon::MakeCatalog({*store_, time_, random_, index_.get(), {&disk, "/scratch"}},
                                      "/lake")
                : iceberg::MakeHadoopCatalog({*store_, time_, random_, index_.get()}, "/lake")),
        source_{{"fluss", "t"}, "uuid", descriptor},
        table_(catalog_->Open(source_)) {}

  void Fill() {
    Must(catalog_->Create(source_));
    for (int round = 0; round < 2; ++round) Must(Write());
  }

  /// Tries each step whatever the others did. The server catches exceptions around each, too.
  Status Exercise() {
    Status all;
    for (const auto step :
         {&OpenLake::Read, &OpenLake::Write, &OpenLake::Compact, &OpenLake::Expire})
      all &= Catching(Code::kCorrupt, "a step threw", [&] { return (this->*step)(); });
    return all;
  }

 private:
  Result<CommittedOffsets> NextMark() {
    ARROW_ASSIGN_OR_RAISE(const LakeHistory history, table_->Refresh());
    CommittedOffsets committed = history.committed.value_or(CommittedOffsets());
    committed.commit_id = random_.NextId();
    return committed;
  }

  Status Read() {
    const std::vector<Field> columns = LakeColumns(source_.descriptor.schema);
    const Filter filter = Must(ParseFilter(
        "id >= 0 AND at > '1600-01-01 00:00:00' AND price <> 7 AND shelf <= 'z'", columns));
    const auto reader = catalog_->OpenReader(source_);
    ARROW_ASSIGN_OR_RAISE(const auto snapshots, reader->ListSnapshots());
    if (snapshots.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto splits, reader->Plan(snapshots.back().id, filter));
    for (const LakeSplit& split : splits) {
      ARROW_ASSIGN_OR_RAISE(const auto open, split.open());
      for (int part = 0; part < open->parts(); ++part) {
        ARROW_ASSIGN_OR_RAISE(const RowSource source, open->Read(part, {0, 1, 2, 3, 4, 6}));
        ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, source());
        if (rows != nullptr) ARROW_RETURN_NOT_OK(rows->ValidateFull());
      }
    }
    ARROW_RETURN_NOT_OK(table_->Refresh());
    return table_->ScanOffsets().status();
  }

  /// With a primary key, it updates one row of the round before.
  Status Write() {
    ARROW_ASSIGN_OR_RAISE(CommittedOffsets committed, NextMark());
    Offset& offset = committed.offsets[{}];
    offset = Offset(std::clamp<int64_t>(offset, 0, 1000));
    std::vector<Values> rows;
    for (const int64_t id : {int64_t{0}, offset.value() + 1})
      rows.push_back(
          {id, id, std::string("a"), Int128{id}, Values{id}, int64_t{0}, offset++, time_.NowMs()});
    ARROW_ASSIGN_OR_RAISE(const auto writer, table_->NewWriter(1, stop_));
    TaskWriter& task = writer->task(0);
    ARROW_RETURN_NOT_OK(task.StartBucket("", BucketNumber(0), false));
    ARROW_RETURN_NOT_OK(task.Write({BatchOf(LakeColumns(source_.descriptor.schema), rows)}));
    ARROW_RETURN_NOT_OK(task.End());
    ARROW_RETURN_NOT_OK(writer->Finish());
    return writer->Commit(committed).status();
  }

  Status Compact() {
    ARROW_ASSIGN_OR_RAISE(const CommittedOffsets committed, NextMark());
    ARROW_ASSIGN_OR_RAISE(
        const auto compaction,
        table_->PlanCompaction({.full = true, .scratch = {&index_disk_, "/scratch"}}));
    if (compaction == nullptr) return Status::OK();
    ARROW_RETURN_NOT_OK(compaction->Rewrite(stop_));
    return compaction->Commit(committed).status();
  }

  Status Expire() {
    time_.Jump(std::chrono::days(10));
    ARROW_RETURN_NOT_OK(table_->Refresh());
    return table_->Expire({}, stop_).status();
  }

  const std::atomic<bool> stop_ = false;
  ManualExecutor time_;
  SeededRandom random_;
  MemoryDisk index_disk_;
  RocksContext rocks_{index_disk_, 8 << 20};
  const std::unique_ptr<RocksDatabase> index_ =
      Must(RocksDatabase::Open(rocks_, "/index", RocksDatabase::Kind::kReplayable));
  const std::unique_ptr<ObjectStore> store_;
  const std::unique_ptr<LakeCatalog> catalog_;
  const LakeSource source_;
  const std::unique_ptr<LakeTable> table_;
};

void FixDeletionVector(std::string& puffin) {
  constexpr size_t kBodyAt = 8;
  if (puffin.size() < kBodyAt) return;
  const size_t size = __builtin_bswap32(Load<uint32_t>(&puffin[4]));
  if (kBodyAt + size + 4 > puffin.size()) return;
  Store(&puffin[kBodyAt + size],
        __builtin_bswap32(crc32_z(0, reinterpret_cast<const Bytef*>(&puffin[kBodyAt]), size)));
}

/// The files, but for Parquet, of several tables of one format.
class LakeFiles {
 public:
  /// Each table is given by its primary key, if any, and its options.
  LakeFiles(bool is_paimon, const std::vector<std::pair<std::string, std::string>>& tables)
      : is_paimon_(is_paimon) {
    for (const auto& [key, options] : tables) {
      const auto table = std::make_shared<Sample>(TableOf(fmt::format(
          "(id BIGINT, at TIMESTAMP(6), shelf STRING, price DECIMAL(20, 2), tags ARRAY<BIGINT> {}) "
          "DISTRIBUTED BY (id) INTO 1 BUCKETS WITH ({})",
          key, options)));
      OpenLake(table->disk, is_paimon, table->descriptor, 1).Fill();
      Collect(table, "/lake");
    }
  }

  Inputs Seeds() const {
    Inputs seeds;
    for (const Part& file : files_)
      seeds.push_back(WithChoice(seeds.size(), file.avro ? file.avro->records : file.bytes));
    return seeds;
  }

  Status Run(std::string_view input) const {
    const Part& file = files_[TakeChoice(input, files_.size())];
    std::string bytes = file.avro ? file.avro->With(input) : std::string(input);
    if (file.path.ends_with(".puffin")) FixDeletionVector(bytes);
    const auto disk = file.table->disk.Copy();
    Must(WriteFile(*disk, file.path, bytes));
    return OpenLake(*disk, is_paimon_, file.table->descriptor, 2).Exercise();
  }

 private:
  struct Sample {
    TableDescriptor descriptor;
    MemoryDisk disk;
  };

  struct Part {
    std::shared_ptr<Sample> table;
    std::string path, bytes;
    std::optional<PlainAvro> avro;
  };

  void Collect(const std::shared_ptr<Sample>& table, const std::string& path) {
    if (Must(table->disk.Stat(path)).is_directory) {
      for (const std::string& name : Must(table->disk.List(path)))
        Collect(table, fmt::format("{}/{}", path, name));
      return;
    }
    Part file{table, path, Must(ReadFile(table->disk, path))};
    const bool is_superseded =
        path.ends_with("v1.metadata.json") || path.ends_with("v2.metadata.json");
    if (path.ends_with(".parquet") || is_superseded) return;
    if (file.bytes.starts_with(avro::kMagic)) {
      const size_t sync_at = file.bytes.size() - avro::kSyncSize;
      if (file.bytes.find(file.bytes.substr(sync_at)) == sync_at) return;  // It has no records.
      file.avro.emplace(file.bytes);
    }
    files_.push_back(std::move(file));
  }

  const bool is_paimon_;
  std::vector<Part> files_;
};

constexpr char kKeyed[] = ", PRIMARY KEY (id)";

const LakeFiles& IcebergFiles() {
  static const LakeFiles kFiles(
      false,
      {{"", "'table.datalake.iceberg.partition-spec' = 'day(at), shelf, truncate(10, price)'"},
       {kKeyed, "'iceberg.format-version' = '2'"},
       {kKeyed, "'iceberg.format-version' = '3'"}});
  return kFiles;
}

const LakeFiles& PaimonFiles() {
  static const LakeFiles kFiles(
      true, {{"", "'table.datalake.paimon.partition-spec' = 'shelf', 'paimon.bucket' = '-1'"},
             {kKeyed, "'paimon.bucket' = '1'"},
             {kKeyed, "'table.datalake.paimon.partition-spec' = 'shelf', 'paimon.bucket' = '-1'"},
             {kKeyed, "'paimon.bucket' = '-1'"}});
  return kFiles;
}

}  // namespace

const Target kAvro{"avro", AvroSeeds, RunAvro, 2000};
constexpr Target kIceberg{"iceberg", [] { return IcebergFiles().Seeds(); },
                          [](std::string_view input) { return IcebergFiles().Run(input); }, 60};
constexpr Target kPaimon{"paimon", [] { return PaimonFiles().Seeds(); },
                         [](std::string_view input) { return PaimonFiles().Run(input); }, 60};

}  // namespace tarn::fuzz
