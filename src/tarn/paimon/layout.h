#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tarn/lake/lake.h"
#include "tarn/lake/retention.h"
#include "tarn/lake/rows/fractions.h"
#include "tarn/model/partition_spec.h"
#include "tarn/model/watermark.h"

namespace tarn::paimon {

enum class Mode { kFixedKeys, kDynamicKeys, kCrossPartition, kScalable, kQueue };

/// What a table's definition says of its lake table. Columns are named by their position in
/// `columns`.
struct Layout {
  struct Derived {
    Transform transform;
    int source;
  };

  bool HasKeys() const { return !key.empty(); }
  /// Those that the lake table cannot be without: all but the fractions'.
  std::vector<Field> MainColumns() const;
  std::vector<std::string> NamesAt(const std::vector<int>& positions) const;

  Mode mode = Mode::kScalable;
  LakeLayout described;
  /// The table's, the derived ones, those of the fractions and the three of the system, as the
  /// lake's schema declares them.
  std::vector<Field> columns;
  int own_columns = 0;
  std::vector<Derived> derived;
  std::vector<Fraction> fractions;
  std::vector<int> partition, primary_key, bucket_key;
  std::vector<int> key;  ///< The primary key without the partition: what files are sorted by.
  int buckets = -1;      ///< In each partition, or -1.
  std::optional<Watermark> watermark;
  std::optional<PartitionRetention> retention;
  Properties options;  ///< For the lake's schema.
};

/// Refuses, by name, what Paimon forbids and what Tarn does not implement.
Result<Layout> PlanLayout(const TableDescriptor& table);

}  // namespace tarn::paimon
