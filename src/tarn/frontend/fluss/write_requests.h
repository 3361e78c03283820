#pragma once

// Parses a ProduceLog or a PutKv so that its records stay in the buffer that they arrived in.

#include <string>
#include <vector>

#include "tarn/frontend/fluss/request_limits.h"
#include "tarn/rpc/api.h"
#include "tarn/rpc/cut_field.h"
#include "tarn/tables/requests.h"

namespace tarn {

/// As ParseRequest, but the buckets' parts are returned and not added to `request`.
template <typename Request>
Result<std::vector<BucketRecords>> ParseWrite(const SharedBytes& body, Request& request) {
  using Part = std::remove_cvref_t<decltype(request.buckets_req(0))>;
  ARROW_RETURN_NOT_OK(CheckFieldCount(body, true));
  std::vector<BucketRecords> buckets;
  Part part;
  std::string rest_of_part, rest;
  const auto take_part = [&](std::string_view message) {
    std::optional<std::string_view> records;
    const auto take_records = [&](std::string_view bytes) {
      records = bytes;
      return true;
    };
    if (!CutField(message, Part::kRecordsFieldNumber, rest_of_part, take_records) ||
        !part.ParsePartialFromString(rest_of_part) || !part.has_bucket_id() || !records)
      return false;
    buckets.push_back({BucketOf(part), body.Share(*records)});
    return true;
  };
  if (!CutField(body, Request::kBucketsReqFieldNumber, rest, take_part)) {
    // Protobuf can tell what is wrong with it.
    ARROW_RETURN_NOT_OK(ParseMessage(body, request));
    return Error(Code::kInvalid, "the request has a group, which no field of the protocol is");
  }
  ARROW_RETURN_NOT_OK(ParseMessage(rest, request));
  ARROW_RETURN_NOT_OK(CheckItemCount(request, std::ssize(buckets)));
  return buckets;
}

inline std::vector<BucketId> BucketsOf(const std::vector<BucketRecords>& records) {
  std::vector<BucketId> buckets;
  buckets.reserve(records.size());
  for (const BucketRecords& one : records) buckets.push_back(one.bucket);
  return buckets;
}

}  // namespace tarn
