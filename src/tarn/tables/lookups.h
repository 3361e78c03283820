// Reads of a primary-key table that depend on how its keys are encoded. They block.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tarn/kv/key_store.h"
#include "tarn/tables/table.h"

namespace tarn {

/// Fails if a client that speaks this version of the calls would encode the table's keys otherwise.
Status CheckKeyVersion(const Table& table, int api_version);

/// The group through which clients write and read a bucket's keys. Fails as Table::KeysOf does. It
/// does not block.
Result<std::shared_ptr<KeyGroup>> KeyGroupOf(KeyStore& keys, const Table& table, BucketId bucket);

/// The name under which the table has a partition that a client has spelled in its own way, or
/// would have it. It does not block.
std::string StoredPartitionName(const Table& table, const std::string& name);

/// The values whose key starts with the bucket key's bytes, whose size is subtracted from
/// `capacity`.
Result<std::vector<std::string>> ReadByPrefix(KeyStore& keys, const Table& table, BucketId bucket,
                                              std::string_view prefix, size_t& capacity);

/// As a batch of values.
Result<std::string> ReadFirstKeys(const Table& table, BucketId bucket, int64_t rows);

/// The write that gives each of the keys a row, unless it has one.
Result<std::pair<std::string, PutMode>> InsertionOf(const Table& table, BucketId bucket,
                                                    std::span<const std::string_view> keys);

}  // namespace tarn
