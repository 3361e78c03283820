// The C++ client against a real server, named by TARN_SERVER. test_client.py runs these tests.
#pragma once

#include <cstdlib>
#include <string>
#include <vector>

#include <arrow/api.h>
#include <arrow/json/from_string.h>
#include <gmock/gmock.h>
#include <fluss.hpp>

using fluss::DataType;
using fluss::ErrorCode;
using testing::ElementsAre;
using testing::HasSubstr;

inline void Must(const fluss::Result& result) {
  if (!result.Ok()) throw std::runtime_error(result.error_message);
}

class ClientTest : public testing::Test {
 protected:
  /// The columns k and v, bucketed by k.
  static fluss::TableDescriptor Described(int buckets) {
    const auto schema = fluss::Schema::NewBuilder()
                            .AddColumn("k", DataType::Int().NotNull())
                            .AddColumn("v", DataType::String(), "a value")
                            .Build();
    return fluss::TableDescriptor::NewBuilder()
        .SetSchema(schema)
        .SetBucketCount(buckets)
        .SetBucketKeys({"k"})
        .Build();
  }

  void Open(int buckets) { Open(Described(buckets)); }

  void Open(const fluss::TableDescriptor& descriptor) {
    const char* server = std::getenv("TARN_SERVER");
    ASSERT_NE(server, nullptr);
    config.bootstrap_servers = server;
    Must(fluss::Connection::Create(config, connection));
    Must(connection.GetAdmin(admin));
    Must(admin.CreateTable(path, descriptor));
    Must(connection.GetTable(path, table));
    Must(table.HasPrimaryKey() ? table.NewUpsert().CreateWriter(upserts)
                               : table.NewAppend().CreateWriter(writer));
  }

  static fluss::GenericRow Row(int k, const std::string& v) {
    fluss::GenericRow row;
    row.SetInt32(0, k);
    row.SetString(1, v);
    return row;
  }

  std::shared_ptr<arrow::RecordBatch> Rows(const std::string& json) {
    const auto type = arrow::struct_(table.GetArrowSchema()->fields());
    return *arrow::RecordBatch::FromStructArray(*arrow::json::ArrayFromJSONString(type, json));
  }

  static void AddFirstColumn(const fluss::ArrowRecordBatches& batches,
                             std::vector<std::string>& values) {
    for (const auto& batch : batches) {
      const auto column = batch->GetArrowRecordBatch()->column(0);
      for (int64_t i = 0; i < column->length(); ++i)
        values.push_back((*column->GetScalar(i))->ToString());
    }
  }

  /// The values of the first column that the scanner gives, until there are `count`.
  static std::vector<std::string> Poll(fluss::LogScanner& from, size_t count) {
    std::vector<std::string> values;
    for (int idle = 0; values.size() < count && idle < 30;) {
      fluss::ArrowRecordBatches batches;
      Must(from.PollRecordBatch(1000, batches));
      idle += batches.Empty() ? 1 : 0;
      AddFirstColumn(batches, values);
    }
    return values;
  }

  static std::vector<fluss::ScanRecord> Records(fluss::LogScanner& from, size_t count) {
    std::vector<fluss::ScanRecord> all;
    for (int idle = 0; all.size() < count && idle < 30;) {
      fluss::ScanRecords records;
      Must(from.Poll(1000, records));
      idle += records.IsEmpty() ? 1 : 0;
      all.insert(all.end(), records.begin(), records.end());
    }
    return all;
  }

  const fluss::TablePath path{"fluss",
                              testing::UnitTest::GetInstance()->current_test_info()->name()};
  fluss::Configuration config;
  fluss::Connection connection;
  fluss::Admin admin;
  fluss::Table table;
  fluss::AppendWriter writer;
  fluss::UpsertWriter upserts;
  fluss::LogScanner scanner;
};
