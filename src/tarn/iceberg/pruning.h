#pragma once

// Which manifests and files a filter rules out.

#include <vector>

#include "tarn/iceberg/manifest.h"
#include "tarn/model/predicate.h"

namespace tarn::iceberg {

/// Bounds as the lake holds them, in the unit that a log batch gives a column of this type.
ValueBounds InLogUnit(const DataType& type, const ValueBounds& stored);

/// From the metrics of an entry that has its details.
ValueBounds ColumnBounds(const FileEntry& entry, const Field& column);

/// A filter on rows, as it bears on the partitions of one spec.
class PartitionFilter {
 public:
  static Result<PartitionFilter> Make(const Filter& filter, const Spec& spec,
                                      const std::vector<Field>& columns);

  bool MayPass(const ManifestInfo& manifest) const;
  bool MayPass(const PartitionValues& partition) const;

 private:
  struct Test {
    bool MayPass(const ValueBounds& values) const;

    size_t position;  ///< In the spec.
    PartitionField field;
    DataType source;
    /// On the source, or for `bucket` and `truncate` on the partition value.
    Condition condition;
  };

  std::vector<Test> tests_;
};

}  // namespace tarn::iceberg
