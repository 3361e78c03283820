#pragma once

// Consumers and tags hold on to snapshots, until their own time is up.

#include <string>
#include <vector>

#include "tarn/paimon/definition.h"

namespace tarn::paimon {

struct Consumers {
  int64_t first_unread = INT64_MAX;  ///< The first snapshot that a live one has yet to read.
  /// The files of those that have not written for `consumer.expiration-time`.
  std::vector<std::string> expired;
};

Result<Consumers> ReadConsumers(const Definition& table);

/// Of the main branch.
struct Tags {
  std::vector<std::string> expired;    ///< The files of those that have outlived their time.
  int64_t next_expiry_ms = INT64_MAX;  ///< When the first of the others will have.
};

Result<Tags> ReadTags(const Folder& folder);

}  // namespace tarn::paimon
