#include "tarn/iceberg/purge_lists.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "tarn/iceberg/rest_client.h"
#include "tarn/model/table_json.h"

namespace tarn::iceberg {
namespace {

constexpr std::string_view kDroppedSuffix = ".dropped";

Result<PurgeList> DecodePurgeList(const std::string& text, const std::string& uri) {
  ARROW_ASSIGN_OR_RAISE(const Json json, ParseJson(text, Code::kCorrupt, uri));
  return Catching(Code::kCorrupt, uri, [&]() -> Result<PurgeList> {
    PurgeList list;
    json.at("table-uuid").get_to(list.table_uuid);
    json.at("location").get_to(list.location);
    json.at("files").get_to(list.files);
    json.at("versions").get_to(list.versions);
    for (const auto& [key, value] : json.at("store").items())
      list.store_address.emplace(key, value.get<std::string>());
    return list;
  });
}

}  // namespace

std::string PurgeLists::UriOf(const PurgeList& list) const {
  return fmt::format("{}/{}.json", folder_, UrlEncoded(list.table_uuid));
}

std::string PurgeLists::MarkOf(const PurgeList& list) const {
  return UriOf(list).append(kDroppedSuffix);
}

Result<std::vector<PurgeList>> PurgeLists::Load() const {
  std::vector<PurgeList> lists;
  ARROW_ASSIGN_OR_RAISE(const auto names, store_.List(folder_, ""));
  for (const std::string& name : names) {
    if (!name.ends_with(".json")) continue;
    const std::string uri = fmt::format("{}/{}", folder_, name);
    ARROW_ASSIGN_OR_RAISE(const std::string text, store_.Get(uri));
    ARROW_ASSIGN_OR_RAISE(PurgeList list, DecodePurgeList(text, uri));
    list.is_dropped = std::ranges::count(names, name + std::string(kDroppedSuffix)) > 0;
    lists.push_back(std::move(list));
  }
  return lists;
}

Status PurgeLists::Save(const PurgeList& list) const {
  ARROW_RETURN_NOT_OK(store_.Delete(MarkOf(list)));
  return store_.Put(UriOf(list), DumpJson({{"table-uuid", list.table_uuid},
                                           {"location", list.location},
                                           {"files", list.files},
                                           {"versions", list.versions},
                                           {"store", list.store_address}}));
}

Status PurgeLists::MarkDropped(const PurgeList& list) const { return store_.Put(MarkOf(list), ""); }

Status PurgeLists::Remove(const PurgeList& list) const {
  ARROW_RETURN_NOT_OK(store_.Delete(UriOf(list)));
  return store_.Delete(MarkOf(list));
}

}  // namespace tarn::iceberg
