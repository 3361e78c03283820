#include "tarn/iceberg/version_files.h"

#include <algorithm>
#include <map>

#include <nlohmann/json.hpp>

#include "tarn/base/text.h"
#include "tarn/lake/uris.h"
#include "tarn/store/concurrent_requests.h"

namespace tarn::iceberg {
namespace {

constexpr char kHintFile[] = "/version-hint.text";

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
  const int64_t sent = std::exchange(sent_, 0), expected = sent > 0 ? sent : seen_.number;
  std::vector<std::string> names;
  std::optional<std::string> text;
  std::string hint;
  std::vector<std::function<Status()>> steps{
      [&] { return store_.List(directory_, "v").Value(&names); }};
  if (expected > 0) {
    steps.emplace_back([&] {
      if (auto read = store_.Get(UriOf(expected)); read.ok()) text = *std::move(read);
      return Status::OK();
    });
  }
  // After a commit the hint is behind, whoever has won.
  if (tidies && sent == 0) {
    steps.emplace_back([&] {
      hint = store_.Get(directory_ + kHintFile).ValueOr("");
      return Status::OK();
    });
  }
  ARROW_RETURN_NOT_OK(AllAtOnce(location_, steps));
  const auto uris = VersionsAmong(names, directory_);
  if (uris.empty()) return Version{};
  const auto& [head, uri] = *uris.rbegin();
  if (uri != UriOf(head)) {
    return Error(Code::kInvalidTable,
                 "{} is compressed, which Tarn cannot read; set the lake table's "
                 "write.metadata.compression-codec to none",
                 uri);
  }
  if (head != expected || !text) {
    ARROW_ASSIGN_OR_RAISE(text, store_.Get(uri));
  }
  if (seen_.metadata == nullptr || head != seen_.number || *text != seen_text_) {
    ARROW_ASSIGN_OR_RAISE(Json metadata, ParseJson(*text, Code::kCorrupt, uri));
    seen_ = {head, std::make_shared<const Json>(std::move(metadata)), location_, uri};
    seen_text_ = *std::move(text);
  }
  if (tidies) ARROW_RETURN_NOT_OK(Tidy(uris, hint));
  return seen_;
}

Status VersionFiles::Tidy(const std::map<int64_t, std::string>& uris, const std::string& hint) {
  std::vector<std::function<Status()>> steps;
  // PyIceberg trusts the hint, and takes bare digits only.
  const std::string head = std::to_string(seen_.number);
  if (hint != head) {
    steps.emplace_back([&] {
      // Hadoop keeps a checksum of its own hint, though only on a disk.
      if (!IsRemoteUri(location_)) (void)store_.Delete(directory_ + "/.version-hint.text.crc");
      return store_.Put(directory_ + kHintFile, head);
    });
  }
  std::vector<std::string> old;
  const int64_t kept = VersionsToKeep(*seen_.metadata);
  for (const auto& [number, uri] : uris) {
    if (number < seen_.number - kept) old.push_back(uri);
  }
  if (!old.empty()) {
    steps.emplace_back([&] {
      (void)store_.DeleteMany(old);  // The next Load tries again.
      return Status::OK();
    });
  }
  return AllAtOnce(location_, steps);
}

Status VersionFiles::DeleteVersions(const DropGuard& guard) {
  ARROW_ASSIGN_OR_RAISE(const auto names, store_.List(directory_, ""));
  std::vector<std::string> doomed;
  for (const std::string& name : names) {
    // Hadoop's checksum of a file goes with that file, which may have gone already.
    const std::string_view checked = ChecksummedName(name);
    const bool goes = checked == "version-hint.text" || IsUnfinishedWrite(name) ||
                      (checked != name && (std::ranges::count(names, checked) == 0 ||
                                           !VersionsAmong({std::string(checked)}, "").empty()));
    if (goes) doomed.push_back(fmt::format("{}/{}", directory_, name));
  }
  for (const auto& [number, uri] : VersionsAmong(names, directory_)) doomed.push_back(uri);
  if (doomed.empty()) return Status::OK();
  return guard([&] {
    ARROW_RETURN_NOT_OK(store_.DeleteMany(std::span(doomed).first(doomed.size() - 1)));
    return store_.Delete(doomed.back());
  });
}

CommitResult VersionFiles::Commit(const Version& base, Json metadata) {
  if (base.metadata != nullptr && base.metadata->at("table-uuid") == metadata.at("table-uuid")) {
    Json& log = metadata["metadata-log"];
    log.push_back({{"metadata-file", UriOf(base.number)},
                   {"timestamp-ms", base.metadata->at("last-updated-ms")}});
    if (std::ssize(log) > kKeptVersions) log.erase(log.begin(), log.end() - kKeptVersions);
  }
  sent_ = base.number + 1;
  const Status status = store_.PutIfAbsent(UriOf(sent_), DumpJson(metadata));
  if (status.ok()) return {CommitOutcome::kCommitted};
  if (CodeOf(status) == Code::kAlreadyExists) return {CommitOutcome::kConflict};
  return {CommitOutcome::kUnknown, status};
}

}  // namespace tarn::iceberg
