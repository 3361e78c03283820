#include "tarn/serde/cast.h"

#include <cmath>

#include <arrow/array.h>
#include <arrow/extension/uuid.h>
#include <arrow/json/from_string.h>

#include "tarn/base/testing.h"
#include "tarn/serde/numbers.h"

namespace tarn {
namespace {

using arrow::TimeUnit;
using ArrowType = std::shared_ptr<arrow::DataType>;

ArrayDataPtr Values(const ArrowType& type, const std::string& json) {
  return Must(arrow::json::ArrayFromJSONString(type, json))->data();
}

testing::AssertionResult Gives(const Result<ArrayDataPtr>& cast, const ArrowType& type,
                               const std::string& json) {
  const auto array = arrow::MakeArray(Must(cast));
  Must(array->ValidateFull());
  if (array->Equals(arrow::MakeArray(Values(type, json)))) return testing::AssertionSuccess();
  return testing::AssertionFailure() << *array->type() << " " << *array;
}

template <typename Type>
testing::AssertionResult IsRefused(const ArrayDataPtr& values, const Type& type, int64_t row,
                                   std::string_view cause, const CastOptions& options = {}) {
  int64_t refused = -1;
  auto fails = Fails(CastArray(values, type, options, &refused), Code::kInvalid, cause);
  if (!fails || refused == row) return fails;
  return testing::AssertionFailure() << "the refused row is " << refused;
}

struct Conversion {
  ArrowType from, to;
  std::string fitting, result;
  std::string unfit, cause;
};

std::vector<Conversion> Conversions() {
  const auto millis = arrow::timestamp(TimeUnit::MILLI), micros = arrow::timestamp(TimeUnit::MICRO);
  return {
      {arrow::int64(), arrow::int8(), "-128", "-128", "300", "300"},
      {arrow::uint64(), arrow::int64(), "7", "7", "9223372036854775808", "not in range"},
      {arrow::int64(), arrow::float64(), "9007199254740992", "9007199254740992", "9007199254740993",
       "not a valid DOUBLE"},
      {arrow::float64(), arrow::float32(), "0.5", "0.5", "0.1", "'0.1' is not a valid FLOAT"},
      {arrow::float64(), arrow::int32(), "-5.0", "-5", "5.5", "not a valid INT"},
      {arrow::float64(), arrow::decimal128(3, 2), "0.1", R"("0.10")", "0.125", "DECIMAL(3, 2)"},
      {arrow::decimal128(30, 2), arrow::float64(), R"("0.10")", "0.1",
       R"("12345678901234567890.12")", "not a valid DOUBLE"},
      {arrow::decimal128(5, 2), arrow::decimal128(5, 1), R"("1.10")", R"("1.1")", R"("1.11")",
       "loss"},
      {arrow::binary(), arrow::fixed_size_binary(2), R"("ab")", R"("ab")", R"("abc")", "width"},
      {millis, micros, "-1", "-1000", "9223372036854775807", "too far from 1970"},
      {micros, arrow::timestamp(TimeUnit::NANO), "1", "1000", "-9223372036854776", "1678 to 2261"},
      {micros, millis, "-2000", "-2", "-2001", "more than 3 digits"},
      {millis, arrow::date32(), "-86400000", "-1", "1", "has a time of day"},
      {arrow::time64(TimeUnit::NANO), arrow::time32(TimeUnit::SECOND), "2000000000", "2", "1",
       "more than 0 digits"},
  };
}

TEST(CastTest, AValueArrivesExactlyOrItsRowIsRefusedAtAnyDepth) {
  const auto nested = [](const ArrowType& type) {
    return arrow::list(arrow::struct_({{"m", arrow::map(arrow::utf8(), type)}}));
  };
  const auto row = [](const std::string& value) {
    return fmt::format(R"([null, [[["j", null], ["k", {}]]]])", value);
  };
  for (const auto& [from, to, fitting, result, unfit, cause] : Conversions()) {
    SCOPED_TRACE(from->ToString() + " to " + to->ToString());
    const auto flat = Values(from, fmt::format("[{0}, null, {1}, null, {0}]", fitting, unfit));
    EXPECT_TRUE(IsRefused(flat, to, 2, cause));
    EXPECT_TRUE(Gives(CastArray(flat->Slice(3, 2), to), to, "[null, " + result + "]"));

    const auto deep =
        Values(nested(from), fmt::format("[[], {0}, {1}, null, {0}]", row(fitting), row(unfit)));
    EXPECT_TRUE(IsRefused(deep, nested(to), 2, cause));
    EXPECT_TRUE(IsRefused(deep->Slice(1, 3), nested(to), 1, cause));
    // The slice's child still has the value that does not fit.
    EXPECT_TRUE(
        Gives(CastArray(deep->Slice(3, 2), nested(to)), nested(to), "[null, " + row(result) + "]"));
  }
}

TEST(CastTest, WhatNeedsNoChangeIsShared) {
  const auto row = [](const char* name, const char* zone, const ArrowType& integer) {
    return arrow::struct_({{name, arrow::list(arrow::utf8())},
                           {"t", arrow::timestamp(TimeUnit::MICRO, zone)},
                           {"i", integer}});
  };
  const auto given = Values(row("a", "", arrow::int8()), R"([[["x"], 1, 2], null])");
  const auto cast = Must(CastArray(given, row("b", "UTC", arrow::int32())));
  EXPECT_TRUE(Gives(cast, row("b", "UTC", arrow::int32()), R"([[["x"], 1, 2], null])"));
  EXPECT_EQ(cast->buffers, given->buffers);
  EXPECT_EQ(cast->child_data[0]->buffers, given->child_data[0]->buffers);
  EXPECT_EQ(cast->child_data[0]->child_data[0], given->child_data[0]->child_data[0]);
  EXPECT_EQ(cast->child_data[1]->buffers, given->child_data[1]->buffers);
}

TEST(CastTest, TimesRoundTowardsThePastOnlyWhenAsked) {
  const auto nanos = Values(arrow::timestamp(TimeUnit::NANO), "[0, -1, 199999999]");
  const DataType tenths{TypeKind::kTimestamp, true, 1};
  EXPECT_TRUE(IsRefused(nanos, tenths, 1, "more than 1 digits"));
  EXPECT_TRUE(Gives(CastArray(nanos, tenths, {.rounds_times_down = true}), tenths.ToArrow(),
                    "[0, -100, 100]"));

  const auto first = Values(nanos->type, "[-9223372036854775808]");
  const auto micros =
      Must(CastArray(first, arrow::timestamp(TimeUnit::MICRO), {.rounds_times_down = true}));
  EXPECT_TRUE(Gives(CastArray(micros, nanos->type, {.restores_first_nanosecond = true}),
                    nanos->type, "[-9223372036854775808]"));
}

TEST(CastTest, AColumnsOwnLimitsHoldInsideNestedValues) {
  const DataType type = DataType::Map({TypeKind::kChar, false, 2}, {TypeKind::kTime, false, 6});
  const auto maps = [](const std::string& entry) {
    return Values(arrow::map(arrow::utf8(), arrow::time64(TimeUnit::MICRO)),
                  R"([null, [["éé", 0]], [)" + entry + "]]");
  };
  Must(CastArray(maps(R"(["a", 86399999999])"), type));
  EXPECT_TRUE(IsRefused(maps(R"(["abc", 0])"), type, 2, "'abc' is longer than CHAR(2)"));
  EXPECT_TRUE(IsRefused(maps(R"(["a", 86400000000])"), type, 2, "before 24:00:00"));
  EXPECT_TRUE(IsRefused(maps(R"(["a", null])"), type, 2, "its 'value' cannot be NULL"));
  Must(CastArray(maps(R"(["a", null])"), type, {.allows_nulls = true}));
}

TEST(CastTest, FieldsArePairedByPositionUnlessTheCallerPairsThem) {
  const auto ints = [](std::initializer_list<const char*> names) {
    arrow::FieldVector fields;
    for (const char* name : names) fields.push_back(arrow::field(name, arrow::int32()));
    return arrow::struct_(fields);
  };
  const auto given = Values(ints({"a", "b"}), "[[1, 2]]");
  EXPECT_TRUE(Gives(CastArray(given, ints({"b", "a"})), ints({"b", "a"}), "[[1, 2]]"));
  const CastOptions second{.match_fields = [](const auto&, const auto&) { return std::vector{1}; }};
  EXPECT_TRUE(Gives(CastArray(given, ints({"b"}), second), ints({"b"}), "[[2]]"));
  for (const ArrowType& other : {ints({"b"}), arrow::list(arrow::int32()), arrow::int32()})
    EXPECT_TRUE(IsRefused(given, other, -1, "it is struct<a: int32, b: int32>, not"));
}

TEST(CastTest, EveryEncodingOfAValueGivesThePlainOne) {
  const auto texts = arrow::list(arrow::utf8());
  for (const ArrowType& type :
       {arrow::large_list(arrow::large_utf8()), arrow::fixed_size_list(arrow::utf8_view(), 2),
        arrow::list(arrow::dictionary(arrow::int8(), arrow::utf8()))}) {
    const std::string json = R"([["a", null], null, ["a", "b"]])";
    EXPECT_TRUE(Gives(CastArray(Values(type, json), texts), texts, json)) << *type;
  }
  EXPECT_TRUE(Gives(CastArray(Values(arrow::null(), "[null]"), texts), texts, "[null]"));

  const std::string bytes = R"(["0123456789abcdef"])";
  const auto uuids = Values(arrow::fixed_size_binary(16), bytes);
  uuids->type = arrow::extension::uuid();
  EXPECT_TRUE(Gives(CastArray(uuids, arrow::binary()), arrow::binary(), bytes));

  const auto encoded = Values(arrow::dictionary(arrow::int8(), arrow::int64()), "[1, 1, 300, 1]");
  EXPECT_TRUE(IsRefused(encoded, arrow::int8(), 2, "300"));
  EXPECT_TRUE(Gives(CastArray(encoded->Slice(0, 2), arrow::int8()), arrow::int8(), "[1, 1]"));
}

TEST(CastNumberTest, OnlyARealRoundsAndNeverToZeroOrInfinity) {
  const auto cast = [](double real, const DataType& to) {
    return CastNumber(real, *arrow::float64(), to, true);
  };
  EXPECT_EQ(std::get<double>(cast(0.1, {TypeKind::kFloat}).value_or(Datum())), double{0.1F});
  for (const double real : {1e39, 1e-50}) EXPECT_FALSE(cast(real, {TypeKind::kFloat}));
  for (const double real : {0.5, 1e16, HUGE_VAL, std::nan("")})
    EXPECT_FALSE(cast(real, {TypeKind::kBigInt}));
  const DataType widest{TypeKind::kDecimal, true, 38, 0};
  EXPECT_TRUE(cast(-9e37, widest));
  for (const double real : {1e38, 1e300, 5e-324}) EXPECT_FALSE(cast(real, widest));
}

}  // namespace
}  // namespace tarn
