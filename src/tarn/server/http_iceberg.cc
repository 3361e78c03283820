// A read-only Iceberg REST catalog of the tables whose lakes are in a Hadoop catalog.

#include <nlohmann/json.hpp>

#include "tarn/base/text.h"
#include "tarn/model/table_options.h"
#include "tarn/server/http_call.h"

namespace tarn {
namespace {

bool IsInCatalog(const Table& table) {
  const TableDescriptor& descriptor = table.info.descriptor;
  return Lakes::HasLakeTable(descriptor) && Lakes::FormatOf(descriptor) == "iceberg" &&
         table_option::kIcebergCatalogType.Text(descriptor.properties) != "rest";
}

Status CheckNamespace(const HttpCall& call, const std::string& database) {
  if (call.services.access.Shows(call.caller.principal(), database))
    return call.services.catalog.GetDatabase(database).status();
  return Error(Code::kDatabaseNotExist, "database {} does not exist, or is not yours to see",
               Excerpt(database));
}

}  // namespace

Result<HttpResponse> GetCatalogConfig(const HttpCall&) {
  return JsonResponse({{"defaults", Json::object()},
                       {"overrides", Json::object()},
                       {"endpoints",
                        {"GET /v1/{prefix}/namespaces", "GET /v1/{prefix}/namespaces/{namespace}",
                         "GET /v1/{prefix}/namespaces/{namespace}/tables",
                         "GET /v1/{prefix}/namespaces/{namespace}/tables/{table}"}}});
}

Result<HttpResponse> GetNamespaces(const HttpCall& call) {
  Json names = Json::array();
  if (const std::string parent = call.Parameter("parent").value_or(""); !parent.empty()) {
    ARROW_RETURN_NOT_OK(CheckNamespace(call, parent));
    return JsonResponse({{"namespaces", names}});
  }
  ARROW_ASSIGN_OR_RAISE(const auto databases, call.services.catalog.ListDatabases());
  for (const DatabaseRecord& database : databases) {
    if (call.services.access.Shows(call.caller.principal(), database.name))
      names.push_back(Json::array({database.name}));
  }
  return JsonResponse({{"namespaces", names}});
}

Result<HttpResponse> GetNamespace(const HttpCall& call) {
  ARROW_RETURN_NOT_OK(CheckNamespace(call, call.path.database));
  return JsonResponse(
      {{"namespace", Json::array({call.path.database})}, {"properties", Json::object()}});
}

Result<HttpResponse> GetCatalogTables(const HttpCall& call) {
  ARROW_RETURN_NOT_OK(CheckNamespace(call, call.path.database));
  Json identifiers = Json::array();
  for (const TablePtr& table : call.VisibleTables()) {
    if (const TablePath& path = table->info.path;
        path.database == call.path.database && IsInCatalog(*table))
      identifiers.push_back({{"namespace", Json::array({path.database})}, {"name", path.table}});
  }
  return JsonResponse({{"identifiers", identifiers}});
}

Result<HttpResponse> GetCatalogTable(const HttpCall& call) {
  ARROW_ASSIGN_OR_RAISE(const TablePtr table, call.services.tables.Find(call.path));
  if (!IsInCatalog(*table)) {
    return Error(Code::kTableNotExist, "{} has no Iceberg table in a Hadoop catalog",
                 call.path.ToString());
  }
  const auto current = call.services.tables.deps()
                           .lakes.CatalogOf(table->info.descriptor)
                           ->CurrentMetadata(call.path);
  ARROW_RETURN_NOT_OK(Recode(current.status(), Code::kStorage, "cannot read the lake table"));
  return JsonResponse({{"metadata-location", current->file},
                       {"metadata", Json::parse(current->json)},
                       {"config", Json::object()}});
}

}  // namespace tarn
