#include "tarn/paimon/drop.h"

#include <algorithm>
#include <set>

#include <nlohmann/json.hpp>

#include "tarn/base/logging.h"
#include "tarn/base/text.h"
#include "tarn/lake/files/warehouse.h"
#include "tarn/lake/uris.h"
#include "tarn/paimon/manifest.h"
#include "tarn/paimon/pending_commit.h"
#include "tarn/paimon/schema.h"
#include "tarn/store/disk.h"

namespace tarn::paimon {
namespace {

/// An earlier attempt may have deleted a file, and a damaged one must not keep the table for ever.
template <typename T>
Result<T> EmptyIfUnreadable(Result<T> read) {
  const Code code = CodeOf(read.status());
  if (code == Code::kNotFound || code == Code::kCorrupt || code == Code::kInvalidTable) return T();
  return read;
}

class TableDeletion {
 public:
  explicit TableDeletion(const Folder& folder) : folder_(folder), store_(folder.deps.store) {}

  Status Run() {
    ARROW_ASSIGN_OR_RAISE(const Json schema, ReadNewestSchema(folder_));
    const size_t partition_keys = schema.at("partitionKeys").size();
    ARROW_RETURN_NOT_OK(FindMetadata(folder_.location));
    ARROW_ASSIGN_OR_RAISE(const auto branches, folder_.ListFolder(folder_.location + "/branch"));
    for (const std::string& name : branches) {
      if (name.starts_with("branch-"))
        ARROW_RETURN_NOT_OK(FindMetadata(fmt::format("{}/branch/{}", folder_.location, name)));
    }
    ARROW_RETURN_NOT_OK(SaveNames());

    // The snapshots go first, so that none is ever listed without its files.
    for (const std::string& uri : metadata_) ARROW_RETURN_NOT_OK(Delete(uri));
    const auto delete_if_own = [&](const std::string& uri) {
      if (uri.ends_with('/')) emptied_.insert(uri);
      const std::string_view name = ChecksummedName(BaseName(uri));
      const bool is_own = named_.contains(name) || CommitTimeOf(name) || IsUnfinishedWrite(name);
      return is_own ? Delete(uri) : Status::OK();
    };
    ARROW_RETURN_NOT_OK(folder_.VisitFiles(folder_.location, partition_keys + 1, delete_if_own));
    for (const char* directory : {"/manifest", "/index", "/statistics"})
      ARROW_RETURN_NOT_OK(folder_.VisitFiles(folder_.location + directory, 0, delete_if_own));
    ARROW_RETURN_NOT_OK(Delete(list_uri_));
    // The newest schema goes last, as it shows a second attempt whose files these are.
    std::ranges::stable_partition(schemas_, [&](const std::string& uri) {
      return uri != folder_.SchemaUri(schema.at("id"));
    });
    for (const std::string& uri : schemas_) ARROW_RETURN_NOT_OK(Delete(uri));
    RemoveEmptyFolders(store_, ParentOf(folder_.location), {emptied_.begin(), emptied_.end()});
    return Status::OK();
  }

 private:
  /// Of the main branch or another. Paimon knows these files by their names, KIND/KIND-SUFFIX.
  Status FindMetadata(const std::string& branch) {
    for (const std::string_view kind : {"tag", "consumer", "changelog", "snapshot", "schema"}) {
      const std::string directory = fmt::format("{}/{}/", branch, kind);
      emptied_.insert(directory);
      ARROW_ASSIGN_OR_RAISE(auto names, folder_.ListFolder(fmt::format("{}/{}", branch, kind)));
      // Lower numbers come first, so that the head stays the head until it goes.
      std::ranges::sort(names, {},
                        [](std::string_view name) { return std::pair(name.size(), name); });
      for (const std::string& name : names) {
        const std::string_view own = ChecksummedName(name);
        const bool is_of_kind = own.starts_with(fmt::format("{}-", kind)) &&
                                (kind == "tag" || kind == "consumer" ||
                                 ParseNumber<int64_t>(own.substr(kind.size() + 1)));
        if (!is_of_kind && own != "LATEST" && own != "EARLIEST" && !IsUnfinishedWrite(name))
          continue;
        (kind == "schema" ? schemas_ : metadata_).push_back(directory + name);
        if (is_of_kind && own == name && kind != "schema" && kind != "consumer")
          ARROW_RETURN_NOT_OK(NameFilesOf(directory + name));
      }
    }
    return Status::OK();
  }

  Status NameFilesOf(const std::string& snapshot_uri) {
    ARROW_ASSIGN_OR_RAISE(const Snapshot snapshot,
                          EmptyIfUnreadable(folder_.ReadSnapshotAt(snapshot_uri)));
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

  Status Delete(const std::string& uri) {
    emptied_.insert(uri.substr(0, uri.rfind('/') + 1));
    return store_.Delete(uri);
  }

  const Folder& folder_;
  ObjectStore& store_;
  const std::string list_uri_ = folder_.location + "/manifest/tarn-purge.json";
  std::vector<std::string> metadata_, schemas_;  ///< URIs, in the order of their deletion.
  /// Files are told apart by their names alone, which are unique.
  std::set<std::string, std::less<>> named_;
  std::set<std::string> emptied_;  ///< Folders that may be empty afterwards, each with a '/'.
};

}  // namespace

Status DeleteTable(const Folder& folder) { return TableDeletion(folder).Run(); }

}  // namespace tarn::paimon
