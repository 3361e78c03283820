#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <utility>

#include <arrow/result.h>
#include <arrow/status.h>
#include <fmt/format.h>

namespace tarn {

using arrow::Result;
using arrow::Status;

/// What kind of failure a Status is. Values below 1000 are the Fluss protocol's error codes.
enum class Code : int32_t {
  kClient = -2,
  kUnknown = -1,
  kOk = 0,
  kNetwork = 1,
  kUnsupportedVersion = 2,
  kCorrupt = 3,
  kDatabaseNotExist = 4,
  kDatabaseNotEmpty = 5,
  kDatabaseExists = 6,
  kTableNotExist = 7,
  kTableExists = 8,
  kSchemaNotExist = 9,
  kLogStorage = 10,
  kKvStorage = 11,
  kNotLeader = 12,
  kTooLarge = 13,
  kBadChecksum = 14,
  kInvalidTable = 15,
  kInvalidDatabase = 16,
  kInvalidAcks = 18,
  kOffsetOutOfRange = 19,
  kNoPrimaryKey = 20,
  kUnknownTableOrBucket = 21,
  kTimeout = 25,
  kStorage = 26,
  kOutOfOrderSequence = 31,
  kDuplicateSequence = 32,
  kInvalidProjection = 34,
  kInvalidTargetColumns = 35,
  kPartitionNotExist = 36,
  kTableNotPartitioned = 37,
  kInvalidTimestamp = 38,
  kInvalidConfig = 39,
  kLakeNotConfigured = 40,
  kKvSnapshotNotExist = 41,
  kPartitionExists = 42,
  kInvalidPartition = 43,
  kTooManyPartitions = 45,
  kAuthentication = 46,
  kSecurityDisabled = 47,
  kAuthorization = 48,
  kTooManyBuckets = 49,
  kLakeSnapshotNotExist = 53,
  kLakeTableExists = 54,
  kInvalidAlter = 56,
  kDeletesDisabled = 57,
  kScannerExpired = 66,
  kUnknownScanner = 67,
  kInvalidScan = 68,
  kTooManyScanners = 69,

  kInvalid = 1000,  ///< Bad input that no retry will mend.
  kNotFound,        ///< A file or an object is missing.
  kAlreadyExists,   ///< A conditional create lost.
  kFenced,          ///< Another node has taken over.
  kStale,           ///< What the work was based on has changed; start it again.
  kCancelled,       ///< The server is stopping, or the table was dropped.
};

Status MakeError(Code code, std::string message);

template <typename... Args>
Status Error(Code code, fmt::format_string<Args...> format, Args&&... args) {
  return MakeError(code, fmt::format(format, std::forward<Args>(args)...));
}

/// kUnknown for a failure that came from a library.
Code CodeOf(const Status& status);

/// The code that a client is sent.
int32_t WireCode(const Status& status);

/// Puts "`context`: " before the message of a failure, and keeps its code.
Status WithContext(const Status& status, std::string_view context);

/// As WithContext, but also replaces the code.
Status Recode(const Status& status, Code code, std::string_view context);

/// Runs `body`, which returns a Status or a Result, and turns an exception into an error. This is
/// the boundary to the libraries that throw: JSON, YAML and Parquet.
template <typename Body>
auto Catching(Code code, std::string_view context, const Body& body) -> decltype(body()) {
  try {
    return body();
  } catch (const std::exception& e) {
    return Error(code, "{}: {}", context, e.what());
  }
}

}  // namespace tarn
