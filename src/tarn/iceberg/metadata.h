#pragma once

// Table metadata stays JSON from load to commit, so that what Tarn does not know survives. These
// functions throw on a malformed document; callers use Catching.

#include <cstdint>
#include <string>
#include <vector>

#include "tarn/iceberg/manifest_list.h"
#include "tarn/iceberg/partitioning.h"
#include "tarn/iceberg/properties.h"
#include "tarn/lake/lake.h"
#include "tarn/lake/owners.h"

namespace tarn::iceberg {

/// The schema and the spec that files are written in.
struct WriteLayout {
  std::vector<Field> columns;  ///< As NewColumns orders them.
  Partitioning partitioning;
  int schema_id = 0;
  int spec_id = 0;
  int format_version = 2;
  std::string schema_json;  ///< The lake's, which may have more columns.
  MetricsModes metrics;
  bool hashes_folders = false;  ///< Data files are spread over folders of `data`.
};

/// The layout of a new table, or why it cannot have one.
Result<WriteLayout> PlanLayout(const TableDescriptor& table);

/// What the table's options and comment become, and its UUID.
Properties TableProperties(const LakeSource& source);
/// The "fields" of the sort order.
Json SortFields(const WriteLayout& layout);

/// The item of a list, such as "schemas", that has this id.
const Json& Selected(const Json& metadata, const char* list, const char* id_key, int id);

const Json& CurrentSchema(const Json& metadata);
Result<Spec> SpecOf(const Json& metadata, int id, const std::vector<Field>& columns);

Json NewTableMetadata(const LakeSource& source, const WriteLayout& layout,
                      const std::string& location, const std::string& table_uuid, int64_t now_ms);

/// The ids of the primary key's columns. There are none if one of them is floating point, which
/// Iceberg's identifier fields cannot be.
Json IdentifierIds(const Schema& schema, const std::vector<Field>& columns);

Properties PropertiesOf(const Json& metadata);
LakeOwners OwnersOf(const Json& metadata);

/// The planned layout with the lake's ids. Fails if the lake's schema or spec cannot take it.
Result<WriteLayout> BindLayout(const Json& metadata, WriteLayout layout);

const std::vector<Json>& SnapshotsOf(const Json& metadata);
/// A snapshot id that may be absent, null or -1.
std::optional<int64_t> IdMember(const Json& object, const char* key);
/// Whether Tarn committed the snapshot, which then carries its committed offsets.
bool HasOffsets(const Json& snapshot);

/// Null if there is no such snapshot.
const Json* FindSnapshot(const Json& metadata, int64_t id);
const Json* CurrentSnapshot(const Json& metadata);
/// The snapshot, its parent and so on, as far as they are listed.
std::vector<const Json*> AncestryOf(const Json& metadata, std::optional<int64_t> id);
/// That of the current snapshot.
std::vector<const Json*> MainAncestry(const Json& metadata);

/// Reads a snapshot's manifest list.
Result<std::vector<ManifestInfo>> ManifestsOf(ObjectStore& store, const Json& snapshot);

/// Fails if the newest committed offsets are of a table that never owned this one.
Result<LakeHistory> HistoryOf(const Json& metadata);

/// The ids of a snapshot that would follow the current one.
SnapshotIds NextSnapshotIds(const Json& metadata, int64_t id);

/// Whether the snapshot is the current one, or its ancestor as far as the metadata shows.
bool IsInHistory(const Json& metadata, int64_t id);

/// What a snapshot adds to a table, or removes from it.
struct FileCounts {
  int64_t data_files = 0, rows = 0, bytes = 0, delete_files = 0, deletes = 0;
};

struct NewSnapshot {
  SnapshotIds ids;
  std::string manifest_list;
  size_t manifests = 0;  ///< In that list.
  FileCounts added, removed;
  int64_t numbered_rows = 0;  ///< How many row ids it has given out.
  std::string source_uuid;
  std::optional<CommittedOffsets> committed;
  std::string operation;  ///< If it is empty, the counts tell.
};

/// Adds a snapshot, and makes it current on the main branch.
void AddSnapshot(Json& metadata, const NewSnapshot& added, int64_t now_ms);

}  // namespace tarn::iceberg
