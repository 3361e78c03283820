// Rows, as programs set them and read them.
#include "fixture.h"

namespace {

using testing::ThrowsMessage;

TEST_F(ClientTest, RecordsComeByBucketInPollsOfLimitedSizeAndOutliveEverything) {
  config.scanner_log_max_poll_records = 7;
  Open(3);
  for (int k = 0; k < 30; ++k) Must(writer.Append(Row(k, "value " + std::to_string(k))));
  Must(writer.Flush());
  Must(table.NewScan().CreateLogScanner(scanner));
  Must(scanner.Subscribe({{0, 0}, {1, 0}, {2, 0}}));
  std::vector<fluss::ScanRecord> kept;
  std::map<int32_t, int64_t> next;
  while (kept.size() < 30) {
    fluss::ScanRecords records;
    Must(scanner.Poll(30'000, records));
    ASSERT_THAT(records.Count(), testing::AllOf(testing::Gt(0U), testing::Le(7U)));
    for (const fluss::TableBucket& bucket : records.Buckets()) {
      for (const fluss::ScanRecord& record : records.Records(bucket))
        EXPECT_EQ(kept.emplace_back(record).offset, next[bucket.bucket_id]++);
    }
    EXPECT_TRUE(records.Records({-5, 0}).Empty());
  }
  scanner = {};
  table = {};
  for (const fluss::ScanRecord& record : kept)
    EXPECT_EQ(record.row.GetString("v"), "value " + std::to_string(record.row.GetInt32(0)));
  const fluss::ScanRecord copy = kept[0];
  EXPECT_EQ(copy.row.GetString(1).data(), kept[0].row.GetString(1).data());
  EXPECT_THAT([&] { copy.row.GetInt64(0); },
              ThrowsMessage<std::runtime_error>(HasSubstr("cannot be read as BIGINT")));
  EXPECT_THAT([&] { copy.row.IsNull("vv"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("did you mean 'v'")));
}

TEST_F(ClientTest, NestedValuesComeBackFromEveryLogFormat) {
  const DataType point =
      DataType::Row({{"at", DataType::Timestamp(9)}, {"price", DataType::Decimal(30, 2)}});
  for (const char* format : {"ARROW", "INDEXED", "COMPACTED"}) {
    SCOPED_TRACE(format);
    const auto schema =
        fluss::Schema::NewBuilder()
            .AddColumn("n", DataType::Int())
            .AddColumn("m", DataType::Map(DataType::String(), DataType::Array(point)))
            .Build();
    Open(fluss::TableDescriptor::NewBuilder().SetSchema(schema).SetLogFormat(format).Build());
    fluss::GenericRow inner;
    inner.SetTimestampNtz(0, {-1, 999'999});
    inner.SetDecimal(1, "-0.005");
    fluss::ArrayWriter points(2, point);
    points.SetRow(1, std::move(inner));
    fluss::MapWriter map(1, DataType::String(), DataType::Array(point));
    map.SetKeyString("é");
    map.SetValueArray(std::move(points));
    map.Commit();
    fluss::GenericRow row = table.NewRow();
    row.Set("m", std::move(map));
    Must(writer.Append(row));
    Must(writer.Flush());

    Must(table.NewScan().ProjectByName({"m"}).CreateLogScanner(scanner));
    Must(scanner.Subscribe(0, 0));
    const fluss::Value read = Records(scanner, 1).at(0).row.GetValue(0);
    EXPECT_EQ(read.KeyAt(0).GetString(), "é");
    EXPECT_TRUE(read.ValueAt(0).At(0).IsNull());
    EXPECT_EQ(read.ValueAt(0).At(1).Field("price").GetDecimalString(), "-0.01");
    EXPECT_EQ(read.ValueAt(0).At(1).Field(0).GetTimestamp().epoch_millis, -1);
    EXPECT_EQ(read.ValueAt(0).At(1).Field(0).GetTimestamp().nano_of_millisecond, 999'999);
    EXPECT_THROW(read.ValueAt(0).At(2), std::runtime_error);
    Must(admin.DropTable(path));
  }
}

TEST_F(ClientTest, AValueThatDoesNotFitItsColumnIsRefusedByName) {
  const auto schema = fluss::Schema::NewBuilder()
                          .AddColumn("tiny", DataType::TinyInt())
                          .AddColumn("code", DataType::Char(2))
                          .AddColumn("price", DataType::Decimal(3, 1))
                          .AddColumn("day", DataType::Date())
                          .Build();
  Open(fluss::TableDescriptor::NewBuilder().SetSchema(schema).Build());
  const auto refusal = [&](const char* name, auto value) {
    fluss::GenericRow row = table.NewRow();
    row.Set(name, value);
    return writer.Append(row).error_message;
  };
  EXPECT_THAT(refusal("tiny", 128), HasSubstr("column 'tiny': 128 is out of the range of TINYINT"));
  EXPECT_THAT(refusal("code", "abc"), HasSubstr("longer than CHAR(2)"));
  EXPECT_THAT(refusal("code", "\xff"), HasSubstr("not UTF-8"));
  EXPECT_THAT(refusal("price", "99.95"), HasSubstr("out of the range"));
  EXPECT_THAT(refusal("price", "1e70"), HasSubstr("out of the range"));
  EXPECT_THAT(refusal("price", "1,5"), HasSubstr("not a decimal"));
  EXPECT_THAT(refusal("day", 1.5), HasSubstr("set as DOUBLE, but its type is DATE"));
  EXPECT_EQ(refusal("price", "99.94"), "");
  EXPECT_EQ(refusal("day", fluss::Date::FromYMD(2024, 2, 29)), "");
  EXPECT_THROW(fluss::Date::FromYMD(2023, 2, 29), std::invalid_argument);
  EXPECT_THAT(writer.Append(fluss::GenericRow(5)).error_message, HasSubstr("has 5 columns"));
}

TEST_F(ClientTest, AScannerKeepsItsColumnsAndOldRowsGetNullsInNewOnes) {
  Open(1);
  Must(table.NewScan().CreateLogScanner(scanner));
  Must(admin.AlterTable(path, {}, {{"w", DataType::Int()}}));
  fluss::AppendWriter newer;
  Must(connection.GetTable(path, table));
  Must(table.NewAppend().CreateWriter(newer));
  fluss::GenericRow row = Row(1, "new");
  row.SetInt32(2, 5);
  Must(newer.Append(row));
  Must(newer.Flush());
  Must(writer.Append(Row(2, "old")));
  Must(writer.Flush());
  Must(scanner.Subscribe(0, 0));
  EXPECT_EQ(Records(scanner, 2).at(0).row.FieldCount(), 2U);
  for (const std::vector<size_t>& columns : {std::vector<size_t>{2}, {2, 0, 1}}) {
    Must(table.NewScan().ProjectByIndex(columns).CreateLogScanner(scanner));
    Must(scanner.Subscribe(0, 0));
    EXPECT_THAT(Poll(scanner, 2), ElementsAre("5", "null"));
  }
}

TEST_F(ClientTest, AScannerTellsOfADroppedPartitionOnceAndGoesOn) {
  fluss::TableDescriptor descriptor = Described(1);
  descriptor.partition_keys = {"v"};
  Open(descriptor);
  Must(writer.AppendArrowBatch(Rows(R"([[1, "a"], [2, "b"]])")));
  Must(writer.Flush());
  EXPECT_THAT(writer.Append(Row(3, "a/b")).error_message, HasSubstr("a/b"));
  std::vector<fluss::PartitionInfo> partitions;
  Must(admin.ListPartitionInfos(path, partitions));
  Must(table.NewScan().CreateLogScanner(scanner));
  EXPECT_THAT(scanner.Subscribe(0, 0).error_message, HasSubstr("is partitioned"));
  for (const auto& partition : partitions)
    Must(scanner.SubscribePartitionBuckets(partition.partition_id, 0, 0));
  EXPECT_THAT(Poll(scanner, 2), testing::UnorderedElementsAre("1", "2"));
  Must(admin.DropPartition(path, {{"v", "a"}}));
  fluss::ScanRecords records;
  EXPECT_EQ(scanner.Poll(30'000, records).error_code, ErrorCode::PARTITION_NOT_EXISTS);
  Must(writer.Append(Row(4, "b")));
  EXPECT_THAT(Poll(scanner, 1), ElementsAre("4"));
}

TEST_F(ClientTest, RowsWithNoKeyStickToABucketOrAreDealtOut) {
  config.writer_batch_timeout_ms = 3'600'000;
  for (const auto& [assigner, most] : {std::pair("sticky", 8), std::pair("round_robin", 2)}) {
    config.writer_bucket_no_key_assigner = assigner;
    fluss::TableDescriptor descriptor = Described(4);
    descriptor.bucket_keys.clear();
    Open(descriptor);
    for (int k = 0; k < 8; ++k) Must(writer.Append(Row(k, "")));
    Must(writer.Flush());
    std::unordered_map<int32_t, int64_t> ends;
    Must(admin.ListOffsets(path, {0, 1, 2, 3}, fluss::OffsetSpec::Latest(), ends));
    EXPECT_EQ(std::max({ends[0], ends[1], ends[2], ends[3]}), most);
    Must(admin.DropTable(path));
  }
}

TEST_F(ClientTest, ALimitScanGivesTheLastRowsAcrossBatches) {
  Open(1);
  for (const char* rows : {R"([[1, "a"], [2, "b"]])", R"([[3, "c"], [4, "d"]])"}) {
    Must(writer.AppendArrowBatch(Rows(rows)));
    Must(writer.Flush());
  }
  fluss::BatchScanner last;
  fluss::ArrowRecordBatches batches;
  Must(table.NewScan().ProjectByName({"v"}).Limit(3).CreateBucketBatchScanner(
      {table.GetTableInfo().table_id, 0}, last));
  Must(last.CollectAllBatches(batches));
  std::vector<std::string> values;
  AddFirstColumn(batches, values);
  EXPECT_THAT(values, ElementsAre("b", "c", "d"));
  EXPECT_EQ(batches[0]->GetBaseOffset(), 1);
}

}  // namespace
