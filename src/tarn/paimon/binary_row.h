#pragma once

// Paimon's rows of bytes, in which manifests hold partitions, keys and bounds, and keys are hashed.

#include <span>
#include <string>
#include <vector>

#include "tarn/model/data_type.h"
#include "tarn/model/datum.h"

namespace tarn::paimon {

using Values = std::vector<Datum>;

bool IsEarlier(const Values& a, const Values& b);

/// As a manifest holds it. No field is nested, unless its value is NULL.
std::string EncodeRow(std::span<const Field> fields, std::span<const Datum> values);
/// A nested field becomes NULL. Fails with kCorrupt.
Result<Values> DecodeRow(std::span<const Field> fields, std::string_view bytes);

/// These columns of one row.
Values ValuesAt(const arrow::RecordBatch& rows, std::span<const int> columns, int64_t row);

int32_t HashRow(std::span<const Field> fields, std::span<const Datum> values);
/// Paimon's hash of these columns of each row. `fields` has their types.
std::vector<int32_t> HashRows(std::span<const Field> fields, const arrow::RecordBatch& rows,
                              std::span<const int> columns);
inline int32_t BucketOfHash(int32_t hash, int32_t buckets) { return std::abs(hash % buckets); }

}  // namespace tarn::paimon
