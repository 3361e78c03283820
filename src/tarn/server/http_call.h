#pragma once

// What an HTTP route is given, and a handler for each. http_api.cc has the table of them.

#include "tarn/model/table_json.h"
#include "tarn/server/handlers.h"
#include "tarn/server/http_server.h"
#include "tarn/server/monitor.h"

namespace tarn {

/// A request that has been let in.
struct HttpCall {
  /// The parameter, if it was given.
  std::optional<std::string> Parameter(std::string_view name) const {
    const auto found = parameters.find(name);
    return found == parameters.end() ? std::nullopt : std::optional(found->second);
  }
  /// The tables that the caller may know of, in order of name.
  std::vector<TablePtr> VisibleTables() const;

  Services& services;
  Monitor& monitor;
  const HttpRequest& request;
  const std::string& scratch;  ///< A directory for files that do not outlive the request.
  Caller caller;
  std::string password;
  TablePath path;  ///< As far as the route has one.
  Properties parameters;
};

HttpResponse JsonResponse(const Json& body, int status = 200);
/// `more` has further members for the error's object.
HttpResponse ErrorResponse(const Status& error, Json more);

// http_status.cc
Result<HttpResponse> GetTables(const HttpCall& call);
Result<HttpResponse> GetTable(const HttpCall& call);
Result<HttpResponse> GetNodes(const HttpCall& call);
// http_metrics.cc
Result<HttpResponse> GetMetrics(const HttpCall& call);
// http_scan.cc
Result<HttpResponse> GetRows(const HttpCall& call);
// http_ingest.cc
Result<HttpResponse> PostRows(const HttpCall& call);
// http_tail.cc
Result<HttpResponse> GetTail(const HttpCall& call);
// http_iceberg.cc
Result<HttpResponse> GetCatalogConfig(const HttpCall& call);
Result<HttpResponse> GetNamespaces(const HttpCall& call);
Result<HttpResponse> GetNamespace(const HttpCall& call);
Result<HttpResponse> GetCatalogTables(const HttpCall& call);
Result<HttpResponse> GetCatalogTable(const HttpCall& call);

}  // namespace tarn
