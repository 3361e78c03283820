// Fluss's clients disagree on the hash of a table that has no lake format. The Java client, which
// Tarn's follows, sign-extends the last bytes of a key. The Rust client, which pyfluss and Fluss's
// C++ client wrap, does not. So a key can have two buckets.
#pragma once

#include <optional>
#include <string_view>

#include "tarn/record/key.h"

namespace tarn {

enum class ClientHash { kJava, kRust };

/// The bucket for a key's hash, in a table that has no lake format.
BucketNumber NativeBucketOf(uint32_t hash, int32_t buckets);

/// The two buckets of a key on which clients disagree.
struct DisputedBuckets {
  BucketNumber java;
  BucketNumber rust;

  BucketNumber By(ClientHash hash) const { return hash == ClientHash::kJava ? java : rust; }
};

/// Finds the disputed keys of one primary-key table. Thread-safe.
class KeyBuckets {
 public:
  /// Nothing if all clients agree on every key of the table.
  static std::optional<KeyBuckets> For(const TableDescriptor& table);

  /// These take a bucket key or a stored key that was found in `bucket`, or was sent to it. They
  /// give nothing if clients agree on it, if it is malformed, or if no client would choose
  /// `bucket`.
  std::optional<DisputedBuckets> OfBucketKey(std::string_view key, BucketNumber bucket) const;
  std::optional<DisputedBuckets> OfStoredKey(std::string_view key, BucketNumber bucket) const;

 private:
  KeyEncoder bucket_key_, stored_key_;
  size_t columns_ = 0;
  int32_t buckets_ = 1;
};

}  // namespace tarn
