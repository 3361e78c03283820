// Tables and nodes, as the console shows them.

#include <nlohmann/json.hpp>

#include "tarn/model/table_options.h"
#include "tarn/server/http_call.h"

namespace tarn {
namespace {

Json LakeSummary(const Table& table, const TableFigures::Lake& figures) {
  const auto freshness = std::chrono::duration<double>(
      table_option::kLakeFreshness.Duration(table.info.descriptor.properties));
  const bool is_stuck = !table.lake->tiering->state().error.ok();
  const bool is_behind = figures.lag_seconds > 2 * freshness.count() + 30;
  Json lake{
      {"format", Lakes::FormatOf(table.info.descriptor)},
      {"location", table.lake->location},
      {"layout", table.lake->layout.mirrored ? "mirrored" : "independent"},
      {"partition_spec", table.lake->layout.partition_spec},
      {"mode", table.lake->layout.mode},
      {"freshness_seconds", freshness.count()},
      {"state", is_stuck                                          ? "stuck"
                : !figures.error.ok() || !figures.warning.empty() ? "attention"
                : is_behind                                       ? "behind"
                                                                  : "healthy"},
      // As text, since JavaScript would round it.
      {"snapshot_id", figures.snapshot_id ? Json(std::to_string(*figures.snapshot_id)) : Json()},
      {"lag_rows", figures.lag_rows},
      {"lag_seconds", figures.lag_seconds},
      {"rows_only_in_lake", figures.rows_only_in_lake},
      {"set_aside_rows", figures.set_aside_rows},
      {"failed_rounds", figures.failed_rounds},
      {"warning", figures.warning},
      {"last_error", nullptr}};
  if (const Status& error = figures.error.ok() ? figures.last_error : figures.error; !error.ok()) {
    lake["last_error"] = {{"message", error.message()},
                          {"remedy", RemedyOf(error)},
                          {"is_current", !figures.error.ok()},
                          {"time_ms", (is_stuck || figures.error.ok()) && figures.last_error_ms > 0
                                          ? Json(figures.last_error_ms)
                                          : Json()}};
  }
  return lake;
}

Json TableSummary(Monitor& monitor, const Table& table, size_t samples) {
  const TableFigures figures = monitor.Measure(table);
  const auto past = monitor.HistoryOf(table.info.id);
  Json history = Json::array();
  for (const Monitor::Sample& sample : std::span(past).last(std::min(samples, past.size()))) {
    history.push_back({{"time_ms", sample.time_ms},
                       {"rows_per_second", sample.rows_per_second},
                       {"lag_rows", sample.lag_rows},
                       {"lag_seconds", sample.lag_seconds}});
  }
  return {{"database", table.info.path.database},
          {"name", table.info.path.table},
          {"kind", table.HasPrimaryKey() ? "primary-key" : "log"},
          {"rows_written", figures.offsets},
          {"log_bytes", figures.log_bytes},
          {"held_bytes", figures.held_bytes},
          {"lake", figures.lake ? LakeSummary(table, *figures.lake) : Json()},
          {"history", std::move(history)}};
}

}  // namespace

Result<HttpResponse> GetTables(const HttpCall& call) {
  constexpr size_t kSamples = 30;
  Json tables = Json::array();
  for (const TablePtr& table : call.VisibleTables())
    tables.push_back(TableSummary(call.monitor, *table, kSamples));
  return JsonResponse({{"tables", std::move(tables)}});
}

Result<HttpResponse> GetTable(const HttpCall& call) {
  ARROW_ASSIGN_OR_RAISE(const TablePtr table, call.services.tables.Find(call.path));
  const TableDescriptor& descriptor = table->info.descriptor;
  Json columns = Json::array();
  for (const Field& column : descriptor.schema.columns)
    columns.push_back(
        {{"name", column.name}, {"type", column.type.ToSql()}, {"comment", column.comment}});
  Properties options = descriptor.properties;
  options.insert(descriptor.custom_properties.begin(), descriptor.custom_properties.end());
  Json detail = TableSummary(call.monitor, *table, Monitor::kMaxSamples);
  detail.update({{"comment", descriptor.comment},
                 {"columns", std::move(columns)},
                 {"primary_key", descriptor.schema.primary_key},
                 {"bucket_keys", descriptor.bucket_keys},
                 {"buckets", descriptor.bucket_count},
                 {"partition_keys", descriptor.partition_keys},
                 {"partitions", table->IsPartitioned() ? table->partition_ids.size() : 0},
                 {"log_ttl", table_option::kLogTtl.Text(descriptor.properties)},
                 {"options", options}});
  return JsonResponse(detail);
}

Result<HttpResponse> GetNodes(const HttpCall& call) {
  const Ownership& ownership = call.services.ownership;
  std::map<int32_t, int64_t> buckets;
  for (const TablePtr& table : call.services.tables.All()) {
    for (const auto& [id, partition] : table->partitions) {
      for (int32_t bucket = 0; bucket < table->info.descriptor.bucket_count; ++bucket) {
        if (const auto owner = ownership.OwnerOf({table->info.id, {id, bucket}}))
          ++buckets[owner->node];
      }
    }
  }
  Json nodes = Json::array();
  for (const NodeInfo& node : ownership.Nodes()) {
    Json listeners = Json::object();
    for (const auto& [name, address] : node.addresses) listeners[name] = address.ToString();
    nodes.push_back({{"id", node.id}, {"listeners", listeners}, {"buckets", buckets[node.id]}});
  }
  const NodeFigures figures = call.monitor.MeasureNode();
  return JsonResponse({{"nodes", std::move(nodes)},
                       {"self",
                        {{"id", ownership.Self().id},
                         {"version", TARN_VERSION},
                         {"started_ms", figures.started_ms},
                         {"disk_bytes", figures.disk_bytes},
                         {"disk_free_bytes", figures.free_disk_bytes},
                         {"resident_bytes", figures.resident_bytes}}}});
}

}  // namespace tarn
