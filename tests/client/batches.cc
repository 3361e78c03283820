// Tables, and Arrow batches in and out.
#include <map>
#include <thread>

#include "fixture.h"

namespace {

TEST_F(ClientTest, DescribesWhatWasCreated) {
  Open(3);
  fluss::TableInfo info;
  Must(admin.GetTableInfo(path, info));
  EXPECT_EQ(info.num_buckets, 3);
  EXPECT_THAT(info.bucket_keys, ElementsAre("k"));
  EXPECT_FALSE(info.schema.columns[0].data_type.nullable());
  EXPECT_EQ(info.schema.columns[1].comment, "a value");

  bool exists = false;
  Must(admin.TableExists(path, exists));
  EXPECT_TRUE(exists);
  Must(admin.DropTable(path));
  EXPECT_EQ(admin.DropTable(path).error_code, ErrorCode::TABLE_NOT_EXIST);
  Must(admin.DropTable(path, true));
}

TEST_F(ClientTest, ScansFromTheMiddleOfABatchAndCanMoveBack) {
  Open(1);
  fluss::WriteResult result;
  Must(writer.AppendArrowBatch(Rows(R"([[1, "a"], [2, "b"], [3, "c"]])"), result));
  Must(result.Wait());
  Must(table.NewScan().ProjectByIndex({1, 0}).CreateRecordBatchLogScanner(scanner));
  Must(scanner.Subscribe(0, 1));
  EXPECT_THAT(Poll(scanner, 2), ElementsAre("b", "c"));
  Must(scanner.Subscribe(0, fluss::EARLIEST_OFFSET));
  EXPECT_THAT(Poll(scanner, 3), ElementsAre("a", "b", "c"));

  Must(scanner.Subscribe(0, 99));
  fluss::ArrowRecordBatches batches;
  EXPECT_EQ(scanner.PollRecordBatch(20'000, batches).error_code,
            ErrorCode::LOG_OFFSET_OUT_OF_RANGE_EXCEPTION);
}

TEST_F(ClientTest, ThreadsShareAWriterWithLittleMemoryAndEachKeepsItsOrder) {
  config.writer_buffer_memory_size = 4096;
  config.writer_batch_size = 1024;
  Open(1);
  constexpr int kEach = 300;
  std::vector<std::jthread> threads;
  for (const char* name : {"a", "b", "c"}) {
    threads.emplace_back([this, name] {
      for (int i = 0; i < kEach; ++i) {
        EXPECT_TRUE(
            writer
                .AppendArrowBatch(Rows(std::string("[[0, \"") + name + std::to_string(i) + "\"]]"))
                .Ok());
      }
    });
  }
  threads.clear();
  Must(writer.Flush());

  Must(table.NewScan().ProjectByName({"v"}).CreateRecordBatchLogScanner(scanner));
  Must(scanner.Subscribe(0, 0));
  std::map<char, int> next;
  for (const std::string& value : Poll(scanner, size_t{3} * kEach))
    EXPECT_EQ(value.substr(1), std::to_string(next[value[0]]++));
  EXPECT_EQ(next, (std::map<char, int>{{'a', kEach}, {'b', kEach}, {'c', kEach}}));
}

TEST_F(ClientTest, AWriterOutlivesItsConnectionAndFlushesWhenDestroyed) {
  config.writer_batch_timeout_ms = 3'600'000;
  Open(1);
  Must(writer.AppendArrowBatch(Rows(R"([[1, "a"]])")));
  connection = {};
  table = {};
  writer = {};
  std::unordered_map<int32_t, int64_t> offsets;
  Must(admin.ListOffsets(path, {0}, fluss::OffsetSpec::Latest(), offsets));
  EXPECT_EQ(offsets[0], 1);
}

TEST_F(ClientTest, RefusesRowsThatDoNotFit) {
  Open(2);
  const auto rows = Rows(R"([[1, "a"]])");
  EXPECT_THAT(writer.AppendArrowBatch(*rows->SelectColumns({0})).error_message,
              HasSubstr("has 1 columns"));
  EXPECT_THAT(writer.AppendArrowBatch(*rows->SelectColumns({1, 0})).error_message,
              HasSubstr("column 0"));
  EXPECT_THAT(writer.AppendArrowBatch(Rows(R"([[null, "a"]])")).error_message,
              HasSubstr("NOT NULL"));
  EXPECT_EQ(writer.AppendArrowBatch(nullptr).error_code, ErrorCode::CLIENT_ERROR);
  EXPECT_THAT(
      table.NewScan().ProjectByName({"vv"}).CreateRecordBatchLogScanner(scanner).error_message,
      HasSubstr("did you mean 'v'"));
  Must(writer.AppendArrowBatch(rows));
  Must(writer.Flush());
}

TEST_F(ClientTest, AWriterDoesNotFollowItsTableIntoARecreatedOne) {
  Open(1);
  Must(writer.AppendArrowBatch(Rows(R"([[1, "a"]])")));
  Must(writer.Flush());
  Must(admin.DropTable(path));
  Must(admin.CreateTable(
      path, fluss::TableDescriptor::NewBuilder().SetSchema(table.GetTableInfo().schema).Build()));
  Must(writer.AppendArrowBatch(Rows(R"([[2, "b"]])")));
  EXPECT_THAT(writer.Flush().error_message, HasSubstr("dropped and created again"));
  EXPECT_TRUE(writer.Flush().Ok());
}

TEST_F(ClientTest, AHandleThatWasNeverOpenedFails) {
  EXPECT_FALSE(writer.Available());
  EXPECT_EQ(writer.Flush().error_code, ErrorCode::CLIENT_ERROR);
  EXPECT_EQ(table.NewAppend().CreateWriter(writer).error_code, ErrorCode::CLIENT_ERROR);
  EXPECT_EQ(connection.GetAdmin(admin).error_code, ErrorCode::CLIENT_ERROR);
}

}  // namespace
