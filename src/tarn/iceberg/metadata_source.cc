#include "tarn/iceberg/metadata_source.h"

#include <nlohmann/json.hpp>

#include "tarn/iceberg/metadata.h"

namespace tarn::iceberg {

Status CheckCanReplace(const Json& found, const std::string& place, const TablePath& path) {
  const bool is_ours = !SourceUuidOf(found).empty();
  if (is_ours && found.value("snapshots", Json::array()).empty()) return Status::OK();
  return Error(
      Code::kLakeTableExists,
      "the lake already has a table at {}, and its rows must not mix with a new table's. Choose "
      "another name, or {}",
      place,
      is_ours
          ? fmt::format("delete it for good with `DROP TABLE {0} PURGE` or `tarn lake drop {0}`",
                        path.ToString())
          : "remove it with the engine that made it");
}

Status CheckCanDrop(const MetadataSource::Version& found, const std::string& place) {
  if (found.metadata == nullptr)
    return Error(Code::kTableNotExist, "there is no lake table at {}", place);
  return Catching(Code::kCorrupt, place, [&] {
    return !SourceUuidOf(*found.metadata).empty()
               ? Status::OK()
               : Error(Code::kInvalidTable,
                       "Tarn did not make the lake table at {}, and leaves it alone", place);
  });
}

}  // namespace tarn::iceberg
