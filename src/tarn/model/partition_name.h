#pragma once

// A stream partition is named by its values, joined by '$'. Every client derives the name from a
// row, so the text of each type is part of the protocol.

#include <string>
#include <vector>

#include "tarn/model/datum.h"
#include "tarn/model/table.h"

namespace tarn {

/// A value that is not null, of a type that may be a partition key.
std::string PartitionValueText(const DataType& type, const Datum& value);

/// The values of a name, in the order of the partition keys.
std::vector<std::string> PartitionValuesOf(std::string_view name);

/// Names the partitions of one table. Failures are kInvalidPartition.
class PartitionNamer {
 public:
  explicit PartitionNamer(const TableDescriptor& table);

  /// Where the partition keys are among the table's columns.
  const std::vector<int>& columns() const { return columns_; }

  /// From a value for each key.
  Result<std::string> OfKey(const std::vector<Datum>& key) const;
  /// From a value for each of the table's columns.
  Result<std::string> OfRow(const std::vector<Datum>& row) const;
  /// From the text of each key's value, by column name.
  Result<std::string> OfSpec(const Properties& spec) const;

  Properties SpecOf(std::string_view name) const;
  /// Fails if `spec` names a column that is not a partition key.
  Status CheckPartial(const Properties& spec) const;

 private:
  Status AddValue(size_t key, std::string_view text, std::string& name) const;

  std::vector<Field> keys_;
  std::vector<int> columns_;
};

}  // namespace tarn
