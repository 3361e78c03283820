#pragma once

#include <string>
#include <vector>

#include "tarn/lake/lake.h"
#include "tarn/lake/retention.h"
#include "tarn/model/partition_spec.h"
#include "tarn/model/table_json.h"

namespace tarn::iceberg {

struct PartitionField {
  PartitionTerm term;
  int column = 0;  ///< The source's position among the lake columns.
  int id = 0;
  std::string name;
  DataType type;  ///< Of the partition value.
};

struct Partitioning {
  std::vector<PartitionField> fields;
  LakeLayout layout;
  std::optional<PartitionRetention> retention;
};

/// The spec that the table's options ask for or, without one, Fluss's. Fails with kInvalidConfig
/// or kInvalidTable if Iceberg or Fluss's clients would refuse it.
Result<Partitioning> PlanPartitioning(const TableDescriptor& table,
                                      const std::vector<Field>& columns);

/// False for a name that Tarn gives no partition field but that of a column's own values.
bool MayNamePartitionField(std::string_view name);

/// The "fields" array of a spec.
Json SpecFieldsJson(const std::vector<PartitionField>& fields, const std::vector<Field>& columns);

/// Gives the fields the ids and names that the lake's spec has for them. Fails if it has others.
Status BindPartitioning(const Json& lake_fields, const std::vector<Field>& columns,
                        std::vector<PartitionField>& fields);

/// One of a lake table's specs, as a manifest needs it.
struct Spec {
  int id = 0;
  /// Their `column` is -1 if it is none of Tarn's, or if the transform is `void`.
  std::vector<PartitionField> fields;
  std::string json;  ///< Of the "fields".
};

/// From an item of "partition-specs", by any writer, and the lake's "schemas".
Result<Spec> ReadSpec(const Json& spec, const Json& schemas, const std::vector<Field>& columns);

}  // namespace tarn::iceberg
