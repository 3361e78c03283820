#include <arrow/util/compression.h>

#include "tarn/record/arrow_layout.h"
#include "tarn/record/bucketing.h"
#include "tarn/record/testing.h"

namespace tarn {
namespace {

using testing::ElementsAre;

RowsPtr SampleRows() {
  const auto schema =
      arrow::schema({{"a", arrow::int64()},
                     {"b", arrow::map(arrow::utf8(), arrow::list(arrow::boolean()))},
                     {"c", arrow::utf8()}});
  return RowsOf(schema, R"([[1, [["k", [true, null]]], "x"], [null, null, ""], [3, [], null]])");
}

std::string Encoded(const RowsPtr& rows, arrow::Compression::type compression) {
  return Must(EncodeArrowBatch(*rows, SchemaId(1), Must(arrow::util::Codec::Create(compression))));
}

std::shared_ptr<arrow::Array> Values(const std::shared_ptr<arrow::DataType>& type,
                                     const char* json) {
  return Must(arrow::json::ArrayFromJSONString(type, json));
}

TEST(ArrowLayoutTest, EveryProjectionDecodesToItsColumns) {
  const RowsPtr rows = SampleRows();
  const ArrowLayout layout(*rows->schema());
  for (const auto compression : {arrow::Compression::UNCOMPRESSED, arrow::Compression::ZSTD}) {
    const std::string batch = Encoded(rows, compression);
    Must(layout.Check(BatchView(batch), rows->num_columns()));
    for (int mask = 1; mask < 8; ++mask) {
      std::vector<int32_t> columns;
      for (int i = 0; i < 3; ++i) {
        if ((mask >> i & 1) != 0) columns.push_back(i);
      }
      std::string projected;
      Must(layout.Project(BatchView(batch), rows->num_columns(), columns, projected));
      const RowsPtr expected = Must(rows->SelectColumns(columns));
      EXPECT_TRUE(
          Must(DecodeArrowBatch(BatchView(Must(AcceptBatch(projected))), expected->schema()))
              ->Equals(*expected));
    }
  }
}

TEST(ArrowLayoutTest, AChangedByteIsRefusedOrElseIsSafeToProjectAndDecode) {
  const RowsPtr rows = SampleRows();
  const ArrowLayout layout(*rows->schema());
  for (const auto compression : {arrow::Compression::UNCOMPRESSED, arrow::Compression::ZSTD}) {
    const std::string batch = Encoded(rows, compression);
    int refused = 0;
    for (size_t at = BatchView::kHeaderSize; at < batch.size(); ++at) {
      for (const int bits : {0x01, 0x80, 0xff}) {
        std::string changed = batch;
        changed[at] = static_cast<char>(changed[at] ^ bits);
        if (!layout.Check(BatchView(changed), rows->num_columns()).ok()) {
          ++refused;
          continue;
        }
        std::string projected;
        Must(layout.Project(BatchView(changed), rows->num_columns(), std::vector{1, 2}, projected));
        const auto decoded = DecodeArrowBatch(BatchView(changed), rows->schema());
        EXPECT_TRUE(decoded.ok() ? (*decoded)->num_rows() == 3
                                 : CodeOf(decoded.status()) == Code::kCorrupt);
      }
    }
    EXPECT_GT(refused, 500);
  }
}

TEST(BatchTest, StampingKeepsTheCrcAndAnEmptyBatchTakesAnOffset) {
  std::string batch = OpaqueBatch(0, "");
  StampBatch(batch, Offset(7), 99);
  EXPECT_EQ(Must(AcceptBatch(batch)).view(), batch);
  EXPECT_EQ(BatchView(batch).next_offset(), 8);
  EXPECT_EQ(NextSequence(INT32_MAX), 0);
}

// The hashes of the Iceberg specification's Appendix B, with the sign bit cleared.
TEST(BucketingTest, IcebergHashesMatchTheSpecification) {
  const auto hash = [](const std::shared_ptr<arrow::DataType>& type, const char* json) {
    return Must(IcebergBuckets(*Values(type, json), INT32_MAX))[0];
  };
  EXPECT_EQ(hash(arrow::int32(), "[34]"), 2017239379U);
  EXPECT_EQ(hash(arrow::decimal128(4, 2), R"(["14.20"])"), -500754589 & INT32_MAX);
  EXPECT_EQ(hash(arrow::date32(), "[17486]"), -653330422 & INT32_MAX);
  EXPECT_EQ(hash(arrow::time32(arrow::TimeUnit::SECOND), "[81068]"), -662762989 & INT32_MAX);
  EXPECT_EQ(hash(arrow::timestamp(arrow::TimeUnit::NANO), R"(["2017-11-16T22:31:08.000001001"])"),
            -1207196810 & INT32_MAX);
  EXPECT_TRUE(Fails(IcebergBuckets(*Values(arrow::float64(), "[1]"), 2), Code::kInvalid, "double"));
}

// Fluss's Java client 0.9.1 gave these, for 1,000 buckets. The last bytes of most are not ASCII.
TEST(BucketingTest, FlussBucketsMatchTheJavaClient) {
  const auto buckets = [](TypeKind kind, const char* json) {
    const TableDescriptor table{
        .schema = {{{"k", {kind}}}}, .bucket_keys = {"k"}, .bucket_count = 1000};
    return Must(
        Must(KeyHash::For(table)).BucketsOf(*RowsOf(ToArrowSchema(table.schema.columns), json)));
  };
  EXPECT_THAT(buckets(TypeKind::kString, R"([["é"], ["aé"], ["日本語"], ["plain"]])"),
              ElementsAre(798, 74, 684, 233));
  EXPECT_THAT(buckets(TypeKind::kInt, "[[-1], [128], [300], [99999]]"),
              ElementsAre(730, 18, 325, 900));
}

TEST(SplitTest, KeepsOrderWithinEachGroup) {
  const auto schema = arrow::schema({{"n", arrow::int32()}});
  std::map<uint32_t, RowsPtr> parts;
  Must(SplitRows(RowsOf(schema, "[[0], [1], [2], [3]]"), std::vector<uint32_t>{3, 0, 3, 0}, 5,
                 [&](uint32_t group, RowsPtr part) {
                   parts[group] = std::move(part);
                   return Status::OK();
                 }));
  ASSERT_EQ(parts.size(), 2U);
  EXPECT_TRUE(parts[0]->Equals(*RowsOf(schema, "[[1], [3]]")));
  EXPECT_TRUE(parts[3]->Equals(*RowsOf(schema, "[[0], [2]]")));
}

}  // namespace
}  // namespace tarn
