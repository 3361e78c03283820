#pragma once

// What the implementations of the public handles share.

#include "fluss.hpp"
#include "tarn/client/convert.h"

namespace tarn::stream {
struct ScannedRows;
}
namespace fluss::detail {

struct Access {
  template <typename State>
  static std::shared_ptr<State>& StateOf(Handle<State>& handle) {
    return handle.state_;
  }
  template <typename State>
  static State* Peek(const Handle<State>& handle) {
    return handle.state_.get();
  }

  /// A Value, or any kind of Row.
  template <typename View>
  static View ViewOf(std::shared_ptr<const tarn::client::ValueColumn> column, int64_t row) {
    View view;
    view.column_ = std::move(column);
    view.row_ = row;
    return view;
  }

  static std::unique_ptr<ArrowRecordBatch> BatchOf(int64_t table_id,
                                                   tarn::stream::ScannedRows rows);
};

inline constexpr char kUnavailable[] =
    "the handle is not available: it was never opened, or was moved from";

// For the calls that have no Result to report in.

inline void Throw(const tarn::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <typename T>
T Throw(tarn::Result<T> result) {
  Throw(result.status());
  return std::move(result).ValueUnsafe();
}

template <typename State>
State& Require(const Handle<State>& handle) {
  if (!handle.Available()) throw std::runtime_error(kUnavailable);
  return *Access::Peek(handle);
}

template <typename State>
tarn::Result<const State*> StateOrError(const Handle<State>& handle) {
  if (handle.Available()) return Access::Peek(handle);
  return tarn::MakeError(tarn::Code::kClient, kUnavailable);
}

/// Runs `body`, which returns a Status, if the handle is available.
template <typename State, typename Body>
Result Run(const Handle<State>& handle, const Body& body) {
  if (!handle.Available()) return {ErrorCode::CLIENT_ERROR, kUnavailable};
  return tarn::client::ToPublic(tarn::Status(body()));
}

}  // namespace fluss::detail
