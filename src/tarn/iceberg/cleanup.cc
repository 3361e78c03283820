#include "tarn/iceberg/cleanup.h"

#include <algorithm>

#include "tarn/iceberg/expiry.h"
#include "tarn/iceberg/file_names.h"
#include "tarn/lake/files/warehouse.h"
#include "tarn/lake/orphans.h"
#include "tarn/lake/stopping.h"

namespace tarn::iceberg {
namespace {

using ManifestsByPath = std::map<std::string, ManifestInfo>;

/// Of a snapshot that has expired, some files may have been deleted already.
template <typename T>
Result<T> EmptyIfMissing(Result<T> read) {
  return CodeOf(read.status()) == Code::kNotFound ? T() : std::move(read);
}

Result<ManifestsByPath> ManifestsOfAll(ObjectStore& store,
                                       const std::vector<const Json*>& snapshots,
                                       const std::atomic<bool>& stop) {
  ManifestsByPath manifests;
  for (const Json* snapshot : snapshots) {
    ARROW_RETURN_NOT_OK(CheckNotStopped(stop));
    ARROW_ASSIGN_OR_RAISE(const auto listed, ManifestsOf(store, *snapshot));
    for (const ManifestInfo& manifest : listed) manifests.emplace(manifest.path, manifest);
  }
  return manifests;
}

/// The snapshots that between them have all that any listed one shares with the expired ones. A
/// file that an expired ancestor shares with a later snapshot is in each snapshot between the two,
/// so of the head's unbroken ancestry the ends are enough.
std::vector<const Json*> Witnesses(const Json& metadata, const Json& before,
                                   const std::vector<const Json*>& expired) {
  const std::vector<const Json*> ancestry = MainAncestry(metadata);
  const std::vector<const Json*> earlier = MainAncestry(before);
  const std::set<const Json*> was_main(earlier.begin(), earlier.end());
  const bool were_ancestors =
      ancestry.size() > 2 &&
      std::ranges::any_of(earlier, [&](const Json* each) { return *each == *ancestry.back(); }) &&
      std::ranges::all_of(expired, [&](const Json* each) {
        return was_main.contains(each) &&
               each->at("sequence-number") < ancestry.back()->at("sequence-number");
      });
  std::set<const Json*> between;
  if (were_ancestors) between.insert(ancestry.begin() + 1, ancestry.end() - 1);
  std::vector<const Json*> witnesses;
  for (const Json& snapshot : SnapshotsOf(metadata)) {
    if (!between.contains(&snapshot)) witnesses.push_back(&snapshot);
  }
  return witnesses;
}

std::set<std::string> StatisticsFiles(const Json& metadata) {
  std::set<std::string> paths;
  for (const char* list : {"statistics", "partition-statistics"}) {
    for (const Json& item : metadata.value(list, Json::array()))
      paths.insert(item.at("statistics-path").get<std::string>());
  }
  return paths;
}

/// Takes the files that these manifests hold off the candidates.
Status SpareFilesOf(const TableState& table, const LiveFiles& live,
                    const ManifestsByPath& manifests, FilesByName& candidates,
                    const std::atomic<bool>& stop) {
  for (const auto& [path, manifest] : manifests) {
    ARROW_RETURN_NOT_OK(CheckNotStopped(stop));
    if (candidates.empty()) break;
    if (live.manifests().contains(path) || manifest.added_files + manifest.existing_files == 0)
      continue;
    ARROW_ASSIGN_OR_RAISE(const auto entries, ReadLiveFiles(table.deps.store, manifest));
    for (const FileEntry& entry : entries) candidates.erase(std::string(BaseName(entry.file.uri)));
  }
  return Status::OK();
}

IsLiveFile IsLiveIn(const LiveFiles& live) {
  return
      [&live](const std::string& uri) { return live.Needs(uri) || live.manifests().contains(uri); };
}

}  // namespace

Status DeleteExpiredFiles(const TableState& table, const LiveFiles& live, const Json& before,
                          const std::atomic<bool>& stop) {
  ObjectStore& store = table.deps.store;
  const Json& metadata = *table.head.metadata;
  std::set<int64_t> listed;
  for (const Json& snapshot : SnapshotsOf(metadata))
    listed.insert(snapshot.at("snapshot-id").get<int64_t>());
  std::vector<const Json*> expired;
  for (const Json& snapshot : SnapshotsOf(before)) {
    if (!listed.contains(snapshot.at("snapshot-id"))) expired.push_back(&snapshot);
  }
  if (expired.empty() || before.at("table-uuid") != metadata.at("table-uuid")) return Status::OK();

  ARROW_ASSIGN_OR_RAISE(ManifestsByPath needed,
                        ManifestsOfAll(store, Witnesses(metadata, before, expired), stop));
  ManifestsByPath unneeded;
  std::map<std::string, size_t> sharers;
  for (const Json* snapshot : expired) {
    ARROW_ASSIGN_OR_RAISE(const auto manifests,
                          EmptyIfMissing(ManifestsOfAll(store, {snapshot}, stop)));
    for (const auto& [path, manifest] : manifests)
      needed.contains(path) ? void(++sharers[path]) : void(unneeded.emplace(path, manifest));
  }
  FilesByName candidates;
  int64_t oldest = INT64_MAX;
  for (const auto& [path, manifest] : unneeded) {
    ARROW_RETURN_NOT_OK(CheckNotStopped(stop));
    if (manifest.added_files + manifest.existing_files == 0) continue;
    ARROW_ASSIGN_OR_RAISE(const auto entries, EmptyIfMissing(ReadLiveFiles(store, manifest)));
    for (const FileEntry& entry : entries) {
      if (live.Needs(entry.file.uri)) continue;
      candidates.emplace(BaseName(entry.file.uri), entry.file.uri);
      // Another engine may add one file to several branches.
      oldest = std::min(oldest, BegunAt(table, entry.file.uri) ? entry.file_sequence : 0);
    }
  }
  // A manifest has no file that came after it. Nor does a snapshot list a data file twice.
  std::erase_if(needed, [&](const auto& each) {
    return each.second.sequence < oldest ||
           (each.second.content == 0 && sharers[each.first] == expired.size());
  });
  ARROW_RETURN_NOT_OK(SpareFilesOf(table, live, needed, candidates, stop));

  std::vector<std::string> doomed;
  doomed.reserve(candidates.size() + unneeded.size() + expired.size());
  for (auto& [name, uri] : candidates) doomed.push_back(std::move(uri));
  for (const auto& [path, manifest] : unneeded) doomed.push_back(path);
  std::set<std::string> own_files = StatisticsFiles(before);
  for (const Json* snapshot : expired)
    own_files.insert(snapshot->at("manifest-list").get<std::string>());
  for (const std::string& path : StatisticsFiles(metadata)) own_files.erase(path);
  for (const Json& snapshot : SnapshotsOf(metadata))
    own_files.erase(snapshot.at("manifest-list").get<std::string>());
  doomed.insert(doomed.end(), own_files.begin(), own_files.end());
  ARROW_RETURN_NOT_OK(CheckNoneIsLive(doomed, IsLiveIn(live)));
  for (const std::string& uri : doomed) {
    ARROW_RETURN_NOT_OK(CheckNotStopped(stop));
    if (IsInTable(table, uri)) ARROW_RETURN_NOT_OK(store.Delete(uri));
  }
  // Other engines write to a folder for each partition. Tarn's own folders stay, for its rewrites.
  std::erase_if(doomed, [&](const std::string& uri) { return BegunAt(table, uri).has_value(); });
  if (!table.layout.hashes_folders)
    RemoveEmptyFolders(store, table.head.location + "/data", doomed);
  return Status::OK();
}

Result<std::vector<std::string>> FilesToPurge(const TableState& table) {
  ObjectStore& store = table.deps.store;
  // An earlier attempt may have deleted a file, and a damaged one must not keep the table for ever.
  const auto if_readable = []<typename T>(Result<T> read) -> Result<T> {
    const Code code = CodeOf(read.status());
    if (code == Code::kNotFound || code == Code::kCorrupt || code == Code::kInvalidTable)
      return T();
    return read;
  };
  ManifestsByPath manifests;
  std::set<std::string> lists, files = StatisticsFiles(*table.head.metadata);
  for (const Json& snapshot : SnapshotsOf(*table.head.metadata)) {
    const std::string& list = *lists.insert(snapshot.at("manifest-list").get<std::string>()).first;
    ARROW_ASSIGN_OR_RAISE(const auto listed, if_readable(ReadManifestList(store, list)));
    for (const ManifestInfo& manifest : listed) manifests.emplace(manifest.path, manifest);
  }
  for (const auto& [path, manifest] : manifests) {
    ARROW_ASSIGN_OR_RAISE(const auto entries, if_readable(ReadLiveFiles(store, manifest)));
    for (const FileEntry& entry : entries) files.insert(entry.file.uri);
  }
  std::vector<std::string> doomed(files.begin(), files.end());
  for (const auto& [path, manifest] : manifests) doomed.push_back(path);
  doomed.insert(doomed.end(), lists.begin(), lists.end());
  std::erase_if(doomed, [&](const std::string& uri) { return !IsInTable(table, uri); });

  std::set<std::string> named;
  for (const std::string& uri : doomed) named.emplace(BaseName(uri));
  ARROW_ASSIGN_OR_RAISE(const auto stored, ListOwnFolders(table));
  for (const std::string& uri : stored) {
    if (BegunAt(table, uri) && !named.contains(std::string(BaseName(uri)))) doomed.push_back(uri);
  }
  return doomed;
}

Status DeleteOrphans(const TableState& table, const LiveFiles& live,
                     const std::atomic<bool>& stop) {
  ObjectStore& store = table.deps.store;
  OrphanRemoval orphans(table.refreshed_ms);
  ARROW_ASSIGN_OR_RAISE(const auto stored, ListOwnFolders(table));
  for (const std::string& uri : stored) orphans.Consider(uri, BegunAt(table, uri));
  for (const auto& [name, file] : live.files()) orphans.Spare(file.entry->file.uri);
  for (const auto& [path, manifest] : live.manifests()) orphans.Spare(path);
  std::vector<const Json*> snapshots;
  for (const Json& snapshot : SnapshotsOf(*table.head.metadata)) {
    orphans.Spare(snapshot.at("manifest-list").get<std::string>());
    snapshots.push_back(&snapshot);
  }
  if (orphans.candidates().empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const ManifestsByPath manifests, ManifestsOfAll(store, snapshots, stop));
  for (const auto& [path, manifest] : manifests) orphans.Spare(path);
  ARROW_RETURN_NOT_OK(SpareFilesOf(table, live, manifests, orphans.candidates(), stop));
  return orphans.Delete(store, table.Name(), IsLiveIn(live), stop).status();
}

}  // namespace tarn::iceberg
