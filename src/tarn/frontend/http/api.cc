#include "tarn/frontend/http/api.h"

#include <arpa/inet.h>

#include <arrow/util/base64.h>
#include <nlohmann/json.hpp>

#include "tarn/base/text.h"
#include "tarn/frontend/http/call.h"
#include "tarn/frontend/http/web_files.h"
#include "tarn/service/monitoring.h"

namespace tarn {
namespace {

struct HttpRoute {
  std::string_view method;
  std::string_view pattern;
  Result<HttpResponse> (*handle)(const HttpCall&);
  std::string_view parameters = "";  ///< Between commas. With "*" the handler checks them.
};

Result<HttpResponse> GetWebFile(const HttpCall& call) {
  const auto file = FindWebFile(call.request.path);
  if (!file) return Error(Code::kNotFound, "there is no {}", Excerpt(call.request.path));
  return HttpResponse{200, std::string(file->content_type), std::string(file->bytes)};
}

constexpr HttpRoute kHttpRoutes[] = {
    {"GET", "/", GetWebFile, "*"},
    {"GET", "/console/{file}", GetWebFile},
    {"GET", "/openapi.json", GetWebFile},
    {"GET", "/metrics", GetMetrics, "*"},
    {"GET", "/v1/nodes", GetNodes},
    {"GET", "/v1/tables", GetTables},
    {"GET", "/v1/databases/{database}/tables/{table}", GetTable},
    {"GET", "/v1/databases/{database}/tables/{table}/rows", GetRows,
     "format,view,columns,filter,limit"},
    {"POST", "/v1/databases/{database}/tables/{table}/rows", PostRows, "*"},
    {"GET", "/v1/databases/{database}/tables/{table}/tail", GetTail},
    {"GET", "/iceberg/v1/config", GetCatalogConfig, "*"},
    {"GET", "/iceberg/v1/namespaces", GetNamespaces, "*"},
    {"GET", "/iceberg/v1/namespaces/{database}", GetNamespace, "*"},
    {"GET", "/iceberg/v1/namespaces/{database}/tables", GetCatalogTables, "*"},
    {"GET", "/iceberg/v1/namespaces/{database}/tables/{table}", GetCatalogTable, "*"},
};

/// What the path has in the pattern's braces, if it fits.
std::optional<TablePath> MatchPath(std::string_view pattern, std::string_view path) {
  TablePath named;
  for (size_t open = 0; (open = pattern.find('{')) != std::string_view::npos;) {
    if (!path.starts_with(pattern.substr(0, open))) return std::nullopt;
    pattern.remove_prefix(open);
    path.remove_prefix(open);
    const std::string_view value = path.substr(0, path.find('/'));
    if (value.empty()) return std::nullopt;
    if (pattern.starts_with("{database}")) named.database = value;
    if (pattern.starts_with("{table}")) named.table = value;
    pattern.remove_prefix(pattern.find('}') + 1);
    path.remove_prefix(value.size());
  }
  return pattern == path ? std::optional(std::move(named)) : std::nullopt;
}

HttpResponse Refusal(int status, std::string_view type, const std::string& message) {
  return JsonResponse({{"error", {{"code", status}, {"type", type}, {"message", message}}}},
                      status);
}

/// A page elsewhere can make its own name lead here, but not an IP address or one of our names.
bool IsOwnHost(const HttpConfig& config, std::string_view header) {
  const bool bracketed = header.starts_with('[');
  const std::string host = ToLower(bracketed ? header.substr(1, header.find(']') - 1)
                                             : header.substr(0, header.find(':')));
  in6_addr unused{};
  return ::inet_pton(bracketed ? AF_INET6 : AF_INET, host.c_str(), &unused) == 1 ||
         std::ranges::count(config.hosts, host) + std::ranges::count(config.hosts, kEveryName) > 0;
}

/// Browsers say where a request comes from. Other programs say nothing.
bool IsFromAnotherSite(const HttpRequest& request) {
  const std::string_view site = request.Header("sec-fetch-site");
  const std::string_view origin = request.Header("origin");
  if (!site.empty() && site != "same-origin" && site != "none") return true;
  return !origin.empty() && !origin.ends_with(fmt::format("://{}", request.Header("host")));
}

/// With SASL on any listener, HTTP takes the users of those that have it.
Status LogIn(const std::vector<Listener>& listeners, HttpCall& call) {
  if (std::ranges::all_of(listeners, &Properties::empty, &Listener::passwords)) return Status::OK();
  const std::string_view header = call.request.Header("authorization");
  const std::string scheme = ToLower(header.substr(0, header.find(' ')));
  if (scheme != "basic" && scheme != "bearer")
    return Error(Code::kAuthentication, "log in with a user and a password, as in curl -u");
  const Result<std::string> decoded =
      arrow::util::base64_decode(Trim(header.substr(scheme.size())));
  const std::string pair = decoded.ValueOr("");
  const size_t colon = pair.find(':');
  for (size_t i = 0; i < listeners.size() && colon != std::string::npos; ++i) {
    const auto user =
        listeners[i].Authenticate('\0' + pair.substr(0, colon) + '\0' + pair.substr(colon + 1));
    if (!user.ok()) continue;
    call.caller.listener = &listeners[i];
    call.caller.user = *user;
    return Status::OK();
  }
  return Error(Code::kAuthentication, "the user or the password is wrong");
}

Status TakeParameters(const HttpRoute& route, HttpCall& call) {
  const std::vector<std::string> known = SplitList(route.parameters);
  for (const auto& [name, value] : call.request.query) {
    if (route.parameters != "*" && std::ranges::count(known, name) == 0)
      return Error(Code::kInvalid, "unknown parameter {}{}", Excerpt(name),
                   DidYouMean(name, known));
    if (!call.parameters.emplace(name, value).second)
      return Error(Code::kInvalid, "the parameter {} is given twice", Excerpt(name));
  }
  return Status::OK();
}

class HttpApi {
 public:
  explicit HttpApi(HttpDependencies dependencies) : deps_(std::move(dependencies)) {}

  HttpResponse Answer(const HttpRequest& request) { return WithHeaders(Route(request)); }

 private:
  static HttpResponse WithHeaders(HttpResponse response) {
    response.headers.insert(
        {{"Cache-Control", "no-store"},
         {"X-Content-Type-Options", "nosniff"},
         {"Content-Security-Policy",
          "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"}});
    if (response.status == 401)
      response.headers["WWW-Authenticate"] = R"(Basic realm="Tarn", charset="UTF-8")";
    return response;
  }

  static HttpResponse OrError(const std::function<Result<HttpResponse>()>& make) {
    auto result = Catching(Code::kUnknown, "the request failed", make);
    return result.ok() ? *std::move(result) : ErrorResponse(result.status(), {});
  }

  HttpResponse Route(const HttpRequest& request) {
    if (const std::string_view host = request.Header("host"); !IsOwnHost(deps_.config, host)) {
      return Refusal(421, "MisdirectedRequestException",
                     fmt::format("{} is not a name of this server; if it should be, add it to "
                                 "'http.allowed-hosts'",
                                 Excerpt(host)));
    }
    if (request.method != "GET" && IsFromAnotherSite(request))
      return Refusal(403, "ForbiddenException", "a page of another site may not write here");
    HttpCall call{deps_, request, {.listener = deps_.listeners.data(), .host = request.peer}};
    if (const Status known = LogIn(deps_.listeners, call); !known.ok())
      return ErrorResponse(known, {});
    std::vector<std::string> methods;
    for (const HttpRoute& route : kHttpRoutes) {
      auto named = MatchPath(route.pattern, request.path);
      if (!named) continue;
      call.path = *std::move(named);
      if (route.method == request.method) return Metered(route, call);
      methods.emplace_back(route.method);
    }
    const bool is_catalog = request.path.starts_with("/iceberg/") && request.method != "GET";
    if (methods.empty() && !is_catalog) {
      return Refusal(
          404, "NotFoundException",
          fmt::format("there is no {}; /openapi.json lists the routes", Excerpt(request.path)));
    }
    HttpResponse response =
        Refusal(405, "UnsupportedOperationException",
                is_catalog ? "this catalog is read-only" : "this route takes " + Join(methods));
    response.headers["Allow"] = Join(methods);
    return response;
  }

  HttpResponse Metered(const HttpRoute& route, HttpCall& call) {
    const auto record =
        [this, &route, start = std::chrono::steady_clock::now(),
         size = ParseNumber<size_t>(call.request.Header("content-length"))](HttpResponse answer) {
          service::MeterOf(deps_.backend, fmt::format("{} {}", route.method, route.pattern))
              .Record(start, size.value_or(0), answer.body.size(), answer.status >= 400);
          return answer;
        };
    HttpResponse response = OrError([&]() -> Result<HttpResponse> {
      ARROW_RETURN_NOT_OK(TakeParameters(route, call));
      return route.handle(call);
    });
    if (!response.finish) return record(std::move(response));
    response.take = [take = std::move(response.take)](std::string_view bytes) {
      return Catching(Code::kUnknown, "the request failed", [&] { return take(bytes); });
    };
    response.finish = [record, finish = std::move(response.finish)](const Status& outcome) {
      return WithHeaders(record(OrError([&] { return finish(outcome); })));
    };
    return response;
  }

  const HttpDependencies deps_;
};

/// The one table from causes to HTTP's statuses. The types are named as Iceberg's REST clients
/// expect.
std::pair<int, std::string_view> HttpErrorOf(Code code) {
  switch (code) {
    case Code::kInvalid:
    case Code::kInvalidConfig:
    case Code::kInvalidPartition:
    case Code::kPartitionNotExist:
    case Code::kTooManyPartitions:
    case Code::kTooManyBuckets:
    case Code::kTooLarge:
    case Code::kDeletesDisabled:
    case Code::kLakeNotConfigured:
      return {400, "BadRequestException"};
    case Code::kAuthentication:
      return {401, "NotAuthorizedException"};
    case Code::kAuthorization:
      return {403, "ForbiddenException"};
    case Code::kNotFound:
      return {404, "NotFoundException"};
    case Code::kDatabaseNotExist:
      return {404, "NoSuchNamespaceException"};
    case Code::kTableNotExist:
      return {404, "NoSuchTableException"};
    case Code::kNetwork:
    case Code::kTimeout:
    case Code::kNotLeader:
    case Code::kRecovering:
    case Code::kOverloaded:
    case Code::kBusy:
    case Code::kLogStorage:
    case Code::kTooManyScanners:
    case Code::kCancelled:
      return {503, "ServiceUnavailableException"};
    default:
      return {500, "ServiceFailureException"};
  }
}

}  // namespace

HttpResponse JsonResponse(const Json& body, int status) {
  return {status, "application/json",
          body.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n"};
}

HttpResponse ErrorResponse(const Status& error, Json more) {
  const auto [status, type] = HttpErrorOf(CodeOf(error));
  more.update({{"code", status}, {"type", type}, {"message", error.message()}});
  return JsonResponse({{"error", std::move(more)}}, status);
}

HttpServer::Handler MakeHttpApi(HttpDependencies dependencies) {
  return [api = std::make_shared<HttpApi>(std::move(dependencies))](const HttpRequest& request) {
    return api->Answer(request);
  };
}

}  // namespace tarn
