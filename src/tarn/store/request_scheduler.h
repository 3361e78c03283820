#pragma once

// Every request of this process to an object store or a catalog passes through here. The libraries
// that send them retry nothing themselves.

#include <cstdint>
#include <functional>
#include <string>

#include "tarn/base/clock.h"
#include "tarn/base/status.h"
#include "tarn/store/request_scope.h"

namespace tarn {

/// One sending of a request. Its sender fills in what came of it.
struct Attempt {
  enum class Failure {
    kFinal,        ///< Another attempt would fare no better.
    kUnreachable,  ///< No connection was made, or no answer came in time.
    kBroken,       ///< The connection broke, or the server failed.
    kThrottled,    ///< The server asks for fewer requests.
  };

  /// Sets `failure` by the status of a response, and `retry_after` by that header, in seconds.
  void NoteResponse(long http_status, std::string_view retry_after_header);

  /// The first attempt should give up soon if nothing moves: see FirstTimeout.
  bool is_first = true;
  Failure failure = Failure::kFinal;
  Millis retry_after{0};
  int64_t sent_bytes = 0, received_bytes = 0;
};

/// A request that stalls is far more often stuck than slow, so it is sent again after this long,
/// and only then given all of `timeout`.
Millis FirstTimeout(Millis timeout);

struct StoreRequest {
  std::string store;      ///< Such as "s3://bucket". Each has limits and metrics of its own.
  const char* operation;  ///< For the metrics, such as "get".
  Millis timeout;         ///< For this long, a server that throttles is asked again.
};

/// Waits until the store has capacity for a request of this thread's purpose, and calls `send`.
/// After a failure that may pass, it calls it again, with a longer pause each time. The thread is
/// Waiting throughout.
Status Schedule(const StoreRequest& request, const std::function<Status(Attempt&)>& send);

}  // namespace tarn
