#pragma once

// Work that waits for a store, done side by side. `location` is any URI of that store. For a local
// disk, which makes nobody wait, all of it is done by the caller, in order.
//
// A caller does the work itself if no thread has begun it, so these can be nested, and cannot wait
// for each other for ever.

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "tarn/base/status.h"

namespace tarn {

/// How many requests one piece of work should have under way.
inline constexpr size_t kRequestsAtOnce = 64;

/// Runs `body(0)` to `body(count - 1)`, up to `width` at a time. None begins after a failure.
Status ForEachAtOnce(std::string_view location, size_t count,
                     const std::function<Status(size_t)>& body, size_t width = kRequestsAtOnce);

/// Likewise, for a few different steps.
Status AllAtOnce(std::string_view location, const std::vector<std::function<Status()>>& steps);

/// Likewise, with the results in order.
template <typename T>
Result<std::vector<T>> MapAtOnce(std::string_view location, size_t count,
                                 const std::function<Result<T>(size_t)>& body) {
  std::vector<T> results(count);
  ARROW_RETURN_NOT_OK(
      ForEachAtOnce(location, count, [&](size_t i) { return body(i).Value(&results[i]); }));
  return results;
}

/// Work that begins now on another thread, if it has one. For one thread at a time.
class Background {
 public:
  Background(bool has_thread, std::function<Status()> work);
  Background(Background&&) noexcept = default;
  /// Drops the work if it has not begun, and otherwise waits for its end.
  ~Background();

  Status Await();

 private:
  struct State;

  std::shared_ptr<State> state_;
};

/// Background work with a result.
template <typename T>
class Pending {
 public:
  Pending(bool has_thread, std::function<Result<T>()> work)
      : background_(has_thread, [value = value_.get(), work = std::move(work)] {
          return work().Value(value);
        }) {}

  /// Waits for it. The value lives as long as this does.
  Result<T*> Await() {
    ARROW_RETURN_NOT_OK(background_.Await());
    return value_.get();
  }

 private:
  std::unique_ptr<T> value_ = std::make_unique<T>();
  Background background_;
};

}  // namespace tarn
