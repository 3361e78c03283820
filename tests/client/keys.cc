// Primary-key tables.
#include <thread>

#include "fixture.h"

namespace {

class KeyClientTest : public ClientTest {
 protected:
  void OpenKeyed(int buckets, const std::unordered_map<std::string, std::string>& options = {}) {
    fluss::TableDescriptor descriptor = Described(buckets);
    descriptor.schema.primary_keys = {"k"};
    descriptor.properties = options;
    Open(descriptor);
    Must(table.NewLookup().CreateLookuper(lookuper));
  }

  std::string ValueOf(int k) {
    fluss::LookupResult found;
    Must(lookuper.Lookup(Row(k, ""), found));
    return found.Found() ? std::string(found.GetString("v")) : "none";
  }

  fluss::Lookuper lookuper;
};

TEST_F(KeyClientTest, ThreadsShareAWriterAndALookuperAndReadTheirOwnWrites) {
  config.writer_batch_timeout_ms = 0;
  OpenKeyed(3, {{"table.datalake.enabled", "true"}});
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int k = 0; k < 4; ++k) {
    threads.emplace_back([this, k] {
      for (int i = 0; i < 50; ++i) {
        fluss::WriteResult written;
        Must(i % 10 == 5 ? upserts.Delete(Row(k, ""), written)
                         : upserts.Upsert(Row(k, std::to_string(i)), written));
        Must(written.Wait());
        EXPECT_EQ(ValueOf(k), i % 10 == 5 ? "none" : std::to_string(i));
        if (i % 20 == k) Must(admin.SyncLake(path, 60'000));
      }
    });
  }
}

TEST_F(KeyClientTest, AFullScanIsOfOneMoment) {
  config.scanner_log_fetch_max_bytes_for_bucket = 100;
  OpenKeyed(1);
  for (int k = 0; k < 200; ++k) Must(upserts.Upsert(Row(k, "old")));
  Must(upserts.Flush());
  fluss::BatchScanner scan;
  fluss::ArrowRecordBatches batches;
  std::vector<std::string> values;
  const fluss::TableBucket bucket{table.GetTableInfo().table_id, 0};
  Must(table.NewScan().ProjectByName({"v"}).CreateBucketBatchScanner(bucket, scan));
  Must(scan.NextBatch(batches));
  AddFirstColumn(batches, values);
  ASSERT_LT(values.size(), 50U);
  for (int k = 0; k < 300; ++k) Must(upserts.Upsert(Row(k, "new")));
  Must(upserts.Flush());
  Must(scan.CollectAllBatches(batches));
  AddFirstColumn(batches, values);
  EXPECT_EQ(values, std::vector<std::string>(200, "old"));

  Must(table.NewScan().Limit(250).CreateBucketBatchScanner(bucket, scan));
  Must(scan.NextBatch(batches));
  EXPECT_EQ(batches[0]->NumRows(), 250);
}

TEST_F(KeyClientTest, ARefusedDeleteFailsItsBatchAndChangesNothing) {
  config.writer_batch_timeout_ms = 3'600'000;
  OpenKeyed(1, {{"table.delete.behavior", "DISABLE"}});
  Must(upserts.Upsert(Row(1, "a")));
  Must(upserts.Flush());
  Must(upserts.Upsert(Row(1, "b")));
  Must(upserts.Delete(Row(2, "")));
  EXPECT_EQ(upserts.Flush().error_code, ErrorCode::DELETION_DISABLED_EXCEPTION);
  EXPECT_EQ(ValueOf(1), "a");
  Must(upserts.Upsert(Row(1, "c")));
  Must(upserts.Flush());
  EXPECT_EQ(ValueOf(1), "c");
}

TEST_F(KeyClientTest, ARefusedBatchLeavesTheOtherBucketsTheirOutcomes) {
  config.writer_batch_timeout_ms = 3'600'000;
  OpenKeyed(8, {{"table.delete.behavior", "disable"}});
  Must(upserts.Delete(Row(0, "")));
  std::vector<fluss::WriteResult> written(30);
  for (int k = 0; k < 30; ++k) Must(upserts.Upsert(Row(k, "a"), written[k]));
  EXPECT_FALSE(upserts.Flush().Ok());
  for (int k = 0; k < 30; ++k) EXPECT_EQ(ValueOf(k), written[k].Wait().Ok() ? "a" : "none");
  EXPECT_GT(std::ranges::count_if(written, [](auto& result) { return result.Wait().Ok(); }), 15);
}

TEST_F(KeyClientTest, OneColumnThatWasAddedIsUpdatedAlone) {
  OpenKeyed(1, {{"table.datalake.enabled", "true"}});
  Must(upserts.Upsert(Row(1, "a")));
  Must(upserts.Flush());
  Must(admin.AlterTable(path, {}, {{"c", DataType::String()}}));
  Must(connection.GetTable(path, table));
  EXPECT_THAT(table.NewUpsert().PartialUpdateByName({"c"}).CreateWriter(upserts).error_message,
              HasSubstr("'k', which is in the primary key"));
  Must(table.NewUpsert().PartialUpdateByName({"k", "c"}).CreateWriter(upserts));
  fluss::WriteResult written;
  Must(upserts.WriteArrowBatch(Rows(R"([[1, "not sent", "c"], [2, null, "c"]])"), {}, written));
  Must(written.Wait());
  EXPECT_EQ(ValueOf(1), "a");  // By a lookuper from before the column.

  Must(table.NewScan().CreateLogScanner(scanner));
  Must(scanner.Subscribe(0, 0));
  std::vector<std::string> changes;
  for (const auto& [offset, time, change, row] : Records(scanner, 4)) {
    changes.push_back(std::to_string(static_cast<int>(change)));
    for (const char* name : {"v", "c"})
      changes.back() += row.IsNull(name) ? "-" : row.GetString(name);
  }
  EXPECT_THAT(changes, ElementsAre("1a-", "2a-", "3ac", "1-c"));
}

TEST_F(KeyClientTest, TheCallThatARefusalNamesWorks) {
  OpenKeyed(1);
  Must(upserts.Upsert(Row(1, "a")));
  Must(upserts.Flush());
  EXPECT_THAT(table.NewScan().CreateRecordBatchLogScanner(scanner).error_message,
              HasSubstr("use CreateLogScanner"));
  Must(table.NewScan().CreateLogScanner(scanner));
  Must(scanner.Subscribe(0, 0));
  EXPECT_EQ(Records(scanner, 1).at(0).row.GetString("v"), "a");

  Must(admin.DropTable(path));
  Open(1);
  fluss::GenericRow no_value(2);
  no_value.SetInt32(0, 7);
  Must(writer.Append(no_value));
  Must(writer.Flush());
  const fluss::TableBucket bucket{table.GetTableInfo().table_id, 0};
  fluss::BatchScanner scan;
  EXPECT_THAT(table.NewScan().CreateBucketBatchScanner(bucket, scan).error_message,
              HasSubstr("use a log scanner"));
  Must(table.NewScan().CreateLogScanner(scanner));
  Must(scanner.Subscribe(0, 0));
  const auto row = Records(scanner, 1).at(0).row;
  EXPECT_THAT([&] { row.GetString("v"); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("ask IsNull first")));
  EXPECT_TRUE(row.IsNull("v"));

  EXPECT_THAT(table.NewScan().Limit(1).CreateLogScanner(scanner).error_message,
              HasSubstr("use CreateBucketBatchScanner"));
  Must(table.NewScan().Limit(1).CreateBucketBatchScanner(bucket, scan));
  fluss::ArrowRecordBatches batches;
  Must(scan.CollectAllBatches(batches));
  std::vector<std::string> keys;
  AddFirstColumn(batches, keys);
  EXPECT_THAT(keys, ElementsAre("7"));
}

TEST_F(KeyClientTest, ATableThatWasCreatedAgainTakesWritesOnceItIsOpenedAgain) {
  OpenKeyed(1);
  fluss::TableDescriptor descriptor = Described(1);
  descriptor.schema.primary_keys = {"k"};
  Must(admin.DropTable(path));
  Must(admin.CreateTable(path, descriptor));
  fluss::LookupResult found;
  EXPECT_THAT(lookuper.Lookup(Row(1, ""), found).error_message, HasSubstr("open it again"));

  Must(connection.GetTable(path, table));
  Must(table.NewUpsert().CreateWriter(upserts));
  Must(table.NewLookup().CreateLookuper(lookuper));
  Must(upserts.Upsert(Row(1, "a")));
  Must(upserts.Flush());
  EXPECT_EQ(ValueOf(1), "a");
}

TEST_F(KeyClientTest, EachKindOfTableRefusesTheOthersCalls) {
  OpenKeyed(1);
  EXPECT_THAT(table.NewAppend().CreateWriter(writer).error_message, HasSubstr("takes upserts"));
  EXPECT_THAT(upserts.Upsert(fluss::GenericRow(2)).error_message, HasSubstr("cannot be null"));
  Must(admin.DropTable(path));
  fluss::LookupResult found;
  EXPECT_EQ(lookuper.Lookup(Row(1, ""), found).error_code, ErrorCode::TABLE_NOT_EXIST);
  EXPECT_THROW(found.GetString(1), std::runtime_error);
  Open(1);
  EXPECT_THAT(table.NewUpsert().CreateWriter(upserts).error_message, HasSubstr("no primary key"));
  EXPECT_THAT(table.NewLookup().CreateLookuper(lookuper).error_message,
              HasSubstr("no primary key"));
}

}  // namespace
