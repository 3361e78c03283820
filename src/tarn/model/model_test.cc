#include "tarn/base/testing.h"
#include "tarn/model/partition_spec.h"
#include "tarn/model/table_json.h"

namespace tarn {
namespace {

TEST(PartitionSpecTest, TakesEverySpelling) {
  const auto terms =
      Must(ParsePartitionSpec(" DAYS( ts ),Bucket(16, id), buckets(id,8), truncate[3](`a,``b`), "
                              "identities(\"7\"), a key, days"));
  EXPECT_EQ(terms, (std::vector<PartitionTerm>{{Transform::kDay, "ts"},
                                               {Transform::kBucket, "id", 16},
                                               {Transform::kBucket, "id", 8},
                                               {Transform::kTruncate, "a,`b", 3},
                                               {Transform::kIdentity, "7"},
                                               {Transform::kIdentity, "a key"},
                                               {Transform::kIdentity, "days"}}));
  EXPECT_TRUE(Must(ParsePartitionSpec("  ")).empty());
}

TEST(PartitionSpecTest, RefusesWhatIsMalformed) {
  for (const char* text :
       {",", "a,", "day()", "day(a, b)", "day(a) b", "`a", "bucket(-1, a)", "bucket(2147483648, a)",
        "bucket[2]", "bucket(1, 2, a)", "day(day(a))"}) {
    EXPECT_TRUE(Fails(ParsePartitionSpec(text), Code::kInvalidConfig, "")) << text;
  }
}

TEST(TableJsonTest, NumbersFieldsDepthFirstAndKeepsAClientsOwnIds) {
  const DataType row{.kind = TypeKind::kRow, .children = {{"x", {TypeKind::kInt, false}, "inner"}}};
  Schema schema{{{"a", DataType::Array(row)}, {"b", {TypeKind::kDecimal, true, 5, 2}}}};
  schema.AssignFieldIds();
  EXPECT_EQ(SchemaToJson(schema),
            R"({"columns":[{"data_type":{"element_type":{"fields":[{"description":"inner",)"
            R"("field_id":1,"field_type":{"nullable":false,"type":"INTEGER"},"name":"x"}],)"
            R"("type":"ROW"},"type":"ARRAY"},"id":0,"name":"a"},{"data_type":{"precision":5,)"
            R"("scale":2,"type":"DECIMAL"},"id":2,"name":"b"}],"highest_field_id":2,"version":1})");
  schema.columns[1].id = 9;
  EXPECT_EQ(SchemaToJson(Must(TableFromJson(TableToJson({schema}))).schema), SchemaToJson(schema));
}

TEST(TableJsonTest, OffsetsLeaveOutBucketsAtZero) {
  const BucketOffsets offsets{{{kNoPartition, BucketNumber(2)}, Offset::Max()},
                              {{PartitionId(7), BucketNumber(0)}, Offset(5)}};
  EXPECT_EQ(OffsetsToJson(offsets), R"({"-1":[0,0,9223372036854775807],"7":[5]})");
  EXPECT_EQ(Must(OffsetsFromJson(OffsetsToJson(offsets))), offsets);
  EXPECT_TRUE(Fails(OffsetsFromJson(R"({"x":[1]})"), Code::kCorrupt, "bucket offsets"));
}

TEST(NamesTest, CannotLeaveTheirDirectory) {
  for (const char* name : {"", ".", "..", "a/b", "a b", "__x", "é"}) {
    EXPECT_TRUE(Fails(ValidateTablePath({"db", name}), Code::kInvalidTable, "is invalid")) << name;
    EXPECT_TRUE(Fails(ValidateTablePath({name, "t"}), Code::kInvalidDatabase, "is invalid"))
        << name;
  }
  Must(ValidateTablePath({"_a-1", std::string(200, 'x')}));
}

}  // namespace
}  // namespace tarn
