// Inputs that once crashed a parser, took all memory, or were believed.

#include <zlib.h>

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <nlohmann/json.hpp>

#include "samples.h"
#include "targets.h"
#include "tarn/base/bytes.h"
#include "tarn/iceberg/deletes.h"
#include "tarn/lake/files/avro_writer.h"
#include "tarn/log/checkpoint.h"
#include "tarn/log/remote_checkpoint.h"
#include "tarn/log/testing.h"
#include "tarn/model/table_json.h"
#include "tarn/record/testing.h"
#include "tarn/store/local_object_store.h"
#include "tarn/store/memory_disk.h"

namespace tarn::fuzz {
namespace {

using testing::HasSubstr;

TEST(FoundTest, AliasesOfAliasesInAConfiguration) {
  std::string yaml = "k0: &a0 {}\n";
  for (int i = 1; i < 60; ++i)
    yaml += fmt::format("k{0}: &a{0} {{x: *a{1}, y: *a{1}}}\n", i, i - 1);
  EXPECT_TRUE(Fails(kConfig.run(yaml), Code::kInvalidConfig, "over 10000 keys"));
}

TEST(FoundTest, AvroRecordsOfRecordsThatTakeNoBytes) {
  Json schema{{"type", "record"}, {"name", "r0"}, {"fields", Json::array()}};
  for (int i = 1; i < 30; ++i) {
    const Json first{{"name", "a"}, {"type", schema}},
        second{{"name", "b"}, {"type", schema["name"]}};
    schema = {{"type", "record"},
              {"name", fmt::format("r{}", i)},
              {"fields", Json::array({first, second})}};
  }
  SeededRandom random(1);
  avro::FileWriter writer(schema.dump(), {}, random);
  Must(writer.NextRecord())->Long(0);
  EXPECT_TRUE(Fails(kAvro.run(Must(writer.Finish())), Code::kCorrupt, "too many values"));
}

TEST(FoundTest, AvroValuesThatNestWithoutEnd) {
  SeededRandom random(1);
  avro::FileWriter writer(
      R"({"type":"record","name":"r","fields":[{"name":"in","type":["null","r"]}]})", {}, random);
  Must(writer.NextRecord())->Fixed(std::string(100'000, '\2'));
  EXPECT_TRUE(Fails(kAvro.run(Must(writer.Finish())), Code::kCorrupt, "deeper than 64"));
}

TEST(FoundTest, AnAvroBlockThatDecompressesToTooMuch) {
  SeededRandom random(1);
  avro::FileWriter writer(R"("bytes")", {}, random);
  Must(writer.NextRecord())->Bytes(std::string(257 << 20, '\0'));
  EXPECT_TRUE(Fails(kAvro.run(Must(writer.Finish())), Code::kCorrupt, "over 256 MiB"));
}

TEST(FoundTest, AnEmptyPaimonSchema) {
  const Inputs seeds = kPaimon.seeds();
  const auto schema = std::ranges::find_if(seeds, [](const std::string& seed) {
    return seed.find("highestFieldId") != std::string::npos;
  });
  ASSERT_NE(schema, seeds.end());
  EXPECT_TRUE(Fails(kPaimon.run(schema->substr(0, 1)), Code::kCorrupt, "schema"));
}

TEST(FoundTest, ASegmentThatIsNowhere) {
  MemoryDisk disk;
  Checkpoint checkpoint;
  checkpoint.buckets[{TableId(1)}] = {.segments = {{.local = false}}, .end_offset = Offset(2)};
  Must(WriteCheckpoint(disk, "/checkpoint", checkpoint));
  EXPECT_TRUE(Fails(ReadCheckpoint(disk, "/checkpoint"), Code::kCorrupt, "neither local nor"));
}

TEST(FoundTest, AWriterWhoseLastBatchIsPastTheEnd) {
  LogRig rig;
  std::string batch = OpaqueBatch(1, "x", 7, 0);
  StampBatch(batch, Offset(5), rig.time.NowMs());
  Checkpoint checkpoint;
  checkpoint.buckets[{TableId(1)}].writers.Record(BatchView(batch));
  Must(MakeDirectories(rig.disk, "/log"));
  Must(WriteCheckpoint(rig.disk, "/log/checkpoint", checkpoint));
  Must(rig.Start());
  EXPECT_TRUE(Fails(rig.Append(batch), Code::kCorrupt, "whose log ends at 0"));
  EXPECT_EQ(Must(rig.Append(OpaqueBatch(1, "x", 8, 0))), 0);
}

TEST(FoundTest, ABatchWhoseOffsetsCannotBe) {
  for (const Offset offset : {Offset(INT64_MIN), Offset(-5), Offset::Max()}) {
    std::string batch = OpaqueBatch(2, "x");
    StampBatch(batch, offset, 0);
    RemoteCheckpoint remote_checkpoint;
    remote_checkpoint.buckets[{TableId(1)}].tail = {batch};
    EXPECT_TRUE(Fails(RemoteCheckpoint::Decode(remote_checkpoint.Encode(), "it"), Code::kCorrupt,
                      "it is damaged"));
  }
}

TEST(FoundTest, ALengthFarPastTheEndOfALocalFile) {
  MemoryDisk disk;
  SeededRandom random(1);
  const auto store = MakeLocalObjectStore(disk, random);
  Must(store->Put("/file", "abc"));
  EXPECT_EQ(Must(Must(store->OpenForRead("/file"))->ReadAt(1, INT64_MAX / 2))->ToString(), "bc");
}

TEST(FoundTest, ADeletionVectorOutOfOrder) {
  MemoryDisk disk;
  SeededRandom random(1);
  const auto store = MakeLocalObjectStore(disk, random);
  iceberg::Positions positions;
  for (const uint64_t row : {uint8_t{'a'}, uint8_t{'z'}}) positions["data"].add(row);
  Uploads uploads(*store);
  const auto entry =
      Must(iceberg::WriteDeletionVector(uploads, "/v.puffin", "data", positions["data"]));
  Must(iceberg::ReadDeletes(*store, entry, positions));
  std::string bytes = Must(store->Get("/v.puffin"));
  const size_t body_at = entry.vector->offset + 4,
               crc_at = entry.vector->offset + entry.vector->size - 4;
  std::swap(bytes[crc_at - 4], bytes[crc_at - 2]);
  Store(&bytes[crc_at], __builtin_bswap32(crc32_z(
                            0, reinterpret_cast<const Bytef*>(&bytes[body_at]), crc_at - body_at)));
  Must(store->Put("/v.puffin", bytes));
  EXPECT_TRUE(Fails(iceberg::ReadDeletes(*store, entry, positions), Code::kCorrupt, "is damaged"));
}

/// With the greatest number there is under that key, in the last file that has it.
Status WithGreatest(const Target& target, const std::string& key) {
  const Inputs seeds = target.seeds();
  const auto seed = std::find_if(seeds.rbegin(), seeds.rend(), [&](const std::string& input) {
    return input.find('"' + key + "\":") != std::string::npos;
  });
  Json json = Json::parse(seed->substr(1));
  json[key] = INT64_MAX;
  return target.run(seed->front() + json.dump());
}

TEST(FoundTest, CountersOfALakeThatWouldOverflow) {
  for (const std::string key : {"last-sequence-number", "next-row-id", "last-column-id"})
    EXPECT_THAT(WithGreatest(kIceberg, key).message(), HasSubstr(key + " cannot be"));
  for (const std::string key : {"totalRecordCount", "timeMillis"})
    EXPECT_THAT(WithGreatest(kPaimon, key).message(), HasSubstr(key + " cannot be"));
}

/// What is said of the first manifest that has `marker`, with each 2 in turn made a -2.
std::string ComplaintsOfNegatives(const Target& target, std::string_view marker) {
  const Inputs seeds = target.seeds();
  const std::string seed = *std::ranges::find_if(
      seeds, [&](const std::string& input) { return input.find(marker) != std::string::npos; });
  std::string complaints;
  for (size_t at = 2; (at = seed.find('\4', at)) != std::string::npos; ++at)
    complaints += target.run(std::string(seed).replace(at, 1, "\3")).message();
  return complaints;
}

TEST(FoundTest, NegativeRowCountsInManifests) {
  EXPECT_THAT(ComplaintsOfNegatives(kIceberg, "PARQUET"), HasSubstr("record_count cannot be -2"));
  EXPECT_THAT(ComplaintsOfNegatives(kPaimon, ".parquet"), HasSubstr("_ROW_COUNT cannot be -2"));
}

}  // namespace
}  // namespace tarn::fuzz
