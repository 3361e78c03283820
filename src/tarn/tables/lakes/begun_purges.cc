#include "tarn/tables/lakes/begun_purges.h"

#include <nlohmann/json.hpp>

#include "tarn/base/hash.h"
#include "tarn/base/logging.h"
#include "tarn/model/table_json.h"
#include "tarn/store/disk.h"

namespace tarn {
namespace {

/// A table's name can be too long for that of a file.
std::string NotePrefixOf(const TablePath& path) {
  return fmt::format("{:08x}-", Crc32c(path.ToString()));
}

Result<BegunPurge> DecodeBegunPurge(const std::string& text, const std::string& uri) {
  ARROW_ASSIGN_OR_RAISE(const Json json, ParseJson(text, Code::kCorrupt, uri));
  return Catching(Code::kCorrupt, uri, [&]() -> Result<BegunPurge> {
    BegunPurge purge;
    json.at("id").get_to(purge.id);
    json.at("database").get_to(purge.path.database);
    json.at("table").get_to(purge.path.table);
    json.at("uuid").get_to(purge.uuid);
    purge.location_options = json.at("location").get<Properties>();
    return purge;
  });
}

}  // namespace

std::string BegunPurges::UriOf(const BegunPurge& purge) const {
  return fmt::format("{}/{}{}.json", folder_, NotePrefixOf(purge.path), purge.id);
}

Result<std::vector<BegunPurge>> BegunPurges::Load(const std::string& prefix) const {
  std::vector<BegunPurge> purges;
  ARROW_ASSIGN_OR_RAISE(const auto names, store_.List(folder_, prefix));
  for (const std::string& name : names) {
    if (!name.ends_with(".json")) continue;
    const std::string uri = fmt::format("{}/{}", folder_, name);
    const auto text = store_.Get(uri);
    ARROW_RETURN_NOT_OK(IgnoreMissing(text.status()));
    if (!text.ok()) continue;
    // Without its note, what is left of a lake is like that of any dropped table.
    auto purge = DecodeBegunPurge(*text, uri);
    if (purge.ok() && UriOf(*purge) == uri) {
      purges.push_back(*std::move(purge));
    } else {
      LogWarning("{} is damaged, and is ignored", uri);
    }
  }
  return purges;
}

Result<std::vector<BegunPurge>> BegunPurges::Of(const TablePath& path) const {
  ARROW_ASSIGN_OR_RAISE(auto purges, Load(NotePrefixOf(path)));
  std::erase_if(purges, [&](const BegunPurge& purge) { return purge.path != path; });
  return purges;
}

Result<bool> BegunPurges::Has(const BegunPurge& purge) const {
  const Status read = store_.Get(UriOf(purge)).status();
  ARROW_RETURN_NOT_OK(IgnoreMissing(read));
  return read.ok();
}

Status BegunPurges::CheckNone(const TablePath& path) const {
  ARROW_ASSIGN_OR_RAISE(const auto purges, Of(path));
  if (purges.empty()) return Status::OK();
  return Error(
      Code::kLakeTableExists,
      "the lake table of {0} is being deleted; `tarn lake drop {0}` returns once it is gone",
      path.ToString());
}

Status BegunPurges::Save(const BegunPurge& purge) const {
  return store_.Put(UriOf(purge), DumpJson({{"id", purge.id},
                                            {"database", purge.path.database},
                                            {"table", purge.path.table},
                                            {"uuid", purge.uuid},
                                            {"location", purge.location_options}}));
}

}  // namespace tarn
