// What people write: DDL, filters, configuration, CSV and JSON.

#include <arrow/record_batch.h>

#include "samples.h"
#include "targets.h"
#include "tarn/iceberg/hadoop_catalog.h"
#include "tarn/lake/rows/row_filter.h"
#include "tarn/model/table_json.h"
#include "tarn/node/config.h"
#include "tarn/paimon/catalog.h"
#include "tarn/scan/filter_text.h"
#include "tarn/sql/script.h"
#include "tarn/sql/statement.h"
#include "tarn/store/local_object_store.h"
#include "tarn/store/memory_disk.h"
#include "tarn/textio/change_reader.h"
#include "tarn/textio/inference.h"
#include "tarn/textio/unpacker.h"

namespace tarn::fuzz {
namespace {

constexpr const char* kDefinitions[] = {
    "(id BIGINT NOT NULL COMMENT 'it''s', at TIMESTAMP_LTZ(3), `a b` MAP<STRING, ARRAY<ROW<x "
    "DECIMAL(20, 2), y CHAR(3)>>>, WATERMARK FOR at AS at - INTERVAL '5' SECOND) COMMENT 'c' "
    "DISTRIBUTED BY (id) INTO 4 BUCKETS WITH ('table.datalake.enabled' = 'true', 'table.log.ttl' = "
    "'7d', 'table.datalake.iceberg.partition-spec' = 'days(at), bucket(16, id), truncate[4](id)', "
    "'iceberg.format-version' = '3')",
    "(day STRING, k INT, n BIGINT, PRIMARY KEY (day, k) NOT ENFORCED) PARTITIONED BY (day) WITH "
    "('table.auto-partition.enabled' = 'true', 'table.auto-partition.time-unit' = 'day', "
    "'table.auto-partition.time-zone' = 'Europe/Oslo', 'table.merge-engine' = 'aggregation', "
    "'fields.n.agg' = 'sum', 'bucket.num' = '2')",
    "(k INT, at TIMESTAMP(6), b BINARY(4), PRIMARY KEY (k)) WITH ('table.datalake.format' = "
    "'paimon', 'table.datalake.paimon.partition-spec' = 'day(at)', 'paimon.bucket' = '-1', "
    "'paimon.target-file-size' = '1 mb', 'table.merge-engine' = 'versioned', "
    "'table.merge-engine.versioned.ver-column' = 'at')"};

/// What CREATE TABLE asks of a definition, short of any I/O.
Status CheckDefinition(TableDescriptor table) {
  table.schema.AssignFieldIds();
  table.bucket_count = std::max(table.bucket_count, 1);
  ARROW_RETURN_NOT_OK(ValidateDescriptor(table));
  const std::string json = TableToJson(table);
  Require(TableToJson(Must(TableFromJson(json))) == json, "a table's JSON reads back");
  (void)sql::ParseScript(sql::CreateTableText({"db", "t"}, table));
  MemoryDisk disk;
  const ManualExecutor time;
  SeededRandom random(1);
  const auto store = MakeLocalObjectStore(disk, random);
  (void)iceberg::MakeHadoopCatalog({*store, time, random}, "/lake")->Plan(table);
  (void)paimon::MakeCatalog({*store, time, random}, "/lake")->Plan(table);
  return Status::OK();
}

Inputs DdlSeeds() {
  Inputs seeds{
      "CREATE DATABASE IF NOT EXISTS d COMMENT 'x' WITH ('a' = 'b'); USE d; SHOW TABLES FROM d; "
      "ALTER DATABASE d RESET ('a'); DROP DATABASE IF EXISTS d CASCADE -- the end",
      "ALTER TABLE IF EXISTS d.t ADD (c TIME(3), e VARCHAR(9)); ALTER TABLE t SET ('k' = 'v'); /* "
      "*/ ALTER TABLE t ADD IF NOT EXISTS PARTITION (day = '1', n = 2); SHOW PARTITIONS t; SHOW "
      "CREATE TABLE t; DESCRIBE t; DROP TABLE t PURGE"};
  for (const char* definition : kDefinitions)
    seeds.push_back(std::string("CREATE TABLE t ") + definition);
  return seeds;
}

Status RunDdl(std::string_view input) {
  sql::SplitScript(input);
  sql::EndsWithSemicolon(input);
  ARROW_ASSIGN_OR_RAISE(const auto statements, sql::ParseScript(input));
  for (const sql::Statement& statement : statements) {
    if (const auto* create = std::get_if<sql::CreateTable>(&statement.body))
      ARROW_RETURN_NOT_OK(CheckDefinition(create->descriptor));
  }
  return Status::OK();
}

Inputs TableJsonSeeds() {
  Inputs seeds{WithChoice(1, DatabaseToJson({"comment", {{"a", "b"}}})),
               WithChoice(2, OffsetsToJson({{{kNoPartition, BucketNumber(1)}, Offset(7)},
                                            {{PartitionId(9), BucketNumber(0)}, Offset(1)}}))};
  for (const char* definition : kDefinitions)
    seeds.push_back(WithChoice(0, TableToJson(TableOf(definition))));
  return seeds;
}

Status RunTableJson(std::string_view input) {
  const size_t choice = TakeChoice(input, 3);
  if (choice == 1) return DatabaseFromJson(input).status();
  if (choice == 2) return OffsetsFromJson(input).status();
  ARROW_ASSIGN_OR_RAISE(TableDescriptor table, TableFromJson(input));
  return CheckDefinition(std::move(table));
}

const TableDescriptor& TableOfEveryType() {
  static const TableDescriptor kTable = TableOf(
      "(id BIGINT, ok BOOLEAN, s STRING, price DECIMAL(20, 2), ratio FLOAT, day DATE, t TIME(3), "
      "at TIMESTAMP(9), b BYTES, parts MAP<STRING, ARRAY<ROW<n TINYINT>>>, PRIMARY KEY (id))");
  return kTable;
}

Inputs FilterSeeds() {
  return {"id > -5 AND s IN ('x', 'it''s') AND price <= 1.25 AND ok = true AND b IS NOT NULL",
          "`ratio` <> 1e3 AND day >= '2026-01-31' AND at < '2026-01-31T12:00:00.5' AND t = "
          "'01:02:03' AND id NOT IN (1, 2)"};
}

Status RunFilter(std::string_view input) {
  const std::vector<Field>& columns = TableOfEveryType().schema.columns;
  static const RowsPtr kSample = [&] {
    SeededRandom random(5);
    return RandomBatch(random, columns, 8);
  }();
  ARROW_ASSIGN_OR_RAISE(const Filter filter, ParseFilter(input, columns));
  const RowsPtr rows = Must(FilterRows(kSample, filter));
  for (int64_t row = 0; row < rows->num_rows(); ++row) {
    Require(MayPass(filter,
                    [&](int column) {
                      return ValueBounds::Exactly(DatumAt(*rows->column(column), row));
                    }),
            "bounds prune no row that passes");
  }
  return Status::OK();
}

Inputs ConfigSeeds() {
  return {
      "data.dir: /data\nlog:\n  segment.file-size: 15gb\nlogging.format: "
      "json\nkv.snapshot.interval: 10 "
      "min\n"
      "remote.data.dir: s3://bucket/tarn\ns3: {endpoint: 'http://127.0.0.1:1', access-key: a, "
      "secret-key: b}\n"
      "datalake.format: iceberg\ndatalake.iceberg.warehouse: /lake\nzookeeper.address: &a x\n"
      "cluster.etcd.endpoints: http://127.0.0.1:2\n",
      "bind.listeners: A://[::1]:1, B://127.0.0.1:2\nadvertised.listeners: A://localhost:3\n"
      "security.protocol.map: A:SASL\nauthorizer.enabled: true\nsuper.users: User:a\n"
      "security.sasl.plain.jaas.config: "
      "'org.apache.fluss.security.auth.sasl.plain.PlainLoginModule "
      "required user_a=\"b\";'\nhttp.listener: 127.0.0.1:4\n"};
}

/// It only checks the settings: nothing is opened or dialled.
Status RunConfig(std::string_view input) {
  // Such a marker has a file read, which must not be one that the fuzzer names.
  if (input.find("ory:") != std::string_view::npos) return Status::Cancelled("it names a file");
  ARROW_ASSIGN_OR_RAISE(const Properties values, ParseConfigYaml(std::string(input), "the input"));
  return ServerConfig::From(values).status();
}

const Properties& InputFlagsNumbered(size_t choice) {
  static const Properties kFlags[] = {{},
                                      {{"format", "csv"}, {"date-order", "dmy"}},
                                      {{"format", "json"}},
                                      {{"format", "debezium-json"}}};
  return kFlags[choice % std::size(kFlags)];
}

Inputs TextSeeds() {
  const std::string json =
      R"({"id":1,"ok":true,"s":"\u00e9","price":"1.25","ratio":1e3,"day":"2026-01-31",)"
      R"("t":"01:02:03","at":"2026-01-31T12:00:00.5","b":"AAE=","parts":{"k":[{"n":1},null]}})";
  return {
      WithChoice(
          0,
          "id,ok,s,price,at\r\n1,true,\"a \"\"b\"\"\n\",1.25,2026-01-31 12:00:00\r\n2,,NULL,,\r\n"),
      WithChoice(21, "A title\nid;price;day;t\n1;1.234,50;31/01/2026;1:02 PM\n"),
      WithChoice(0, std::string("\xff\xfei\0d\0\n\0"
                                "7\0\n\0",
                                12)),
      WithChoice(0, json),
      WithChoice(42, "[" + json + ",\n" + json + "]"),
      WithChoice(3, R"({"op":"u","before":{"id":2},"after":{"id":1,"s":"x"}})")};
}

/// The choice also says how many bytes arrive at a time.
Status RunText(std::string_view input) {
  const size_t choice = TakeChoice(input, 256);
  const InputOptions options = Must(InputOptions::From(InputFlagsNumbered(choice)));
  const std::vector<Field>& columns = TableOfEveryType().schema.columns;
  (void)InferColumns(input, true, options);
  std::vector<Values> rows;
  ChangeReader changes(TableOfEveryType(), options, {[&](const Values& row, bool, const auto&) {
                         rows.emplace_back(row.begin(), row.begin() + std::ssize(columns));
                         return Status::OK();
                       }});
  const auto feed = [&](const auto& content) { return changes.Feed(content); };
  // With no folder for a copy, Parquet and Arrow files are refused. Their parsers are Arrow's.
  const auto unpacker = Unpacker::Make(options, {feed, feed}, "", "/dev/null");
  const size_t step = choice < 4 ? input.size() : choice / 4;
  for (size_t at = 0; at < input.size(); at += step)
    ARROW_RETURN_NOT_OK(unpacker->Feed(input.substr(at, step)));
  ARROW_RETURN_NOT_OK(unpacker->Feed(""));
  Must(BatchOf(columns, rows)->ValidateFull());
  return Status::OK();
}

}  // namespace

const Target kDdl{"ddl", DdlSeeds, RunDdl, 1000};
const Target kTableJson{"table-json", TableJsonSeeds, RunTableJson, 500};
const Target kFilters{"filters", FilterSeeds, RunFilter, 1000};
const Target kConfig{"config", ConfigSeeds, RunConfig, 500};
const Target kText{"text", TextSeeds, RunText, 1000};

}  // namespace tarn::fuzz
