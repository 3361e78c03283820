#include "tarn/paimon/drop.h"

#include <algorithm>
#include <set>

#include <nlohmann/json.hpp>

#include "tarn/base/logging.h"
#include "tarn/base/text.h"
#include "tarn/lake/deletion.h"
#include "tarn/lake/files/warehouse.h"
#include "tarn/lake/uris.h"
#include "tarn/paimon/manifest.h"
#include "tarn/paimon/pending_commit.h"
#include "tarn/paimon/schema.h"
#include "tarn/store/concurrent_requests.h"
#include "tarn/store/disk.h"

namespace tarn::paimon {
namespace {

class TableDeletion {
 public:
  explicit TableDeletion(const Folder& folder) : folder_(folder), store_(folder.deps.store) {}

  Status Run(const DropGuard& guard) {
    ARROW_ASSIGN_OR_RAISE(const Json schema, ReadNewestSchema(folder_));
    const size_t partition_keys = schema.at("partitionKeys").size();
    ARROW_RETURN_NOT_OK(FindMetadata(folder_.location));
    ARROW_ASSIGN_OR_RAISE(const auto branches, folder_.ListFolder(folder_.location + "/branch"));
    for (const std::string& name : branches) {
      if (name.starts_with("branch-"))
        ARROW_RETURN_NOT_OK(FindMetadata(fmt::format("{}/branch/{}", folder_.location, name)));
    }
    ARROW_RETURN_NOT_OK(SaveNames());

    std::vector<std::string> files;
    const auto note_if_own = [&](const std::string& uri) {
      if (uri.ends_with('/')) emptied_.insert(uri);
      const std::string_view name = ChecksummedName(BaseName(uri));
      if (named_.contains(name) || CommitTimeOf(name) || IsUnfinishedWrite(name) ||
          uri.ends_with(kExpiryNote))
        files.push_back(uri);
      return Status::OK();
    };
    ARROW_RETURN_NOT_OK(folder_.VisitFiles(folder_.location, partition_keys + 1, note_if_own));
    for (const char* directory : {"/manifest", "/index", "/statistics"})
      ARROW_RETURN_NOT_OK(folder_.VisitFiles(folder_.location + directory, 0, note_if_own));

    // The snapshots go first, so that none is ever listed without its files. The guard also shows
    // that the files which were found are not those of a new table.
    ARROW_RETURN_NOT_OK(guard([&] {
      ARROW_RETURN_NOT_OK(Delete(metadata_));
      return Delete(heads_);
    }));
    ARROW_RETURN_NOT_OK(Delete(files));
    // The newest schema goes last, as it shows a second attempt whose files these are.
    const std::string newest = folder_.SchemaUri(schema.at("id"));
    std::erase(schemas_, newest);
    schemas_.insert(schemas_.begin(), list_uri_);
    return guard([&] {
      ARROW_RETURN_NOT_OK(Delete(schemas_));
      ARROW_RETURN_NOT_OK(Delete({&newest, 1}));
      RemoveEmptyFolders(store_, ParentOf(folder_.location), {emptied_.begin(), emptied_.end()});
      return Status::OK();
    });
  }

 private:
  /// Of the main branch or another. Paimon knows these files by their names, KIND/KIND-SUFFIX.
  Status FindMetadata(const std::string& branch) {
    static constexpr std::string_view kKinds[] = {"tag", "consumer", "changelog", "snapshot",
                                                  "schema"};
    const auto list = [&](size_t i) {
      return folder_.ListFolder(fmt::format("{}/{}", branch, kKinds[i]));
    };
    ARROW_ASSIGN_OR_RAISE(auto listings,
                          MapAtOnce<std::vector<std::string>>(branch, std::size(kKinds), list));
    std::vector<std::string> snapshots;
    for (size_t i = 0; i < listings.size(); ++i) {
      const std::string_view kind = kKinds[i];
      const std::string directory = fmt::format("{}/{}/", branch, kind);
      emptied_.insert(directory);
      std::ranges::sort(listings[i], {},
                        [](std::string_view name) { return std::pair(name.size(), name); });
      std::string head;
      for (const std::string& name : listings[i]) {
        const std::string_view own = ChecksummedName(name);
        const bool is_of_kind = own.starts_with(fmt::format("{}-", kind)) &&
                                (kind == "tag" || kind == "consumer" ||
                                 ParseNumber<int64_t>(own.substr(kind.size() + 1)));
        if (!is_of_kind && own != "LATEST" && own != "EARLIEST" && !IsUnfinishedWrite(name))
          continue;
        (kind == "schema" ? schemas_ : metadata_).push_back(directory + name);
        if (!is_of_kind || own != name || kind == "schema" || kind == "consumer") continue;
        snapshots.push_back(directory + name);
        if (kind == "snapshot") head = snapshots.back();
      }
      if (std::erase(metadata_, head) > 0) heads_.push_back(head);
    }
    return NameFilesOfAll(snapshots);
  }

  Status NameFilesOfAll(std::span<const std::string> uris) {
    while (!uris.empty()) {
      const auto some = uris.first(std::min(uris.size(), kRequestsAtOnce));
      uris = uris.subspan(some.size());
      const auto read = [&](size_t i) {
        return EmptyIfUnreadable(folder_.ReadSnapshotAt(some[i]));
      };
      ARROW_ASSIGN_OR_RAISE(const auto snapshots,
                            MapAtOnce<Snapshot>(folder_.location, some.size(), read));
      PrefetchSnapshots(folder_, snapshots);
      for (const Snapshot& snapshot : snapshots) ARROW_RETURN_NOT_OK(NameFilesOf(snapshot));
    }
    return Status::OK();
  }

  Status NameFilesOf(const Snapshot& snapshot) {
    for (const Snapshot::List* list : {&snapshot.base, &snapshot.delta, &snapshot.changelog}) {
      if (!Name(list->name)) continue;
      ARROW_ASSIGN_OR_RAISE(const auto manifests,
                            EmptyIfUnreadable(ReadManifestList(folder_, *list)));
      for (const Manifest& manifest : manifests) {
        if (!Name(manifest.name)) continue;
        ARROW_ASSIGN_OR_RAISE(const Entries entries,
                              EmptyIfUnreadable(ReadEntries(folder_, std::span(&manifest, 1))));
        for (const Entry& entry : entries) {
          Name(entry.file->name);
          for (const std::string& extra : entry.file->extra_files) Name(extra);
        }
      }
    }
    Name(snapshot.statistics);
    if (!Name(snapshot.index_manifest)) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto names,
                          EmptyIfUnreadable(ReadIndexFileNames(folder_, snapshot.index_manifest)));
    for (const std::string& name : names) Name(name);
    return Status::OK();
  }

  /// False if there is no name, or it was known.
  bool Name(const std::string& name) { return !name.empty() && named_.insert(name).second; }

  /// Once the snapshots have gone, nothing else would tell a second attempt which of the files
  /// without Tarn's tag are the table's.
  Status SaveNames() {
    const auto saved = store_.Get(list_uri_);
    ARROW_RETURN_NOT_OK(IgnoreMissing(saved.status()));
    if (saved.ok()) {
      ARROW_ASSIGN_OR_RAISE(const Json names, ParseJson(*saved, Code::kCorrupt, list_uri_));
      for (const Json& name : names) Name(name.get<std::string>());
    }
    std::erase_if(named_, [](const std::string& name) { return CommitTimeOf(name).has_value(); });
    if (named_.empty()) return Status::OK();
    // A full disk must not keep a table from being dropped.
    if (const Status put = store_.Put(list_uri_, DumpJson(Json(named_))); !put.ok())
      LogWarning("the purge of {} cannot be resumed: {}", folder_.Name(), put.message());
    return Status::OK();
  }

  Status Delete(std::span<const std::string> uris) {
    for (const std::string& uri : uris) emptied_.insert(uri.substr(0, uri.rfind('/') + 1));
    return store_.DeleteMany(uris);
  }

  const Folder& folder_;
  ObjectStore& store_;
  const std::string list_uri_ = folder_.location + "/manifest/tarn-purge.json";
  /// URIs. The newest snapshot of each branch is apart, so that it stays the head until it goes.
  std::vector<std::string> metadata_, heads_, schemas_;
  /// Files are told apart by their names alone, which are unique.
  std::set<std::string, std::less<>> named_;
  std::set<std::string> emptied_;  ///< Folders that may be empty afterwards, each with a '/'.
};

}  // namespace

Status DeleteTable(const Folder& folder, const DropGuard& guard) {
  return TableDeletion(folder).Run(guard);
}

}  // namespace tarn::paimon
