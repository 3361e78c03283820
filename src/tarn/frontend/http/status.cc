// Tables and nodes, as the console and the metrics show them.

#include <nlohmann/json.hpp>

#include "tarn/frontend/http/call.h"
#include "tarn/model/table_options.h"
#include "tarn/service/monitoring.h"

namespace tarn {
namespace {

Json LakeSummary(const TableInfo& table, const service::TableFigures::Lake& figures) {
  const auto freshness = std::chrono::duration<double>(
      table_option::kLakeFreshness.Duration(table.descriptor.properties));
  const bool is_behind = figures.lag_seconds > 2 * freshness.count() + 30;
  Json lake{
      {"format", figures.format},
      {"location", figures.location},
      {"layout", figures.mirrored ? "mirrored" : "independent"},
      {"partition_spec", figures.partition_spec},
      {"mode", figures.mode},
      {"freshness_seconds", freshness.count()},
      {"state", figures.is_stuck                                  ? "stuck"
                : !figures.error.ok() || !figures.warning.empty() ? "attention"
                : is_behind                                       ? "behind"
                                                                  : "healthy"},
      // As text, since JavaScript would round it.
      {"snapshot_id", figures.snapshot_id ? Json(std::to_string(*figures.snapshot_id)) : Json()},
      {"lag_rows", figures.lag_rows},
      {"lag_seconds", figures.lag_seconds},
      {"rows_only_in_lake", figures.rows_only_in_lake},
      {"set_aside_rows", figures.dead_letter_rows},
      {"failed_rounds", figures.failed_rounds},
      {"warning", figures.warning},
      {"last_error", nullptr}};
  if (const Status& error = figures.error.ok() ? figures.last_error : figures.error; !error.ok()) {
    lake["last_error"] = {
        {"message", error.message()},
        {"remedy", service::RemedyOf(figures)},
        {"is_current", !figures.error.ok()},
        {"time_ms", (figures.is_stuck || figures.error.ok()) && figures.last_error_ms > 0
                        ? Json(figures.last_error_ms)
                        : Json()}};
  }
  return lake;
}

Json TableSummary(const service::TableFigures& figures) {
  Json history = Json::array();
  for (const service::TableSample& sample : figures.history) {
    history.push_back({{"time_ms", sample.time_ms},
                       {"rows_per_second", sample.rows_per_second},
                       {"lag_rows", sample.lag_rows},
                       {"lag_seconds", sample.lag_seconds}});
  }
  return {{"database", figures.info->path.database},
          {"name", figures.info->path.table},
          {"kind", figures.info->descriptor.schema.primary_key.empty() ? "log" : "primary-key"},
          {"rows_written", figures.offsets},
          {"log_bytes", figures.log_bytes},
          {"held_bytes", figures.held_bytes},
          {"lake", figures.lake ? LakeSummary(*figures.info, *figures.lake) : Json()},
          {"history", std::move(history)}};
}

}  // namespace

Result<HttpResponse> GetTables(const HttpCall& call) {
  constexpr size_t kSamples = 30;
  ARROW_ASSIGN_OR_RAISE(const auto all, service::ListTableFigures(call.context(), kSamples).Run());
  Json tables = Json::array();
  for (const service::TableFigures& figures : all) tables.push_back(TableSummary(figures));
  return JsonResponse({{"tables", std::move(tables)}});
}

Result<HttpResponse> GetTable(const HttpCall& call) {
  ARROW_ASSIGN_OR_RAISE(const service::TableFigures figures,
                        service::GetTableFigures(call.context(), call.path).Run());
  const TableDescriptor& descriptor = figures.info->descriptor;
  Json columns = Json::array();
  for (const Field& column : descriptor.schema.columns)
    columns.push_back(
        {{"name", column.name}, {"type", column.type.ToSql()}, {"comment", column.comment}});
  Properties options = descriptor.properties;
  options.insert(descriptor.custom_properties.begin(), descriptor.custom_properties.end());
  Json detail = TableSummary(figures);
  detail.update({{"comment", descriptor.comment},
                 {"columns", std::move(columns)},
                 {"primary_key", descriptor.schema.primary_key},
                 {"bucket_keys", descriptor.bucket_keys},
                 {"buckets", descriptor.bucket_count},
                 {"partition_keys", descriptor.partition_keys},
                 {"partitions", figures.partitions},
                 {"log_ttl", table_option::kLogTtl.Text(descriptor.properties)},
                 {"options", options}});
  return JsonResponse(detail);
}

Result<HttpResponse> GetNodes(const HttpCall& call) {
  ARROW_ASSIGN_OR_RAISE(const service::NodeFigures figures,
                        service::GetNodeFigures(call.context()).Run());
  Json nodes = Json::array();
  for (const service::NodeFigures::Node& node : figures.nodes) {
    Json listeners = Json::object();
    for (const auto& [name, address] : node.addresses) listeners[name] = address.ToString();
    nodes.push_back({{"id", node.id}, {"listeners", listeners}, {"buckets", node.buckets}});
  }
  return JsonResponse({{"nodes", std::move(nodes)},
                       {"self",
                        {{"id", figures.self},
                         {"version", TARN_VERSION},
                         {"started_ms", figures.process.started_ms},
                         {"disk_bytes", figures.process.disk_bytes},
                         {"disk_free_bytes", figures.process.free_disk_bytes},
                         {"resident_bytes", figures.process.resident_bytes}}}});
}

Result<HttpResponse> GetMetrics(const HttpCall& call) {
  ARROW_ASSIGN_OR_RAISE(std::string text, service::GetMetrics(call.context()).Run());
  return HttpResponse{200, "text/plain; version=0.0.4; charset=utf-8", std::move(text)};
}

}  // namespace tarn
