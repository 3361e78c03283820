#include "tarn/iceberg/file_names.h"

#include <algorithm>
#include <charconv>

#include "tarn/base/hash.h"
#include "tarn/store/concurrent_requests.h"

namespace tarn::iceberg {
namespace {

constexpr size_t kUuidLength = 36;

/// A catalog may give a new table the location of one that was renamed.
std::string OwnerTag(const std::string& uuid) { return fmt::format("{:0<8.8}", uuid); }

std::string_view WithoutScheme(std::string_view uri) {
  if (const size_t colon = uri.find(":/"); colon < uri.find('/')) uri.remove_prefix(colon + 1);
  return uri.substr(std::min(uri.find_first_not_of('/'), uri.size()));
}

}  // namespace

// Some stores take only the names that Iceberg's library would give, so all must fit in a UUID.
std::string NewRoundId(const TableState& table) {
  const int64_t now = table.deps.clock.NowMs();
  const std::string random = table.deps.random.NextUuid();
  return fmt::format("{:08x}-{:04x}-8{}{}", now >> 16, now & 0xffff, random.substr(15, 13),
                     OwnerTag(table.source.uuid));
}

std::optional<int64_t> BegunAt(const TableState& table, std::string_view uri) {
  std::string_view id = BaseName(uri);
  id = id.substr(0, id.find('.'));
  if (id.size() < kUuidLength) return std::nullopt;
  id = id.substr(id.starts_with("snap-") ? id.size() - kUuidLength : 0, kUuidLength);
  const auto has_tag = [&](const std::string& uuid) { return id.ends_with(OwnerTag(uuid)); };
  if (id[8] != '-' || id.substr(13, 2) != "-8" ||
      (!has_tag(table.owners.present) && std::ranges::none_of(table.owners.former, has_tag)))
    return std::nullopt;
  const std::string digits = fmt::format("{}{}", id.substr(0, 8), id.substr(9, 4));
  int64_t begun = 0;
  const char* end = digits.data() + digits.size();
  return std::from_chars(digits.data(), end, begun, 16).ptr == end ? std::optional(begun)
                                                                   : std::nullopt;
}

std::string DataUri(const std::string& location, bool hashes_folders, std::string_view name) {
  if (!hashes_folders) return fmt::format("{}/data/{}", location, name);
  return fmt::format("{}/data/{:04b}/{}", location, Crc32c(name) % 16, name);
}

Result<std::vector<std::string>> ListOwnFolders(const TableState& table) {
  const std::string data = table.head.location + "/data";
  std::vector<std::string> uris, folders{data, table.head.location + "/metadata"};
  for (bool is_top = true; !folders.empty(); is_top = false) {
    const std::vector<std::string> listed = std::exchange(folders, {});
    const auto list = [&](size_t i) { return table.deps.store.List(listed[i], ""); };
    ARROW_ASSIGN_OR_RAISE(const auto names,
                          MapAtOnce<std::vector<std::string>>(data, listed.size(), list));
    for (size_t i = 0; i < listed.size(); ++i) {
      for (const std::string& name : names[i]) {
        const bool is_hash = is_top && i == 0 && name.size() == 4 &&
                             name.find_first_not_of("01") == std::string::npos;
        (is_hash ? folders : uris).push_back(fmt::format("{}/{}", listed[i], name));
      }
    }
  }
  return uris;
}

bool IsInTable(const TableState& table, std::string_view uri) {
  return WithoutScheme(uri).starts_with(fmt::format("{}/", WithoutScheme(table.head.location))) &&
         uri.find("/../") == std::string_view::npos;
}

}  // namespace tarn::iceberg
