// Answers JSON requests with our C++ client, as the Java driver does with Fluss's. samples.py says
// how values are written.
#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <fluss.hpp>
#include <iostream>
#include <nlohmann/json.hpp>

namespace {

using fluss::DataType;
using fluss::TypeId;
using Json = nlohmann::json;

void Check(const fluss::Result& result) {
  if (!result.Ok()) throw std::runtime_error(result.error_message);
}

double RealOf(const Json& json) {
  return json.is_string() ? std::stod(json.get<std::string>()) : json.get<double>();
}

fluss::Timestamp TimestampOf(const Json& json) {
  return fluss::Timestamp::FromMillisNanos(json.at(0), json.at(1));
}

fluss::ArrayWriter ArrayOf(const Json& json, const DataType& type);
fluss::MapWriter MapOf(const Json& json, const DataType& type);
fluss::GenericRow RowOf(const Json& json, const DataType& type);

template <typename Cells>
void Set(Cells& cells, size_t i, const Json& json, const DataType& type) {
  if (json.is_null()) return cells.SetNull(i);
  switch (type.id()) {
    case TypeId::Boolean:
      return cells.SetBool(i, json);
    case TypeId::BigInt:
      return cells.SetInt64(i, json);
    case TypeId::Float:
      return cells.SetFloat32(i, static_cast<float>(RealOf(json)));
    case TypeId::Double:
      return cells.SetFloat64(i, RealOf(json));
    case TypeId::Char:
    case TypeId::String:
      return cells.SetString(i, json);
    case TypeId::Binary:
    case TypeId::Bytes:
      return cells.SetBytes(i, json);
    case TypeId::Date:
      return cells.SetDate(i, fluss::Date::FromDays(json));
    case TypeId::Time:
      return cells.SetTime(i, fluss::Time::FromMillis(json));
    case TypeId::Timestamp:
      return cells.SetTimestampNtz(i, TimestampOf(json));
    case TypeId::TimestampLtz:
      return cells.SetTimestampLtz(i, TimestampOf(json));
    case TypeId::Decimal:
      return cells.SetDecimal(i, json);
    case TypeId::Array:
      return cells.SetArray(i, ArrayOf(json, type));
    case TypeId::Map:
      return cells.SetMap(i, MapOf(json, type));
    case TypeId::Row:
      return cells.SetRow(i, RowOf(json, type));
    default:
      return cells.SetInt32(i, json);
  }
}

// These two know the types that the samples have in maps.

void SetKey(fluss::MapWriter& map, const Json& json, const DataType& type) {
  if (type.id() == TypeId::String) return map.SetKeyString(json);
  map.SetKeyInt32(json);
}

void SetValue(fluss::MapWriter& map, const Json& json, const DataType& type) {
  if (json.is_null()) return map.SetValueNull();
  switch (type.id()) {
    case TypeId::Decimal:
      return map.SetValueDecimal(json);
    case TypeId::Timestamp:
      return map.SetValueTimestamp(TimestampOf(json));
    case TypeId::Array:
      return map.SetValueArray(ArrayOf(json, type));
    case TypeId::Map:
      return map.SetValueMap(MapOf(json, type));
    case TypeId::Row:
      return map.SetValueRow(RowOf(json, type));
    default:
      return map.SetValueInt32(json);
  }
}

fluss::ArrayWriter ArrayOf(const Json& json, const DataType& type) {
  fluss::ArrayWriter array(json.size(), *type.element_type());
  for (size_t i = 0; i < json.size(); ++i) Set(array, i, json[i], *type.element_type());
  return array;
}

fluss::MapWriter MapOf(const Json& json, const DataType& type) {
  fluss::MapWriter map(json.size(), *type.key_type(), *type.value_type());
  for (const Json& entry : json) {
    SetKey(map, entry.at(0), *type.key_type());
    SetValue(map, entry.at(1), *type.value_type());
    map.Commit();
  }
  return map;
}

fluss::GenericRow RowOf(const Json& json, const DataType& type) {
  fluss::GenericRow row(type.field_count());
  for (size_t i = 0; i < json.size(); ++i) Set(row, i, json[i], *type.field_type(i));
  return row;
}

/// A row of the table, from the values of the named columns.
fluss::GenericRow TableRow(const Json& json, const fluss::Schema& schema,
                           const std::vector<std::string>& names) {
  fluss::GenericRow row(schema.columns.size());
  for (size_t i = 0; i < json.size(); ++i) {
    const auto column = std::ranges::find(schema.columns, names.at(i), &fluss::Column::name);
    const auto position = static_cast<size_t>(column - schema.columns.begin());
    Set(row, position, json[i], schema.columns.at(position).data_type);
  }
  return row;
}

Json RealJson(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  return value;
}

Json ValueJson(const fluss::Value& value) {
  if (value.IsNull()) return nullptr;
  Json parts = Json::array();
  switch (value.Type()) {
    case TypeId::Boolean:
      return value.GetBool();
    case TypeId::BigInt:
      return value.GetInt64();
    case TypeId::Float:
      return RealJson(value.GetFloat32());
    case TypeId::Double:
      return RealJson(value.GetFloat64());
    case TypeId::Char:
    case TypeId::String:
      return value.GetString();
    case TypeId::Binary:
    case TypeId::Bytes:
      return value.GetBytes();
    case TypeId::Date:
      return value.GetDate().days_since_epoch;
    case TypeId::Time:
      return value.GetTime().millis_since_midnight;
    case TypeId::Timestamp:
    case TypeId::TimestampLtz:
      return {value.GetTimestamp().epoch_millis, value.GetTimestamp().nano_of_millisecond};
    case TypeId::Decimal:
      return value.GetDecimalString();
    case TypeId::Array:
      for (size_t i = 0; i < value.Size(); ++i) parts.push_back(ValueJson(value.At(i)));
      return parts;
    case TypeId::Map:
      for (size_t i = 0; i < value.Size(); ++i)
        parts.push_back(Json::array({ValueJson(value.KeyAt(i)), ValueJson(value.ValueAt(i))}));
      return parts;
    case TypeId::Row:
      for (size_t i = 0; i < value.FieldCount(); ++i) parts.push_back(ValueJson(value.Field(i)));
      return parts;
    default:
      return value.GetInt32();
  }
}

template <typename Row>
Json RowJson(const Row& row) {
  Json values = Json::array();
  for (size_t i = 0; i < row.FieldCount(); ++i) values.push_back(ValueJson(row.GetValue(i)));
  return values;
}

Json RecordJson(const fluss::TableBucket& bucket, const fluss::ScanRecord& record) {
  static constexpr std::array kChanges{"+A", "+I", "-U", "+U", "-D"};
  const Json partition = bucket.partition_id ? Json(*bucket.partition_id) : Json();
  return {{"bucket", {bucket.table_id, partition, bucket.bucket_id}},
          {"offset", record.offset},
          {"time", record.timestamp},
          {"change", kChanges.at(static_cast<size_t>(record.change_type))},
          {"row", RowJson(record.row)}};
}

void Write(fluss::Table& table, const Json& request) {
  const fluss::Schema schema = table.GetTableInfo().schema;
  std::vector<std::string> names;
  names.reserve(schema.columns.size());
  for (const fluss::Column& column : schema.columns) names.push_back(column.name);

  if (!table.HasPrimaryKey()) {
    fluss::AppendWriter writer;
    Check(table.NewAppend().CreateWriter(writer));
    for (const Json& json : request.at("rows")) Check(writer.Append(TableRow(json, schema, names)));
    return Check(writer.Flush());
  }
  fluss::UpsertWriter writer;
  Check(table.NewUpsert().CreateWriter(writer));
  for (const Json& json : request.at("rows")) {
    const fluss::GenericRow row = TableRow(json, schema, names);
    Check(request.value("delete", false) ? writer.Delete(row) : writer.Upsert(row));
  }
  Check(writer.Flush());
}

/// From the "starts" on, until "count" records have come and a poll brings no more.
Json ReadLog(fluss::Table& table, const Json& request) {
  fluss::TableScan scan = table.NewScan();
  if (request.contains("columns")) scan.ProjectByName(request["columns"]);
  fluss::LogScanner scanner;
  Check(scan.CreateLogScanner(scanner));
  for (const Json& start : request.at("starts")) {
    const Json& bucket = start.at(0);
    Check(bucket.at(1).is_null()
              ? scanner.Subscribe(bucket.at(2), start.at(1))
              : scanner.SubscribePartitionBuckets(bucket.at(1), bucket.at(2), start.at(1)));
  }
  Json found = Json::array();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  while (std::chrono::steady_clock::now() < deadline) {
    fluss::ScanRecords polled;
    Check(scanner.Poll(30, polled));
    if (polled.IsEmpty() && found.size() >= request.at("count").get<size_t>()) break;
    for (const fluss::TableBucket& bucket : polled.Buckets())
      for (const auto& record : polled.Records(bucket)) found.push_back(RecordJson(bucket, record));
  }
  return found;
}

Json Lookup(fluss::Table& table, const Json& keys) {
  const fluss::TableInfo info = table.GetTableInfo();
  fluss::Lookuper lookuper;
  Check(table.NewLookup().CreateLookuper(lookuper));
  Json found = Json::array();
  for (const Json& key : keys) {
    fluss::LookupResult row;
    Check(lookuper.Lookup(TableRow(key, info.schema, info.primary_keys), row));
    Json& rows = found.emplace_back(Json::array());
    if (row.Found()) rows.push_back(RowJson(row));
  }
  return found;
}

Json PrefixLookup(fluss::Table& table, const Json& keys, const std::vector<std::string>& columns) {
  const fluss::Schema schema = table.GetTableInfo().schema;
  fluss::PrefixLookuper lookuper;
  Check(table.NewPrefixLookup(columns, lookuper));
  Json found = Json::array();
  for (const Json& key : keys) {
    fluss::PrefixLookupResult result;
    Check(lookuper.PrefixLookup(TableRow(key, schema, columns), result));
    Json& rows = found.emplace_back(Json::array());
    for (size_t i = 0; i < result.Size(); ++i) rows.push_back(RowJson(result.GetRow(i)));
  }
  return found;
}

Json PartitionIds(fluss::Connection& connection, const fluss::TablePath& path) {
  fluss::Admin admin;
  Check(connection.GetAdmin(admin));
  std::vector<fluss::PartitionInfo> partitions;
  Check(admin.ListPartitionInfos(path, partitions));
  Json ids = Json::object();
  for (const auto& partition : partitions) ids[partition.partition_name] = partition.partition_id;
  return ids;
}

Json Answer(fluss::Connection& connection, const Json& request) {
  const std::string call = request.at("call");
  if (call == "connect") {
    fluss::Configuration settings;
    settings.bootstrap_servers = request.at("server");
    Check(fluss::Connection::Create(settings, connection));
    return nullptr;
  }
  fluss::Table table;
  Check(connection.GetTable({"fluss", request.at("table")}, table));
  if (call == "write") {
    Write(table, request);
    return nullptr;
  }
  if (call == "readLog") return ReadLog(table, request);
  if (call == "lookup") {
    return request.contains("by") ? PrefixLookup(table, request.at("keys"), request["by"])
                                  : Lookup(table, request.at("keys"));
  }
  if (call == "partitions") return PartitionIds(connection, table.GetTablePath());
  if (call != "tableInfo") throw std::runtime_error("unknown call: " + call);
  const fluss::TableInfo info = table.GetTableInfo();
  return {
      {"id", info.table_id}, {"buckets", info.num_buckets}, {"partitioned", info.is_partitioned}};
}

void Serve() {
  fluss::Connection connection;
  for (std::string line; std::getline(std::cin, line);) {
    Json answer;
    try {
      answer = {{"result", Answer(connection, Json::parse(line))}};
    } catch (const std::exception& error) {
      answer = {{"error", error.what()}};
    }
    std::cout << answer << '\n' << std::flush;
  }
}

}  // namespace

int main() {
  try {
    Serve();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
