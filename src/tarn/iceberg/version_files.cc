#include "tarn/iceberg/version_files.h"

#include <algorithm>
#include <map>

#include <nlohmann/json.hpp>

#include "tarn/base/text.h"
#include "tarn/lake/uris.h"

namespace tarn::iceberg {
namespace {

/// Their URIs, by number.
std::map<int64_t, std::string> VersionsAmong(const std::vector<std::string>& names,
                                             const std::string& directory) {
  std::map<int64_t, std::string> uris;
  for (const std::string& name : names) {
    const auto number = ParseNumber<int64_t>(name.substr(1, name.find('.') - 1));
    if (number && name.starts_with('v') &&
        (name.ends_with(".metadata.json") || name.ends_with(".metadata.json.gz"))) {
      uris[*number] = fmt::format("{}/{}", directory, name);
    }
  }
  return uris;
}

/// A table's properties can keep more than Tarn would.
int64_t VersionsToKeep(const Json& metadata) {
  const auto property = [&](const char* key) {
    const Json::json_pointer position(fmt::format("/properties/write.metadata.{}", key));
    return metadata.contains(position) && metadata[position].is_string()
               ? metadata[position].get<std::string>()
               : "";
  };
  if (EqualsIgnoreCase(property("delete-after-commit.enabled"), "false")) return INT32_MAX;
  return std::max<int64_t>(VersionFiles::kKeptVersions,
                           ParseNumber<int32_t>(property("previous-versions-max")).value_or(0));
}

}  // namespace

std::string VersionFiles::UriOf(int64_t version) const {
  return fmt::format("{}/v{}.metadata.json", directory_, version);
}

Result<VersionFiles::Version> VersionFiles::ReadHead(bool tidies) {
  ARROW_ASSIGN_OR_RAISE(const auto names, store_.List(directory_, "v"));
  const auto uris = VersionsAmong(names, directory_);
  if (uris.empty()) return Version{};
  const auto& [head, uri] = *uris.rbegin();
  if (uri != UriOf(head)) {
    return Error(Code::kInvalidTable,
                 "{} is compressed, which Tarn cannot read; set the lake table's "
                 "write.metadata.compression-codec to none",
                 uri);
  }
  ARROW_ASSIGN_OR_RAISE(const std::string text, store_.Get(uri));
  ARROW_ASSIGN_OR_RAISE(Json metadata, ParseJson(text, Code::kCorrupt, uri));
  Version version{head, std::make_shared<const Json>(std::move(metadata)), location_, uri};
  if (!tidies) return version;

  // PyIceberg trusts the hint, and takes bare digits only.
  const std::string hint_uri = directory_ + "/version-hint.text";
  if (const std::string hint = std::to_string(head); store_.Get(hint_uri).ValueOr("") != hint) {
    (void)store_.Delete(directory_ + "/.version-hint.text.crc");  // Hadoop's, of its own hint.
    ARROW_RETURN_NOT_OK(store_.Put(hint_uri, hint));
  }
  const int64_t kept = VersionsToKeep(*version.metadata);
  for (const auto& [number, old] : uris) {
    if (number < head - kept) (void)store_.Delete(old);  // The next Load tries again.
  }
  return version;
}

Status VersionFiles::DeleteVersions() {
  ARROW_ASSIGN_OR_RAISE(const auto names, store_.List(directory_, ""));
  for (const std::string& name : names) {
    // Hadoop's checksum of a file goes with that file, which may have gone already.
    const std::string_view checked = ChecksummedName(name);
    const bool goes = checked == "version-hint.text" || IsUnfinishedWrite(name) ||
                      (checked != name && (std::ranges::count(names, checked) == 0 ||
                                           !VersionsAmong({std::string(checked)}, "").empty()));
    if (goes) ARROW_RETURN_NOT_OK(store_.Delete(fmt::format("{}/{}", directory_, name)));
  }
  for (const auto& [number, uri] : VersionsAmong(names, directory_))
    ARROW_RETURN_NOT_OK(store_.Delete(uri));
  return Status::OK();
}

CommitResult VersionFiles::Commit(const Version& base, Json metadata) {
  if (base.metadata != nullptr && base.metadata->at("table-uuid") == metadata.at("table-uuid")) {
    Json& log = metadata["metadata-log"];
    log.push_back({{"metadata-file", UriOf(base.number)},
                   {"timestamp-ms", base.metadata->at("last-updated-ms")}});
    if (std::ssize(log) > kKeptVersions) log.erase(log.begin(), log.end() - kKeptVersions);
  }
  const Status status = store_.PutIfAbsent(UriOf(base.number + 1), DumpJson(metadata));
  if (status.ok()) return {CommitOutcome::kCommitted};
  if (CodeOf(status) == Code::kAlreadyExists) return {CommitOutcome::kConflict};
  return {CommitOutcome::kUnknown, status};
}

}  // namespace tarn::iceberg
