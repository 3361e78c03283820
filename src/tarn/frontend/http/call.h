#pragma once

// What an HTTP route is given, and a handler for each. api.cc has the table of them.

#include "tarn/frontend/http/api.h"
#include "tarn/model/table_json.h"

namespace tarn {

/// A request that has passed the checks of its host, its origin and its login.
struct HttpCall {
  /// The parameter, if it was given.
  std::optional<std::string> Parameter(std::string_view name) const {
    const auto found = parameters.find(name);
    return found == parameters.end() ? std::nullopt : std::optional(found->second);
  }
  service::Context context() const { return {deps.backend, caller.principal()}; }

  const HttpDependencies& deps;
  const HttpRequest& request;
  Caller caller;
  TablePath path;  ///< As far as the route has one.
  Properties parameters;
};

HttpResponse JsonResponse(const Json& body, int status = 200);
/// `more` has further members for the error's object.
HttpResponse ErrorResponse(const Status& error, Json more);

// status.cc
Result<HttpResponse> GetTables(const HttpCall& call);
Result<HttpResponse> GetTable(const HttpCall& call);
Result<HttpResponse> GetNodes(const HttpCall& call);
Result<HttpResponse> GetMetrics(const HttpCall& call);
// scan.cc
Result<HttpResponse> GetRows(const HttpCall& call);
// ingest.cc
Result<HttpResponse> PostRows(const HttpCall& call);
// tail.cc
Result<HttpResponse> GetTail(const HttpCall& call);
// iceberg.cc
Result<HttpResponse> GetCatalogConfig(const HttpCall& call);
Result<HttpResponse> GetNamespaces(const HttpCall& call);
Result<HttpResponse> GetNamespace(const HttpCall& call);
Result<HttpResponse> GetCatalogTables(const HttpCall& call);
Result<HttpResponse> GetCatalogTable(const HttpCall& call);

}  // namespace tarn
