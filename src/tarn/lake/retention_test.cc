#include "tarn/lake/retention.h"

#include "tarn/base/testing.h"

namespace tarn {
namespace {

constexpr int64_t kTestDayMs = 86'400'000;
constexpr int64_t kFebruary2026 = 20'485;  ///< Its first day.

TableDescriptor RetainedTable() {
  TableDescriptor table;
  table.schema.columns = {{"region", {TypeKind::kString}},
                          {"dt", {TypeKind::kString}},
                          {"order_day", {TypeKind::kInt}},
                          {"born", {TypeKind::kDate}},
                          {"ts", {TypeKind::kTimestamp, true, 3}}};
  table.properties = {{"table.datalake.partition-retention", "7d"}};
  return table;
}

auto RetentionBy(std::string_view spec, const TableDescriptor& table = RetainedTable()) {
  return PartitionRetention::Of(table, Must(ParsePartitionSpec(spec)));
}

/// Whether the value expires at just the instant when the cut-off reaches February 2026.
bool EndsWithJanuary(std::string_view spec, const Datum& value,
                     const TableDescriptor& table = RetainedTable()) {
  const auto retention = Must(RetentionBy(spec, table));
  const int64_t now = (kFebruary2026 + 7) * kTestDayMs;
  return retention && retention->HasExpired(value, now) && !retention->HasExpired(value, now - 1);
}

TEST(RetentionTest, APartitionExpiresWhenItsLastInstantDoes) {
  EXPECT_TRUE(EndsWithJanuary("days(ts)", kFebruary2026 - 1));
  EXPECT_TRUE(EndsWithJanuary("hours(ts)", kFebruary2026 * 24 - 1));
  EXPECT_TRUE(EndsWithJanuary("months(ts)", int64_t{56} * 12));
  EXPECT_TRUE(EndsWithJanuary("born", kFebruary2026 - 1));
  EXPECT_TRUE(EndsWithJanuary("ts", kFebruary2026 * kTestDayMs - 1));
  EXPECT_TRUE(EndsWithJanuary("order_day", int64_t{20260131}));
  for (const char* text : {"2026-01-31", "20260131", "2026/01/31", "2026013123", "2026-01-31T23"})
    EXPECT_TRUE(EndsWithJanuary("region, dt", std::string(text))) << text;
}

TEST(RetentionTest, WhatIsNoDateIsKept) {
  const PartitionRetention retention = Must(RetentionBy("dt")).value_or(PartitionRetention());
  EXPECT_FALSE(retention.HasExpired(Datum(), INT64_MAX));
  for (const char* text : {"", "latest", "2026", "200105", "2026-1-31", "2026-02-30", "31-01-2026",
                           "01022011", "2026-01-31x", "2026013124", "-2026013"})
    EXPECT_FALSE(retention.HasExpired(std::string(text), INT64_MAX)) << text;
}

TEST(RetentionTest, AnAutomaticKeyHasAnyNameAndUnit) {
  TableDescriptor table = RetainedTable();
  table.partition_keys = {"region"};
  table.properties["table.auto-partition.enabled"] = "true";
  EXPECT_TRUE(EndsWithJanuary("dt, region", std::string("202601"), table));
  const PartitionRetention retention =
      Must(RetentionBy("region", table)).value_or(PartitionRetention());
  for (const auto& [text, expired] :
       {std::pair("2025", true), {"2026", false}, {"20254", true}, {"2026-Q1", false}})
    EXPECT_EQ(retention.HasExpired(std::string(text), kFebruary2026 * kTestDayMs), expired) << text;
}

TEST(RetentionTest, ATimeTransformDecidesBeforeOtherDates) {
  EXPECT_TRUE(EndsWithJanuary("dt, born, months(ts)", int64_t{56} * 12));
}

TEST(RetentionTest, IsRefusedWhereItCannotWork) {
  for (const char* spec : {"", "region", "bucket(4, ts)", "truncate(4, dt)"})
    EXPECT_TRUE(Fails(RetentionBy(spec), Code::kInvalidConfig, "partitioned by time")) << spec;
  TableDescriptor table = RetainedTable();
  table.schema.primary_key = {"region"};
  EXPECT_TRUE(Fails(RetentionBy("days(ts)", table), Code::kInvalidConfig, "is for log tables"));
  table.properties.begin()->second = "0s";
  EXPECT_TRUE(Fails(RetentionBy("days(ts)", table), Code::kInvalidConfig, "above zero"));
  table.properties.clear();
  EXPECT_FALSE(Must(RetentionBy("", table)).has_value());
}

}  // namespace
}  // namespace tarn
