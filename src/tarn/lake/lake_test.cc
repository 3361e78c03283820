#include <arrow/memory_pool.h>
#include <nlohmann/json.hpp>

#include "tarn/lake/files/avro_reader.h"
#include "tarn/lake/files/avro_writer.h"
#include "tarn/lake/files/parquet_reader.h"
#include "tarn/lake/files/partitioned_writer.h"
#include "tarn/lake/keys/key_index.h"
#include "tarn/lake/rows/conform.h"
#include "tarn/lake/rows/row_filter.h"
#include "tarn/record/testing.h"
#include "tarn/store/local_object_store.h"
#include "tarn/store/memory_disk.h"

namespace tarn {
namespace {

Result<std::vector<Json>> AvroRecords(std::string_view bytes) {
  std::vector<Json> records;
  ARROW_RETURN_NOT_OK(avro::ReadFile(bytes, "the file", [&](const Json& record) {
    records.push_back(record);
    return Status::OK();
  }));
  return records;
}

std::string AvroFile(int64_t records) {
  SeededRandom random(1);
  avro::FileWriter file(R"({"type": "record", "name": "r", "fields": [
      {"name": "n", "type": "long", "field-id": 7},
      {"name": "f", "type": ["null", {"type": "fixed", "name": "a.two", "size": 2}]},
      {"name": "list", "type": {"type": "array", "items": "two"}}]})",
                        {}, random);
  for (int64_t i = 0; i < records; ++i) {
    avro::Encoder& out = *Must(file.NextRecord());
    out.Long(INT64_MIN + i);
    if (out.Optional(i % 2 == 1)) out.Fixed("ab");
    out.Array(std::vector<std::string>(i % 3, "cd"),
              [&](const std::string& item) { out.Fixed(item); });
  }
  return Must(file.Finish());
}

TEST(AvroTest, ReadsManyBlocksByFieldId) {
  const auto records = Must(AvroRecords(AvroFile(40'000)));
  ASSERT_EQ(records.size(), 40'000U);
  EXPECT_EQ(records[5],
            (Json{{"7", INT64_MIN + 5}, {"f", "ab"}, {"list", Json::array({"cd", "cd"})}}));
}

// fastavro wrote this, with the schema "string" and the records "snappy" * 9 and "é".
TEST(AvroTest, ReadsSnappy) {
  static constexpr char kFile[] =
      "Obj\001\004\024avro.codec\014snappy\026avro."
      "schema\020\042string\042\0000123456789abcdef\004(:"
      "\030lsnappy\276\006\000\010\004\303\251\311\273/|0123456789abcdef";
  const auto records = Must(AvroRecords({kFile, sizeof kFile - 1}));
  EXPECT_THAT(records,
              testing::ElementsAre("snappysnappysnappysnappysnappysnappysnappysnappysnappy", "é"));
}

TEST(AvroTest, AFileThatIsCutShortIsAnError) {
  const std::string whole = AvroFile(10);
  for (size_t size = 0; size < whole.size(); ++size) {
    const auto records = AvroRecords(whole.substr(0, size));
    // Avro has no footer, so the header alone is a whole file. Lists record each manifest's length.
    if (size == AvroFile(0).size()) continue;
    EXPECT_TRUE(Fails(records, Code::kCorrupt, "the file")) << size;
  }
}

TEST(AvroTest, LegalNamesStayDistinct) {
  std::set<std::string> taken;
  EXPECT_EQ(avro::LegalName("a b", taken), "a_x20b");
  EXPECT_EQ(avro::LegalName("a_x20b", taken), "a_x20b_");
  EXPECT_EQ(avro::LegalName("9😀", taken), "_9_xD83D_xDE00");
}

TEST(KeyIndexTest, OneOfAnotherVersionIsEmptied) {
  MemoryDisk disk;
  RocksContext rocks(disk, 8 << 20);
  const auto database =
      Must(RocksDatabase::Open(rocks, "/index", RocksDatabase::Kind::kReplayable));
  const auto files_after_loading = [&] {
    KeyIndex index(*database, TableId(1));
    Must(index.Load());
    return index.parts().size();
  };
  KeyIndex written(*database, TableId(1));
  Must(written.Load());
  Must(written.StartPart("a.parquet"));
  EXPECT_EQ(files_after_loading(), 1U);
  RocksDatabase::Batch batch;
  batch.Put(OrderedId(1), "s", std::string(17, '\1'));
  Must(database->Write(batch));
  EXPECT_EQ(files_after_loading(), 0U);

  // This is how version 1 kept a key of a Paimon table.
  RocksDatabase::Batch paimon;
  paimon.Put(OrderedId(1), "Kkey", "slot");
  Must(database->Write(paimon));
  EXPECT_EQ(files_after_loading(), 0U);
  EXPECT_FALSE(Must(database->Get(OrderedId(1) + "Kkey")).has_value());
}

TEST(KeyIndexTest, KeysThatMoveAreCountedInTheirLastPart) {
  MemoryDisk disk;
  RocksContext rocks(disk, 8 << 20);
  const auto database =
      Must(RocksDatabase::Open(rocks, "/index", RocksDatabase::Kind::kReplayable));
  KeyIndex written(*database, TableId(1));
  Must(written.Load());
  const std::vector<std::string_view> keys{"a", "b"};
  Must(written.Move("first", keys, [](size_t) { return false; }, 1));
  Must(written.Move("second", keys, [](size_t key) { return key == 1; }, 2));
  EXPECT_EQ(written.parts().at("first").keys, 1);
  Must(written.Move("first", keys, [](size_t) { return true; }, 3));
  Must(written.SetPosition("7"));

  KeyIndex index(*database, TableId(1));
  Must(index.Load());
  EXPECT_EQ(index.position(), "7");
  ASSERT_EQ(index.parts().size(), 1U);
  EXPECT_EQ(index.parts().at("second").keys, 1);
  const auto found = Must(index.Find(keys));
  EXPECT_EQ(found[0].value_or(KeyIndex::Entry()).value, 2U);
  EXPECT_FALSE(found[1].has_value());
}

TEST(ConformTest, EverySliceOfNestedTimesRoundsDown) {
  const auto schema = [](arrow::TimeUnit::type unit,
                         const std::shared_ptr<arrow::DataType>& integer) {
    return arrow::schema(
        {{"t", arrow::timestamp(unit)},
         {"l", arrow::list(arrow::struct_({{"t", arrow::timestamp(unit)}, {"i", integer}}))}});
  };
  const auto lake = schema(arrow::TimeUnit::MICRO, arrow::int32());
  const RowsPtr given = RowsOf(schema(arrow::TimeUnit::NANO, arrow::int8()),
                               "[[-1, [[-1001, -1]]], [null, null], [1999, [null, [null, 2]]]]");
  const RowsPtr wanted = RowsOf(lake, "[[-1, [[-2, -1]]], [null, null], [1, [null, [null, 2]]]]");
  const RowsPtr all_given = Must(ConcatenateRows(arrow::RecordBatchVector(7, given)));
  const RowsPtr all_wanted = Must(ConcatenateRows(arrow::RecordBatchVector(7, wanted)));
  for (int64_t start = 0; start < 21; ++start) {
    EXPECT_TRUE(
        Must(ConformRows(*all_given->Slice(start, 5), lake))->Equals(*all_wanted->Slice(start, 5)))
        << start;
  }
}

TEST(ConformTest, ANullInARequiredFieldIsRefusedOnlyWhereItCanBeSeen) {
  const auto schema = [](bool nullable) {
    return arrow::schema(
        {{"l", arrow::list(arrow::struct_({arrow::field("x", arrow::int32(), nullable)}))}});
  };
  const RowsPtr rows = RowsOf(schema(true), "[[[[1]]], [[[null]]], [[[2]]]]");
  EXPECT_TRUE(Fails(ConformRows(*rows, schema(false)), Code::kInvalid,
                    "column 'l': its 'x' cannot be NULL"));
  Must(ConformRows(*rows->Slice(0, 1), schema(false)));
  Must(ConformRows(*rows->Slice(2), schema(false)));
}

class PartitionedWriterTest : public testing::Test {
 protected:
  /// Writes the numbers below `total`, and checks that each is in its partition once, in order.
  std::vector<PartitionFile> WriteAndCheck(int64_t total,
                                           const std::function<int64_t(int64_t)>& partition_of) {
    const auto schema =
        arrow::schema({arrow::field("p", arrow::int64(), true, FieldIdMetadata(1)),
                       arrow::field("n", arrow::int64(), true, FieldIdMetadata(2))});
    Uploads uploads(*store);
    PartitionedWriter writer(
        uploads, [](const arrow::RecordBatch& rows) { return arrow::ArrayVector{rows.column(0)}; },
        [&](const PartitionValues&) { return "/data/" + random.NextUuid(); }, limits, scratch);
    const auto builder = Must(BatchBuilder::Make(schema));
    for (int64_t n = 0; n < total; ++n) {
      Must(builder->Append({partition_of(n), n}));
      if (builder->rows() < 1000) continue;
      Must(writer.Write(Must(builder->Finish())));
      EXPECT_LT(arrow::default_memory_pool()->bytes_allocated(),
                limits.memory_bytes + 4 * limits.chunk_bytes);
    }
    auto files = Must(writer.Finish());

    std::map<int64_t, int64_t> last;
    int64_t found = 0;
    for (const auto& [partition, file] : files) {
      const int64_t value = std::get<int64_t>(partition[0]);
      int64_t& previous = last.try_emplace(value, -1).first->second;
      Must(ForEachBatch(
          ReadParquet(*store, {file.uri}, {{.name = "n", .type = {TypeKind::kBigInt}, .id = 2}}),
          [&](const RowsPtr& batch) {
            const arrow::RecordBatch& rows = *batch;
            for (int64_t i = 0; i < rows.num_rows(); ++i, ++found) {
              const int64_t n = std::get<int64_t>(DatumAt(*rows.column(0), i));
              if (n <= previous || partition_of(n) != value)
                return Error(Code::kCorrupt, "{} is misplaced", n);
              previous = n;
            }
            return Status::OK();
          }));
      EXPECT_EQ(std::get<int64_t>(file.columns[1].max), previous);
      EXPECT_TRUE(std::ranges::adjacent_find(file.row_group_offsets, std::greater_equal()) ==
                  file.row_group_offsets.end());
    }
    EXPECT_EQ(found, total);
    return files;
  }

  MemoryDisk disk;
  SeededRandom random{1};
  const std::unique_ptr<ObjectStore> store = MakeLocalObjectStore(disk, random);
  PartitionedWriter::Limits limits{
      .chunk_bytes = 64 << 10, .encode_bytes = 16 << 10, .memory_bytes = 1 << 20, .open_files = 4};
  Scratch scratch{&disk, "/scratch"};
};

TEST_F(PartitionedWriterTest, BusyPartitionsGetRowGroupsNotMoreFiles) {
  const auto files = WriteAndCheck(400'000, [](int64_t n) { return n % 3; });
  ASSERT_EQ(files.size(), 3U);
  EXPECT_GT(files[0].file.row_group_offsets.size(), 1U);
}

TEST_F(PartitionedWriterTest, PartitionsThatComeInTurnGetAFileEach) {
  EXPECT_EQ(WriteAndCheck(200'000, [](int64_t n) { return n / 10'000; }).size(), 20U);
}

TEST_F(PartitionedWriterTest, ManyPartitionsGetAFileEachWithinTheBudget) {
  EXPECT_EQ(WriteAndCheck(200'000, [](int64_t n) { return n % 200; }).size(), 200U);
  EXPECT_TRUE(Must(disk.List("/scratch")).empty());
}

TEST_F(PartitionedWriterTest, BusyAndSpilledPartitionsMix) {
  const auto partition_of = [](int64_t n) { return n % 2 == 0 ? -(n / 100'000) : n % 401; };
  EXPECT_LT(WriteAndCheck(400'000, partition_of).size(), 410U);
}

TEST_F(PartitionedWriterTest, WithNoRoomToSpillThereAreMoreFiles) {
  for (const int writes_that_work : {0, 3}) {
    disk.FailWhen(
        [left = writes_that_work](std::string_view action, const std::string& path) mutable {
          return action == "write" && path.starts_with("/scratch") && left-- <= 0;
        });
    EXPECT_GT(WriteAndCheck(200'000, [](int64_t n) { return n % 200; }).size(), 200U);
  }
}

TEST_F(PartitionedWriterTest, ASpillLeavesMostOfTheDisksRoom) {
  disk.free_bytes = 3 << 20;
  int writes = 0;
  disk.FailWhen([&](std::string_view action, const std::string& path) {
    writes += action == "write" && path.starts_with("/scratch") ? 1 : 0;
    return false;
  });
  EXPECT_GT(WriteAndCheck(200'000, [](int64_t n) { return n % 200; }).size(), 200U);
  EXPECT_EQ(writes, 3);  // Of a little over 256 KiB each.
}

TEST_F(PartitionedWriterTest, ASpilledPartitionIsCutIntoFiles) {
  limits.file_bytes = 400 << 10;
  const auto files = WriteAndCheck(400'000, [](int64_t n) { return n < 100'000 ? n % 200 : 0; });
  EXPECT_GT(files.size(), 201U);
  for (const PartitionFile& one : files) EXPECT_LT(one.file.bytes, limits.file_bytes);
}

TEST_F(PartitionedWriterTest, ALargePartitionIsCutIntoFiles) {
  limits.file_bytes = 400 << 10;
  EXPECT_GT(WriteAndCheck(400'000, [](int64_t) { return 0; }).size(), 2U);
}

}  // namespace
}  // namespace tarn
