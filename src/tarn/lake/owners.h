#pragma once

// Which stream table a lake table belongs to. Both formats record that under the same keys: Iceberg
// in the table's properties, and Paimon in the options of its newest schema.

#include <string>
#include <string_view>
#include <vector>

#include "tarn/lake/lake.h"

namespace tarn {

inline constexpr char kOwnerKey[] = "tarn.table-uuid";
inline constexpr char kFormerOwnersKey[] = "tarn.former-uuids";
inline constexpr char kDefinitionKey[] = "tarn.definition";

/// The UUIDs of the stream tables that have written to a lake table. `name` is the lake table's,
/// for messages.
struct LakeOwners {
  static LakeOwners Of(const Properties& stored);

  bool Includes(std::string_view uuid) const;
  /// kInvalidTable if Tarn did not make the table.
  Status CheckMadeByTarn(std::string_view name) const;
  /// Likewise, and kFenced unless `uuid` is the present owner.
  Status CheckPresent(std::string_view uuid, std::string_view name) const;
  /// The properties that make `source` the owner after these.
  Properties PassedTo(const LakeSource& source) const;

  std::string present;  ///< Empty if Tarn did not make the table.
  std::vector<std::string> former;
};

/// The kLakeTableExists error for a new table whose location another of Tarn's tables has.
Status LakeTableIsTaken(std::string_view location, const TablePath& path);

/// Gives the table an option as the lake recorded it: among its properties if it starts with
/// "table.", and otherwise among its custom ones. A secret is left out.
void RestoreOption(const std::string& key, const std::string& value, TableDescriptor& table);

}  // namespace tarn
