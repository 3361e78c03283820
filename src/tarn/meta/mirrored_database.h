#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tarn/rocks/database.h"

namespace tarn {

/// A small durable database, kept twice so that it outlives damage to any one file. That includes
/// what RocksDB cannot tell from a torn write: a wrong length in its log makes it drop the records
/// that follow. For one thread at a time.
class MirroredDatabase {
 public:
  /// Holds the i64 revision, which each write must raise.
  static constexpr char kRevisionKey[] = "r";

  /// Reads both copies, and takes the one that is sound and further on. Unless `accept` refuses
  /// that one, or `read_only`, the other is then made the same.
  static Result<std::unique_ptr<MirroredDatabase>> Open(
      RocksContext& rocks, const std::string& path, bool read_only,
      const std::function<Status(const RocksDatabase&)>& accept);

  const RocksDatabase& reader() const { return *copies_[0]; }
  /// After a failure the outcome is unknown until the database is opened again.
  Status Write(const std::function<void(RocksDatabase::Batch&)>& fill);

 private:
  std::vector<std::unique_ptr<RocksDatabase>> copies_;
};

}  // namespace tarn
