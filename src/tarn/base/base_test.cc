#include <atomic>
#include <future>
#include <semaphore>

#include "tarn/base/address.h"
#include "tarn/base/calendar.h"
#include "tarn/base/hash.h"
#include "tarn/base/options.h"
#include "tarn/base/testing.h"
#include "tarn/base/text.h"

namespace tarn {
namespace {

TEST(HashTest, MatchesPublishedVectors) {
  EXPECT_EQ(Crc32c("123456789"), 0xe3069283U);
  EXPECT_EQ(Crc32c("6789", Crc32c("12345")), 0xe3069283U);
  EXPECT_EQ(Murmur3("iceberg"), 1210000089U);
  EXPECT_EQ(Murmur3({"\x22\0\0\0\0\0\0\0", 8}), 2017239379U);
  EXPECT_EQ(Murmur3(""), 0U);
}

TEST(BytesTest, BigEndianIsMinimalAndRoundTrips) {
  EXPECT_EQ(MinimalBigEndian(0), std::string(1, '\0'));
  EXPECT_EQ(MinimalBigEndian(-128), "\x80");
  EXPECT_EQ(MinimalBigEndian(128), std::string("\0\x80", 2));
  EXPECT_EQ(MinimalBigEndian(-129), "\xff\x7f");
  for (int shift = 0; shift < 127; ++shift) {
    for (const Int128 value : {Int128{1} << shift, -(Int128{1} << shift) - 1}) {
      EXPECT_TRUE(FromBigEndian(MinimalBigEndian(value)) == value) << shift;
    }
  }
}

TEST(BytesTest, AReaderStaysFailedPastTheEnd) {
  ByteReader reader("abc");
  EXPECT_EQ(reader.Get<uint32_t>(), 0U);
  EXPECT_EQ(reader.Take(1), "");
  EXPECT_FALSE(reader.ok());
}

TEST(CalendarTest, GoesBeyondTheRangeOfChrono) {
  const CivilDate before = CivilDate::FromDays(-1);
  EXPECT_EQ(std::tuple(before.year, before.month, before.day), std::tuple(1969, 12, 31));
  EXPECT_EQ(CivilDate::FromDays(int64_t{146'097} * 1000).year, 401'970);
}

TEST(TextTest, AnExcerptIsShortAndPrintable) {
  EXPECT_EQ(Excerpt("é\n\x1b"), "'é\\x0a\\x1b'");
  EXPECT_EQ(Excerpt("\xff"), "'\\xff'");
  EXPECT_EQ(Excerpt(std::string(1000, 'a')), "'" + std::string(80, 'a') + "...'");
}

TEST(TextTest, SuggestsOnlyWhatIsNear) {
  EXPECT_EQ(DidYouMean("Evnt", {"id", "event"}), " (did you mean 'event'?)");
  EXPECT_EQ(DidYouMean("payload", {"id", "event"}), "");
}

TEST(OptionsTest, ReadsUnitsAndRefusesOverflow) {
  EXPECT_EQ(Must(ParseDuration(" 3 MIN ")), Millis(180'000));
  EXPECT_EQ(Must(ParseDuration("250")), Millis(250));
  EXPECT_EQ(Must(ParseByteSize("1 GiB")), 1 << 30);
  for (const char* text : {"", "s", "-1s", "1.5s", "1 fortnight", "9223372036854775807d"}) {
    EXPECT_TRUE(Fails(ParseDuration(text), Code::kInvalidConfig, "not a duration")) << text;
  }
}

TEST(AddressTest, ReadsBothFamilies) {
  EXPECT_EQ(Must(Address::Parse("[::1]:9123")), (Address{"::1", 9123}));
  EXPECT_EQ((Address{"::1", 1}).ToString(), "[::1]:1");
  for (const char* text : {"host", ":1", "host:", "host:65536", "9123"}) {
    EXPECT_TRUE(Fails(Address::Parse(text), Code::kInvalidConfig, "HOST:PORT")) << text;
  }
}

TEST(StatusTest, ContextKeepsTheCause) {
  const Status status = WithContext(Error(Code::kTableExists, "x"), "y");
  EXPECT_TRUE(Fails(status, Code::kTableExists, "y: x"));
  EXPECT_EQ(CodeOf(WithContext(Status::IOError("x"), "y")), Code::kUnknown);
}

TEST(ManualExecutorTest, AClockThatIsSetBackDelaysNoTimer) {
  ManualExecutor time;
  const int64_t start = time.NowMs();
  int64_t ran_at = 0;
  time.PostAfter(Millis(200), [&] { ran_at = time.NowMs(); });
  time.Jump(Millis(-6000));
  time.Advance(Millis(200));
  EXPECT_EQ(ran_at, start - 5800);
}

TEST(ThreadPoolTest, StopFinishesReadyWorkAndDropsDelayedWork) {
  ThreadPool pool("test", 1);
  std::vector<int> ran;
  std::promise<void> due;
  pool.PostAfter(std::chrono::hours(1), [&] { ran.push_back(-1); });
  pool.Cancel(pool.PostAfter(std::chrono::minutes(1), [&] { ran.push_back(-2); }));
  pool.PostAfter(Millis(1), [&] { due.set_value(); });
  due.get_future().wait();
  pool.Post([&] {
    ran.push_back(1);
    pool.Post([&] { ran.push_back(2); });
  });
  pool.Stop();
  pool.Post([&] { ran.push_back(-3); });
  EXPECT_THAT(ran, testing::ElementsAre(1, 2));
}

TEST(ThreadPoolTest, ATaskThatWaitsLeavesItsPlaceToTheNext) {
  constexpr int kWaiting = 20;
  ThreadPool pool("test", 1, ThreadPool::Priority::kNormal, kWaiting);
  std::counting_semaphore<> released(0), ended(0);
  // The threads that one burst has needed end, and the next gets new ones.
  for (int burst = 0; burst < 3; ++burst) {
    for (int i = 0; i < kWaiting; ++i) {
      pool.Post([&] {
        const Waiting waiting;
        released.acquire();
        ended.release();
      });
    }
    pool.Post([&] { released.release(kWaiting); });
    for (int i = 0; i < kWaiting; ++i) ended.acquire();
  }
  pool.Stop();
  EXPECT_FALSE(released.try_acquire());
}

}  // namespace
}  // namespace tarn
