#include "tarn/lake/rows/partition_buckets.h"

#include <arrow/record_batch.h>

#include "tarn/base/testing.h"
#include "tarn/lake/rows/row_filter.h"

namespace tarn {
namespace {

/// Each row has a bucket, the partition's value and an offset.
NamedOffsets EndsOfRows(const DataType& key, const std::vector<std::vector<Datum>>& rows) {
  const auto builder = Must(BatchBuilder::Make(
      ToArrowSchema({{"b", {TypeKind::kInt}}, {"k", key}, {"o", {TypeKind::kBigInt}}})));
  for (const std::vector<Datum>& row : rows) Must(builder->Append(row));
  NamedOffsets ends;
  Must(RaiseOffsets(SourceOf({Must(builder->Finish())}), ends));
  return ends;
}

TEST(PartitionBucketsTest, ATimeNamesOnePartitionInAnyUnit) {
  const NamedOffsets expected{{{"1970-01-01-00-00-01_5", BucketNumber(2)}, Offset(8)}};
  for (const auto& [precision, count] : {std::pair(3, int64_t{1500}), {6, 1'500'000}}) {
    const DataType type{TypeKind::kTimestamp, true, precision};
    EXPECT_EQ(EndsOfRows(type, {{int64_t{2}, count, int64_t{7}}}), expected);
  }
}

TEST(PartitionBucketsTest, ZerosOfEitherSignStayApartAndRowsWithNoPlaceDoNotCount) {
  const NamedOffsets expected{{{"0_0", BucketNumber(0)}, Offset(4)},
                              {{"-0_0", BucketNumber(0)}, Offset(2)}};
  EXPECT_EQ(EndsOfRows({TypeKind::kDouble}, {{int64_t{0}, 0.0, int64_t{3}},
                                             {int64_t{0}, -0.0, int64_t{1}},
                                             {Datum(), 0.0, int64_t{9}},
                                             {int64_t{0}, 0.0, Datum()}}),
            expected);
}

}  // namespace
}  // namespace tarn
