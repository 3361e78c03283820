#include "tarn/lake/rows/row_order.h"

#include <cmath>

#include "tarn/record/testing.h"
#include "tarn/store/memory_disk.h"

namespace tarn {
namespace {

using KeyedRows = std::vector<std::pair<int64_t, int64_t>>;

RowsPtr BatchOfPairs(std::span<const std::pair<int64_t, int64_t>> rows) {
  const auto builder = Must(BatchBuilder::Make(
      arrow::schema({arrow::field("key", arrow::int64()), arrow::field("n", arrow::int64())})));
  for (const auto& [key, n] : rows) EXPECT_TRUE(builder->Append({key, n}).ok());
  return Must(builder->Finish());
}

class RowOrderTest : public testing::Test {
 protected:
  /// In batches of up to 9 rows, some of them empty.
  RowSource SourceOf(KeyedRows rows) {
    return [this, rows = std::move(rows), next = size_t{0}]() mutable -> Result<RowsPtr> {
      if (next == rows.size()) return nullptr;
      const size_t count = std::min<size_t>(random_.Next() % 10, rows.size() - next);
      return BatchOfPairs(std::span(rows).subspan(std::exchange(next, next + count), count));
    };
  }

  KeyedRows RandomRows(size_t count) {
    KeyedRows rows(count);
    for (auto& row : rows) row = {static_cast<int64_t>(random_.Next() % 40) - 20, numbered_++};
    return rows;
  }

  static KeyedRows ByKey(KeyedRows rows) {
    std::ranges::stable_sort(rows, {}, &KeyedRows::value_type::first);
    return rows;
  }

  Result<KeyedRows> Drain(const RowSource& source) {
    KeyedRows rows;
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const RowsPtr batch, source());
      if (batch == nullptr) return rows;
      spilled_ = std::max(spilled_, SpillFiles());
      for (int64_t i = 0; i < batch->num_rows(); ++i) {
        rows.emplace_back(std::get<int64_t>(DatumAt(*batch->column(0), i)),
                          std::get<int64_t>(DatumAt(*batch->column(1), i)));
      }
    }
  }

  size_t SpillFiles() { return disk_.List("/spill").ValueOr({}).size(); }

  SeededRandom random_{1};
  MemoryDisk disk_;
  SpillSpace space_{{&disk_, "/spill"}, 20'000, 3};
  std::atomic<bool> stop_ = false;
  int64_t numbered_ = 0;
  size_t spilled_ = 0;
};

TEST_F(RowOrderTest, AMergeKeepsTheOrderOfRunsAndFewOfThemOpen) {
  for (size_t count = 0; count < 14; ++count) {
    const auto token = std::make_shared<int>();
    std::vector<LazyRun> runs;
    KeyedRows all;
    for (size_t i = 0; i < count; ++i) {
      const KeyedRows rows = ByKey(RandomRows(random_.Next() % 4 * 20));
      all.insert(all.end(), rows.begin(), rows.end());
      runs.emplace_back([&, rows] {
        EXPECT_LE(token.use_count(), 3);
        return RowSource([token, source = SourceOf(rows)] { return source(); });
      });
    }
    EXPECT_EQ(Must(Drain(MergeRuns(runs, KeysByColumns({0}), space_, stop_))), ByKey(all));
    EXPECT_EQ(SpillFiles(), 0U);
  }
  EXPECT_GT(spilled_, 0U);
}

TEST_F(RowOrderTest, ASortIsStableInMemoryAndThroughSpills) {
  for (const size_t count : {0, 1, 30, 1500}) {
    const KeyedRows rows = RandomRows(count);
    EXPECT_EQ(Must(Drain(SortRows(SourceOf(rows), KeysByColumns({0}), space_, stop_))),
              ByKey(rows));
    EXPECT_EQ(spilled_ > 0, count > 30);
    EXPECT_EQ(SpillFiles(), 0U);
  }
}

TEST_F(RowOrderTest, AFlippedBitInASpilledRunIsAnError) {
  for (int flip = 0; flip < 100; ++flip) {
    const RowSource rows = SourceOf(RandomRows(500));
    const RowSource flipping = [&]() -> Result<RowsPtr> {
      ARROW_ASSIGN_OR_RAISE(RowsPtr next, rows());
      if (next != nullptr) return next;
      const std::string path = "/spill/" + Must(disk_.List("/spill")).at(0);
      std::string bytes = Must(ReadFile(disk_, path));
      char& byte = bytes[random_.Below(bytes.size())];
      byte = static_cast<char>(byte ^ 1 << random_.Below(8));
      Must(WriteFile(disk_, path, bytes));
      return nullptr;
    };
    EXPECT_TRUE(Fails(Drain(SortRows(flipping, KeysByColumns({0}), space_, stop_)), Code::kCorrupt,
                      "came back damaged"));
  }
}

TEST_F(RowOrderTest, AnUnsortedRunAndAStopAreErrors) {
  const LazyRun run = [&] { return SourceOf(RandomRows(50)); };
  EXPECT_TRUE(Fails(Drain(MergeRuns({run}, KeysByColumns({0}), space_, stop_)), Code::kCorrupt,
                    "out of order"));
  {
    const RowSource sorted = SortRows(SourceOf(RandomRows(500)), KeysByColumns({0}), space_, stop_);
    Must(sorted());
    stop_ = true;
    EXPECT_TRUE(Fails(sorted(), Code::kCancelled, "stopped"));
  }
  EXPECT_EQ(SpillFiles(), 0U);
}

TEST(SortKeysTest, FollowTheOrderOfValues) {
  using std::string;
  const std::pair<std::shared_ptr<arrow::DataType>, std::vector<Datum>> ascending[] = {
      {arrow::int64(),
       {Datum(), INT64_MIN, int64_t{-257}, int64_t{-256}, int64_t{-2}, int64_t{-1}, int64_t{0},
        int64_t{1}, int64_t{255}, int64_t{256}, INT64_MAX}},
      {arrow::float64(), {Datum(), -HUGE_VAL, -1.5, -0.0, 0.0, 1e-300, HUGE_VAL, std::nan("")}},
      {arrow::decimal128(38, 0),
       {Datum(), -(Int128{1} << 70), Int128{-1}, Int128{0}, Int128{1} << 63, Int128{1} << 64}},
      {arrow::binary(),
       {Datum(), string(), string(1, '\0'), string(2, '\0'), string("\1"), string("a"),
        string("a\0", 2), string("ab"), string("\xff")}}};
  for (const auto& [type, values] : ascending) {
    const auto builder =
        Must(BatchBuilder::Make(arrow::schema({arrow::field("a", type), arrow::field("b", type)})));
    for (const Datum& a : values) {
      for (const Datum& b : values) ASSERT_TRUE(builder->Append({a, b}).ok());
    }
    const auto keys = Must(KeysByColumns({0, 1})(*Must(builder->Finish())));
    EXPECT_TRUE(std::ranges::adjacent_find(keys, std::greater_equal()) == keys.end()) << *type;
  }
}

TEST_F(RowOrderTest, AZCurveFillsOneQuadrantAfterAnotherWhateverTheRanges) {
  KeyedRows grid;
  for (int64_t i = 0; i < 64; ++i) grid.emplace_back(i % 8, i / 8 * 1'000'000);
  const SortKeys keys = Must(KeysByZOrder({0, 1}, *BatchOfPairs(grid)));
  const KeyedRows rows = Must(Drain(SortRows(SourceOf(grid), keys, space_, stop_)));
  ASSERT_EQ(rows.size(), 64U);
  for (int64_t i = 0; i < 64; ++i)
    EXPECT_EQ(rows[i].first / 4 * 2 + rows[i].second / 4'000'000, i / 16);
}

}  // namespace
}  // namespace tarn
