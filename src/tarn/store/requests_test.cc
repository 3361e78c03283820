// The scheduler, and what goes through it, on a store in memory that has remote URIs.

#include <atomic>
#include <semaphore>
#include <thread>

#include <arrow/buffer.h>

#include "tarn/base/bytes.h"
#include "tarn/base/testing.h"
#include "tarn/store/immutable_objects.h"
#include "tarn/store/positioned_file.h"
#include "tarn/store/request_scheduler.h"
#include "tarn/store/uploads.h"

namespace tarn {
namespace {

using enum Attempt::Failure;

/// How often a request is sent that always fails in this way.
int TriesOf(Attempt::Failure failure, Millis timeout = Millis(1)) {
  int tries = 0;
  const Status status = Schedule({"s3://tries", "get", timeout}, [&](Attempt& attempt) {
    EXPECT_EQ(attempt.is_first, ++tries == 1);
    attempt.failure = failure;
    return Error(Code::kStorage, "no");
  });
  EXPECT_TRUE(Fails(status, Code::kStorage, "no"));
  return tries;
}

TEST(SchedulerTest, TriesAgainOnlyWhatMayPass) {
  EXPECT_EQ(TriesOf(kFinal), 1);
  EXPECT_EQ(TriesOf(kUnreachable), 4);
  EXPECT_EQ(TriesOf(kThrottled), 1);
  const std::atomic<bool> stop = true;
  const RequestScope scope(Purpose::kRound, &stop);
  EXPECT_EQ(TriesOf(kThrottled, std::chrono::hours(1)), 1);
}

TEST(SchedulerTest, MaintenanceThatHangsLeavesCapacityForTheJournalAndForOtherStores) {
  constexpr int kSent = 60, kAdmitted = 48;
  std::counting_semaphore<> entered(0), released(0);
  std::atomic<int> begun = 0;
  std::vector<std::jthread> senders;
  senders.reserve(kSent);
  for (int i = 0; i < kSent; ++i) {
    senders.emplace_back([&] {
      const RequestScope scope(Purpose::kMaintenance);
      Must(Schedule({"s3://busy", "put", Millis(1)}, [&](Attempt&) {
        ++begun;
        entered.release();
        released.acquire();
        return Status::OK();
      }));
    });
  }
  for (int i = 0; i < kAdmitted; ++i) entered.acquire();
  const auto send = [](const char* store, Purpose purpose) {
    const RequestScope scope(purpose);
    Must(Schedule({store, "put", Millis(1)}, [](Attempt&) { return Status::OK(); }));
  };
  send("s3://busy", Purpose::kJournal);
  send("s3://other", Purpose::kMaintenance);
  EXPECT_EQ(begun, kAdmitted);
  released.release(kSent);
  senders.clear();
  EXPECT_EQ(begun, kSent);
}

TEST(ConcurrentRequestsTest, NestedWorkEndsThoughItOutnumbersTheThreadsAndKeepsItsPurpose) {
  const RequestScope scope(Purpose::kRound);
  std::atomic<int> done = 0;
  Must(ForEachAtOnce("s3://b", 100, [&](size_t) {
    return ForEachAtOnce("s3://b", 100, [&](size_t) {
      done += RequestScope::Current().purpose == Purpose::kRound ? 1 : 0;
      return Status::OK();
    });
  }));
  EXPECT_EQ(done, 100 * 100);
}

/// One object for reading, whatever the URI, and puts that fail if their bytes say so.
class OneObjectStore final : public ObjectStore {
 public:
  std::string object;
  std::atomic<int64_t> requests = 0, bytes_read = 0;

  Result<std::string> Get(const std::string&) override { return ++requests, object; }
  Result<std::shared_ptr<arrow::io::RandomAccessFile>> OpenForRead(
      const std::string& uri) override {
    return std::make_shared<Reader>(*this, uri);
  }
  Status Put(const std::string&, std::string_view bytes) override {
    return bytes == "fail" ? Error(Code::kStorage, "refused") : Status::OK();
  }
  Status PutIfAbsent(const std::string&, std::string_view) override { return Unused(); }
  Result<std::shared_ptr<arrow::io::OutputStream>> OpenForWrite(const std::string&) override {
    return Unused();
  }
  Result<std::vector<std::string>> List(const std::string&, std::string_view) override {
    return Unused();
  }
  Result<std::vector<std::string>> ListTree(const std::string&) override { return Unused(); }
  Status Delete(const std::string&) override { return Unused(); }
  Status DeleteAll(const std::string&) override { return Unused(); }

 private:
  class Reader final : public PositionedFile {
   public:
    Reader(OneObjectStore& store, const std::string& uri)
        : PositionedFile(uri, std::ssize(store.object)), store_(store) {}

   private:
    Result<BufferPtr> ReadRangeAt(int64_t position, int64_t length) override {
      ++store_.requests;
      store_.bytes_read += length;
      return arrow::Buffer::FromString(store_.object.substr(position, length));
    }

    OneObjectStore& store_;
  };

  static Status Unused() { return Error(Code::kInvalid, "no test calls this"); }
};

TEST(UploadsTest, OnlyWhatTheStoreHasTakenIsCachedAndAFailureLasts) {
  OneObjectStore store;
  store.object = "stored";
  Uploads uploads(store);
  Must(uploads.Put("s3://uploads/good", "cached"));
  Must(uploads.Wait());
  (void)uploads.Put("s3://uploads/bad", "fail");
  EXPECT_TRUE(Fails(uploads.Wait(), Code::kStorage, "refused"));
  EXPECT_TRUE(Fails(uploads.Wait(), Code::kStorage, "refused"));
  EXPECT_EQ(Must(GetImmutable(store, "s3://uploads/good"))->ToString(), "cached");
  EXPECT_EQ(Must(GetImmutable(store, "s3://uploads/bad"))->ToString(), "stored");
}

TEST(ImmutableObjectsTest, AFileThatIsListedWithAnotherSizeIsFetchedAgain) {
  OneObjectStore store;
  for (const int64_t size : {10, 11, 2 << 20, 3 << 20}) {
    store.object.assign(size, static_cast<char>('a' + size % 7));
    store.requests = 0;
    for (int read = 0; read < 2; ++read) {
      const ImmutableFile file = Must(OpenImmutable(store, "s3://sizes/file", size));
      EXPECT_EQ(Must(file.input->ReadAt(size - 8, 8))->ToString(), store.object.substr(size - 8));
    }
    EXPECT_EQ(store.requests, 1);
  }
}

TEST(ReadAheadTest, GivesTheRightBytesWhateverWasPlannedAndFetchesPlannedOnesOnce) {
  constexpr int64_t kSize = 12 << 20;
  OneObjectStore store;
  SeededRandom random(1);
  while (std::ssize(store.object) < kSize) Put(store.object, random.Next());
  const auto check = [&](const ImmutableFile& file, int64_t position, int64_t length) {
    ASSERT_TRUE(std::string_view(*Must(file.input->ReadAt(position, length))) ==
                std::string_view(store.object).substr(position, length));
  };
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random.Below(limit)); };
  {
    const ImmutableFile file = Must(OpenImmutable(store, "s3://ahead/planned", kSize));
    file.read_ahead->Plan(0, {{0, 5 << 20}, {5 << 20, 1000}, {8 << 20, 3 << 20}});
    check(file, 5 << 20, 1000);
    for (int64_t at = 0; at < 5 << 20; at += 1 << 19) {
      check(file, at, 1 << 19);
      if (at < 3 << 20) check(file, (8 << 20) + at, 1 << 19);
      file.read_ahead->Advance(0);
    }
    EXPECT_EQ(store.bytes_read, (8 << 20) + 1000);
    EXPECT_EQ(store.requests, 5);
  }
  // As a damaged footer would have it: ranges that overlap, and reads that ignore them.
  for (int trial = 0; trial < 20; ++trial) {
    const ImmutableFile file = Must(OpenImmutable(store, "s3://ahead/random", kSize));
    for (int step = 0; step < 4; ++step)
      file.read_ahead->Plan(step,
                            {{below(kSize), below(kSize / 2)}, {below(kSize) - 9, below(999)}});
    for (int read = 0; read < 20; ++read) {
      check(file, below(kSize), below(1 << 20));
      file.read_ahead->Advance(static_cast<int>(below(1 + read / 4)));
    }
  }
  EXPECT_TRUE(MemoryReservation::Try(MemoryUse::kReadAhead, MemoryShareOf(MemoryUse::kReadAhead)));
}

}  // namespace
}  // namespace tarn
