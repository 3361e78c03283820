#include "tarn/log/writer_table.h"

#include <map>
#include <vector>

#include "tarn/base/random.h"
#include "tarn/base/testing.h"
#include "tarn/log/testing.h"

namespace tarn {
namespace {

std::string WritersBatch(int64_t writer, int32_t sequence, Offset offset = {},
                         int64_t time_ms = 0) {
  std::string batch = OpaqueBatch(1, "x", writer, sequence);
  StampBatch(batch, offset, time_ms);
  return batch;
}

WriterTable Reloaded(const WriterTable& table) {
  std::string bytes;
  table.Encode(bytes);
  ByteReader reader(bytes);
  WriterTable decoded = WriterTable::Decode(reader);
  EXPECT_TRUE(reader.ok() && reader.remaining() == 0);
  return decoded;
}

TEST(WriterTableTest, EveryWriterThatHasNotExpiredIsKnownWithItsLastBatches) {
  struct Known {
    int64_t time_ms = 0;
    std::vector<Offset> offsets;  ///< By sequence.
  };
  SeededRandom random(1);
  WriterTable table;
  std::map<int64_t, Known> model;
  for (int64_t step = 1; step <= 6000; ++step) {
    const auto id = static_cast<int64_t>(random.Below(random.Below(2) == 0 ? 40 : 1500));
    Known& known = model[id];
    const auto sequence = static_cast<int32_t>(known.offsets.size());
    known.time_ms = step;
    table.Record(BatchView(WritersBatch(id, sequence, known.offsets.emplace_back(step), step)));
    if (step % 1000 != 0) continue;

    const auto expired =
        std::erase_if(model, [&](const auto& entry) { return entry.second.time_ms < step - 2500; });
    ASSERT_EQ(table.Expire(step - 2500), expired > 0);
    if (step % 2000 == 0) table = Reloaded(table);
    for (int64_t other = 0; other < 1500; ++other)
      ASSERT_EQ(table.Knows(other), model.contains(other));
    for (const auto& [writer, own] : model) {
      const auto next = static_cast<int32_t>(own.offsets.size());
      ASSERT_FALSE(Must(table.Check(BatchView(WritersBatch(writer, next)))));
      for (int32_t old = std::max(next - 6, 0); old < next; ++old) {
        const auto checked = table.Check(BatchView(WritersBatch(writer, old)));
        ASSERT_EQ(checked.ok(), old != next - 6);
        ASSERT_TRUE(!checked.ok() || *checked == std::optional(own.offsets[old]));
      }
    }
  }
}

TEST(WriterTableTest, AShortLivedWriterTakesAFewBytes) {
  constexpr int64_t kWriters = 3000;
  WriterTable table;
  for (int64_t i = 0; i < kWriters; ++i)
    table.Record(BatchView(WritersBatch((int64_t{1} << 40) + i, 0, Offset(10 * i), 60'000 * i)));
  std::string bytes;
  table.Encode(bytes);
  EXPECT_LT(std::ssize(bytes), 7 * kWriters);
  EXPECT_LT(static_cast<int64_t>(table.bytes()), 8 * kWriters);
}

TEST(WriterTableTest, TheWritersOfFormat1AreRead) {
  std::string bytes;
  Put<int64_t>(bytes, kNoWriter);
  Put<uint32_t>(bytes, 1);
  Put<int64_t>(bytes, 7);
  Put<int64_t>(bytes, 1000);
  Put<uint8_t>(bytes, 2);
  for (const int32_t sequence : {INT32_MAX, 0}) {
    Put(bytes, sequence);
    Put(bytes, Offset(sequence == 0 ? 20 : 10));
  }
  ByteReader reader(bytes);
  const WriterTable table = Reloaded(WriterTable::Decode(reader));
  EXPECT_TRUE(Must(table.Check(BatchView(WritersBatch(7, INT32_MAX)))) ==
              std::optional(Offset(10)));
  EXPECT_TRUE(Must(table.Check(BatchView(WritersBatch(7, 0)))) == std::optional(Offset(20)));
  EXPECT_FALSE(Must(table.Check(BatchView(WritersBatch(7, 1)))));
}

TEST_F(LogTest, WithTooManyWritersNewOnesWaitAndNoneIsForgottenEarly) {
  options.max_writer_bytes = 1000;
  Must(Start());
  for (int64_t writer = 0; writer < 300; ++writer) Must(Append(OpaqueBatch(1, "x", writer, 0)));
  Must(log->WriteCheckpointNow());
  const std::string newcomer = OpaqueBatch(1, "new", 300, 0);
  EXPECT_TRUE(Fails(Append(newcomer), Code::kOverloaded, "server.writer-id.expiration-time"));
  EXPECT_EQ(Must(Append(newcomer, BucketNumber(1))), 0);
  EXPECT_EQ(Must(Append(OpaqueBatch(1, "x", 0, 0))), 0);
  EXPECT_EQ(Must(Append(OpaqueBatch(1, "y", 0, 1))), 300);

  time.Jump(std::chrono::hours(2));
  options.writer_expiry = std::chrono::hours(1);
  Must(Start());
  Must(log->WriteCheckpointNow());
  EXPECT_EQ(Must(Append(newcomer)), 301);
  EXPECT_EQ(Must(Bodies()).size(), 302U);
}

}  // namespace
}  // namespace tarn
