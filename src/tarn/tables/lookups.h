// Reads of a primary-key table that depend on how its keys are encoded. They block.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tarn/tables/table.h"

namespace tarn {

/// The most that one answer holds. Any one row fits.
inline constexpr size_t kMaxLookupBytes = 256 << 20;

/// Fails if a client that speaks this version of the calls would encode the table's keys otherwise.
Status CheckKeyVersion(const Table& table, int api_version);

/// The values whose key starts with the bucket key's bytes, which are taken off `room`.
Result<std::vector<std::string>> ReadByPrefix(const Table& table, BucketId bucket,
                                              std::string_view prefix, size_t& room);

/// As a batch of values.
Result<std::string> ReadFirstKeys(const Table& table, BucketId bucket, int64_t rows);

/// The write that gives each of the keys a row, unless it has one.
Result<std::pair<std::string, PutMode>> InsertionOf(const Table& table, BucketId bucket,
                                                    std::span<const std::string_view> keys);

}  // namespace tarn
