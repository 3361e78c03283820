#pragma once

#include <string>

#include "tarn/server/http_config.h"
#include "tarn/server/http_server.h"

namespace tarn {

class Monitor;
struct Services;

/// Answers every HTTP request but those for health. It is the only way to a route, and checks the
/// Host header, the origin, the login and the rights.
HttpServer::Handler MakeHttpApi(Services& services, Monitor& monitor, HttpConfig config,
                                std::string scratch_directory);

}  // namespace tarn
