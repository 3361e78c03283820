#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "tarn/server/call.h"

namespace tarn {

struct Services;

/// The right that a call needs is `operation` on the `resource` that its request names; see
/// guard.h.
struct Route {
  int16_t api_key;
  int16_t max_version;
  Operation operation;
  Resource resource;
  void (*serve)(Services& services, const Route& route, std::string_view body, const Call& call);
};

/// Every call that the server has. This table is the only way to a handler.
std::span<const Route> Routes();

/// Answers the request, with an error if it is unknown or malformed. It does not block.
void Dispatch(Services& services, const RequestFrame& request, const Call& call);

}  // namespace tarn
