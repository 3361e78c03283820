#include "tarn/lake/rows/spill_file.h"

#include "tarn/record/testing.h"
#include "tarn/store/memory_disk.h"

namespace tarn {
namespace {

class SpillFileTest : public testing::Test {
 protected:
  static RowsPtr Batch(int number) {
    return RowsOf(arrow::schema({{"n", arrow::int32()}, {"s", arrow::utf8()}}),
                  fmt::format(R"([[{}, "{}"], [null, null]])", number, std::string(50'000, 'x')));
  }

  MemoryDisk disk_;
  const Scratch scratch_{&disk_, "/spill"};
};

TEST_F(SpillFileTest, BatchesComeBackInAnyOrderWhileItIsWrittenAndAfterwards) {
  for (const SpillOptions options :
       {SpillOptions{}, SpillOptions{.compresses = true}, SpillOptions{.paces_writes = true}}) {
    auto file = Must(SpillFile::Create(scratch_, options));
    std::vector<SpillTicket> tickets;
    for (int i = 0; i < 20; ++i) {
      tickets.push_back(Must(file->Put(*Batch(i))));
      for (const int earlier : {i, i / 2})
        EXPECT_TRUE(Must(file->Get(tickets[earlier]))->Equals(*Batch(earlier)));
    }
    Must(file->Close());
    for (int i = 19; i >= 0; --i) EXPECT_TRUE(Must(file->Get(tickets[i]))->Equals(*Batch(i)));
    EXPECT_EQ(file->bytes() < 50'000, options.compresses);
    file.reset();
    EXPECT_TRUE(Must(disk_.List("/spill")).empty());
  }
}

TEST_F(SpillFileTest, OnlyAPacedFileIsSynced) {
  for (const bool is_paced : {false, true}) {
    int syncs = 0;
    disk_.FailWhen([&](std::string_view action, const std::string&) {
      syncs += action == "sync" ? 1 : 0;
      return false;
    });
    const auto file = Must(SpillFile::Create(scratch_, {.paces_writes = is_paced}));
    Must(file->PutBytes(std::string(17 << 20, 'x')));
    Must(file->Close());
    EXPECT_EQ(syncs > 0, is_paced);
    disk_.FailWhen(nullptr);
  }
}

TEST_F(SpillFileTest, EveryChangedOrMissingByteIsNoticed) {
  const auto file = Must(SpillFile::Create(scratch_, {}));
  const SpillTicket ticket = Must(file->PutBytes("spilled"));
  Must(file->Close());
  const std::string path = "/spill/" + Must(disk_.List("/spill")).at(0);
  const std::string whole = Must(ReadFile(disk_, path));
  EXPECT_EQ(Must(file->GetBytes(ticket))->ToString(), "spilled");
  for (size_t at = 0; at < whole.size(); ++at) {
    for (const std::string& damaged :
         {whole.substr(0, at), std::string(whole).replace(at, 1, "?")}) {
      Must(WriteFile(disk_, path, damaged));
      EXPECT_TRUE(Fails(file->GetBytes(ticket), Code::kCorrupt, "came back damaged"));
    }
  }
}

}  // namespace
}  // namespace tarn
