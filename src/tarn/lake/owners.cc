#include "tarn/lake/owners.h"

#include <algorithm>

#include "tarn/base/text.h"
#include "tarn/model/secrets.h"

namespace tarn {

LakeOwners LakeOwners::Of(const Properties& stored) {
  return {Option{kOwnerKey}.Text(stored), SplitList(Option{kFormerOwnersKey}.Text(stored))};
}

bool LakeOwners::Includes(std::string_view uuid) const {
  return uuid == present || std::ranges::count(former, uuid) > 0;
}

Status LakeOwners::CheckMadeByTarn(std::string_view name) const {
  if (!present.empty()) return Status::OK();
  return Error(Code::kInvalidTable, "Tarn did not make {}, and leaves it alone: it has no {}", name,
               kOwnerKey);
}

Status LakeOwners::CheckPresent(std::string_view uuid, std::string_view name) const {
  ARROW_RETURN_NOT_OK(CheckMadeByTarn(name));
  if (uuid == present) return Status::OK();
  return Error(Code::kFenced,
               "{} now belongs to another Tarn table, and may have been attached elsewhere: its {} "
               "is {}, not {}",
               name, kOwnerKey, Excerpt(present), Excerpt(uuid));
}

Properties LakeOwners::PassedTo(const LakeSource& source) const {
  std::vector<std::string> earlier = former;
  earlier.push_back(present);
  std::erase(earlier, source.uuid);
  Properties changed{{kOwnerKey, source.uuid}, {kFormerOwnersKey, Join(earlier, ",")}};
  if (!source.definition.empty()) changed[kDefinitionKey] = source.definition;
  return changed;
}

Status LakeTableIsTaken(std::string_view location, const TablePath& path) {
  return Error(Code::kLakeTableExists,
               "the lake already has a table at {}, and its rows must not mix with a new table's. "
               "Bring it back with `tarn lake attach {}`, or choose another name",
               location, path.ToString());
}

void RestoreOption(const std::string& key, const std::string& value, TableDescriptor& table) {
  if (IsSecretOption(key, value)) return;
  (key.starts_with("table.") ? table.properties : table.custom_properties)[key] = value;
}

}  // namespace tarn
