#include "tarn/record/split.h"

#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>

#include "tarn/record/testing.h"

namespace tarn {
namespace {

TEST(SplitRowsTest, EachPartOfSlicedPiecesIsWhatArrowWouldTake) {
  const auto schema = arrow::schema({{"b", arrow::boolean()},
                                     {"t", arrow::int8()},
                                     {"i", arrow::int32()},
                                     {"d", arrow::float64()},
                                     {"m", arrow::decimal128(20, 2)},
                                     {"f", arrow::fixed_size_binary(3)},
                                     {"s", arrow::utf8()},
                                     {"l", arrow::list(arrow::utf8())}});
  const RowsPtr source = RowsOf(schema, R"([
      [true, 1, 10, 0.5, "1.25", "abc", "", ["x", null]],
      [false, 2, 20, -0.0, "-7.00", "def", "a longer text than sixteen bytes", []],
      [null, null, null, null, null, null, null, null],
      [true, 4, 40, 4.5, "0.01", "ghi", "é", ["y"]]])");
  SeededRandom random(1);
  for (int trial = 0; trial < 200; ++trial) {
    arrow::RecordBatchVector pieces(1 + random.Below(9));
    for (RowsPtr& piece : pieces) {
      const auto first = static_cast<int64_t>(random.Below(4));
      piece = source->Slice(first, static_cast<int64_t>(random.Below(5)));
    }
    const RowsPtr whole = Must(ConcatenateRows(pieces));
    const uint32_t groups = 1 + random.Below(12);
    std::vector<uint32_t> group_of_row;
    std::map<uint32_t, std::vector<int64_t>> expected;
    for (int64_t row = 0; row < whole->num_rows(); ++row)
      expected[group_of_row.emplace_back(random.Below(groups))].push_back(row);

    Must(SplitRows(pieces, group_of_row, groups, [&](uint32_t group, const RowsPtr& part) {
      const std::vector<int64_t> rows = expected.at(group);
      expected.erase(group);
      const arrow::Int64Array positions(std::ssize(rows), arrow::Buffer::Wrap(rows));
      const RowsPtr taken = Must(arrow::compute::Take(whole, positions)).record_batch();
      EXPECT_TRUE(part->Equals(*taken)) << part->ToString() << "is not\n" << taken->ToString();
      return part->ValidateFull();
    }));
    EXPECT_TRUE(expected.empty());
  }
}

}  // namespace
}  // namespace tarn
