#pragma once

#include <string>
#include <vector>

#include "tarn/frontend/http/config.h"
#include "tarn/frontend/http/server.h"
#include "tarn/net/codec.h"
#include "tarn/service/context.h"

namespace tarn {

struct HttpDependencies {
  service::Backend& backend;
  HttpConfig config;
  std::vector<Listener> listeners;  ///< Their users can log in here too.
  std::string scratch;              ///< A directory for files that do not outlive a request.
};

/// Answers every HTTP request but those for health. It checks the Host header, the origin and the
/// login. The service checks the rights.
HttpServer::Handler MakeHttpApi(HttpDependencies dependencies);

}  // namespace tarn
