#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "tarn/model/table.h"

namespace tarn {

/// The calendar of a table's `table.auto-partition.*` options: which partitions are made ahead of
/// time, and which are too old. Times are milliseconds since 1970.
class AutoPartitioning {
 public:
  /// Fills in the options whose default depends on the table.
  static void Complete(TableDescriptor& table);
  /// Nothing if it is turned off. Fails with kInvalidConfig if the options do not fit the table.
  static Result<std::optional<AutoPartitioning>> Of(const TableDescriptor& table);

  /// The names of the partitions that should exist, from the present one on.
  std::vector<std::string> Upcoming(int64_t now_ms) const;
  /// A partition whose name is not in the format never expires.
  bool IsExpired(std::string_view partition, int64_t now_ms) const;
  /// Fails with kInvalidPartition if the name is not in the format, or has expired.
  Status CheckNew(std::string_view partition, int64_t now_ms) const;

 private:
  enum class Unit { kYear, kQuarter, kMonth, kDay, kHour };

  /// A literal character, or a field of `width` digits.
  struct Part {
    char letter;
    int width = 0;
  };

  Status ParseFormat(const std::string& fields);
  Status ParseZone(const std::string& name);
  /// The value that is `units` after the present one.
  std::string ValueAt(int64_t now_ms, int64_t units) const;
  bool IsInFormat(std::string_view value) const;

  size_t key_ = 0;  ///< Among the partition keys.
  Unit unit_ = Unit::kDay;
  std::string format_;
  std::vector<Part> parts_;
  const std::chrono::time_zone* zone_ = nullptr;  ///< Null for a fixed offset.
  std::chrono::seconds offset_{0};
  int64_t ahead_ = 0;
  int64_t kept_ = 0;
};

}  // namespace tarn
