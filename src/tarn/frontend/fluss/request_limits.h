#pragma once

// A field of two bytes becomes a hundred once it is parsed, and more in the response. So a
// request's parts are limited, as well as its size.

#include <algorithm>
#include <string_view>

#include "tarn/base/status.h"
#include "tarn/rpc/frame.h"

namespace tarn {

inline constexpr int kMaxRequestFields = 1 << 20;

/// Fails with kTooLarge if the request has more fields than that. With `of_parts`, those of the
/// messages directly in it count too. No request has a list deeper down, where the rows and keys
/// are.
Status CheckFieldCount(std::string_view body, bool of_parts);

/// A packed list is one field. This counts in full the lists that are worked on for each item.
/// `buckets` is the number of a write's parts.
template <typename Request>
Status CheckItemCount(const Request& request, [[maybe_unused]] int64_t buckets = 0) {
  int64_t items = 0;
  if constexpr (requires { request.bucket_id_size(); }) items = request.bucket_id_size();
  if constexpr (requires { request.partitions_id_size(); }) items = request.partitions_id_size();
  if constexpr (requires { request.target_columns_size(); })
    items = request.target_columns_size() * buckets / 16;
  if (items <= kMaxRequestFields) return Status::OK();
  return Error(Code::kTooLarge,
               "the request lists too many buckets, partitions or columns; split it");
}

/// As ParseMessage, within the limits.
template <typename Request>
Status ParseRequest(std::string_view body, Request& request) {
  // Text cannot be told from a message. The requests with long text have no list in a part.
  constexpr bool kHasText = requires { request.table_json(); } || requires {
    request.database_json();
  } || requires { request.comment(); } || requires { request.filter(); };
  ARROW_RETURN_NOT_OK(CheckFieldCount(body, !kHasText));
  ARROW_RETURN_NOT_OK(ParseMessage(body, request));
  return CheckItemCount(request);
}

}  // namespace tarn
