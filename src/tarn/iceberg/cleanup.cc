#include "tarn/iceberg/cleanup.h"

#include <algorithm>
#include <array>

#include "tarn/iceberg/expiry.h"
#include "tarn/iceberg/file_names.h"
#include "tarn/lake/files/warehouse.h"
#include "tarn/lake/orphans.h"
#include "tarn/lake/stopping.h"
#include "tarn/store/immutable_objects.h"

namespace tarn::iceberg {
namespace {

using ManifestsByPath = std::map<std::string, ManifestInfo>;

/// Of a snapshot that has expired, some files may have been deleted already.
template <typename T>
Result<T> EmptyIfMissing(Result<T> read) {
  return CodeOf(read.status()) == Code::kNotFound ? T() : std::move(read);
}

/// Visits the URIs of the snapshots' manifest lists in turn, while the later ones are fetched.
Status VisitLists(ObjectStore& store, const std::vector<const Json*>& snapshots,
                  const std::function<Status(const std::string& uri)>& visit) {
  constexpr int64_t kUsualListBytes = 16 << 10;  // The metadata does not tell.
  std::vector<StoredFile> lists;
  lists.reserve(snapshots.size());
  for (const Json* snapshot : snapshots)
    lists.push_back({snapshot->at("manifest-list").get<std::string>(), kUsualListBytes});
  return ReadInTurn(store, ObjectCache::OfMetadata(), lists,
                    [&](size_t i) { return visit(lists[i].uri); });
}

Result<ManifestsByPath> ManifestsOfAll(ObjectStore& store,
                                       const std::vector<const Json*>& snapshots,
                                       const std::atomic<bool>& stop) {
  ManifestsByPath manifests;
  size_t next = 0;
  ARROW_RETURN_NOT_OK(VisitLists(store, snapshots, [&](const std::string&) -> Status {
    ARROW_RETURN_NOT_OK(CheckNotStopped(stop));
    ARROW_ASSIGN_OR_RAISE(const auto listed, ManifestsOf(store, *snapshots[next++]));
    for (const ManifestInfo& manifest : listed) manifests.emplace(manifest.path, manifest);
    return Status::OK();
  }));
  return manifests;
}

/// Those that add or keep any file.
std::vector<const ManifestInfo*> WithFiles(const ManifestsByPath& manifests) {
  std::vector<const ManifestInfo*> found;
  for (const auto& [path, manifest] : manifests) {
    if (manifest.added_files + manifest.existing_files > 0) found.push_back(&manifest);
  }
  return found;
}

std::vector<const Json*> AllSnapshots(const Json& metadata) {
  std::vector<const Json*> snapshots;
  for (const Json& snapshot : SnapshotsOf(metadata)) snapshots.push_back(&snapshot);
  return snapshots;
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
Status SpareFilesOf(const TableState& table, const HeadFiles& live,
                    const ManifestsByPath& manifests, FilesByName& candidates,
                    const std::atomic<bool>& stop) {
  if (candidates.empty()) return Status::OK();
  std::vector<const ManifestInfo*> unread = WithFiles(manifests);
  std::erase_if(unread, [&](const ManifestInfo* manifest) { return live.Needs(manifest->path); });
  return VisitManifests(table.deps.store, unread, [&](const ManifestInfo& manifest) -> Status {
    ARROW_RETURN_NOT_OK(CheckNotStopped(stop));
    if (candidates.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto entries, ReadLiveFiles(table.deps.store, manifest));
    for (const FileEntry& entry : entries) candidates.erase(std::string(BaseName(entry.file.uri)));
    return Status::OK();
  });
}

IsLiveFile IsLiveIn(const HeadFiles& live) {
  return [&live](const std::string& uri) { return live.Needs(uri); };
}

/// The statistics and manifest lists of the expired snapshots, but for any that the head has too.
std::vector<std::string> OwnFilesOf(const std::vector<const Json*>& expired, const Json& before,
                                    const Json& metadata) {
  std::set<std::string> files = StatisticsFiles(before);
  for (const Json* snapshot : expired)
    files.insert(snapshot->at("manifest-list").get<std::string>());
  for (const std::string& path : StatisticsFiles(metadata)) files.erase(path);
  for (const Json& snapshot : SnapshotsOf(metadata))
    files.erase(snapshot.at("manifest-list").get<std::string>());
  return {files.begin(), files.end()};
}

std::string ListNameOf(const Json& snapshot) {
  return std::string(BaseName(snapshot.at("manifest-list").get_ref<const std::string&>()));
}

}  // namespace

HeadFiles::HeadFiles(Manifests manifests) : manifests_(std::move(manifests)) {
  for (const auto& [path, manifest] : manifests_) {
    uris_.insert(path);
    for (const FileEntry& entry : *manifest.entries) uris_.insert(entry.file.uri);
  }
}

std::vector<const Json*> LostSnapshots(const Json& before, const Json& metadata) {
  if (before.at("table-uuid") != metadata.at("table-uuid")) return {};
  std::set<int64_t> listed;
  for (const Json& snapshot : SnapshotsOf(metadata))
    listed.insert(snapshot.at("snapshot-id").get<int64_t>());
  std::vector<const Json*> lost = AllSnapshots(before);
  std::erase_if(lost, [&](const Json* snapshot) {
    return listed.contains(snapshot->at("snapshot-id").get<int64_t>());
  });
  return lost;
}

Status DeleteExpiredFiles(const TableState& table, const HeadFiles& live, const Json& before,
                          const std::atomic<bool>& stop) {
  ObjectStore& store = table.deps.store;
  const Json& metadata = *table.head.metadata;
  const std::vector<const Json*> expired = LostSnapshots(before, metadata);
  if (expired.empty()) return Status::OK();

  ARROW_ASSIGN_OR_RAISE(ManifestsByPath needed,
                        ManifestsOfAll(store, Witnesses(metadata, before, expired), stop));
  ManifestsByPath unneeded;
  std::map<std::string, size_t> sharers;
  size_t next = 0;
  ARROW_RETURN_NOT_OK(VisitLists(store, expired, [&](const std::string&) -> Status {
    ARROW_ASSIGN_OR_RAISE(const auto manifests,
                          EmptyIfMissing(ManifestsOfAll(store, {expired[next++]}, stop)));
    for (const auto& [path, manifest] : manifests)
      needed.contains(path) ? void(++sharers[path]) : void(unneeded.emplace(path, manifest));
    return Status::OK();
  }));

  FilesByName candidates;
  int64_t oldest = INT64_MAX;
  const auto consider = [&](const ManifestInfo& manifest) -> Status {
    ARROW_RETURN_NOT_OK(CheckNotStopped(stop));
    ARROW_ASSIGN_OR_RAISE(const auto entries, EmptyIfMissing(ReadLiveFiles(store, manifest)));
    for (const FileEntry& entry : entries) {
      if (live.Needs(entry.file.uri)) continue;
      candidates.emplace(BaseName(entry.file.uri), entry.file.uri);
      // Another engine may add one file to several branches.
      oldest = std::min(oldest, BegunAt(table, entry.file.uri) ? entry.file_sequence : 0);
    }
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(VisitManifests(store, WithFiles(unneeded), consider));
  // A manifest has no file that came after it. Nor does a snapshot list a data file twice.
  std::erase_if(needed, [&](const auto& each) {
    return each.second.sequence < oldest ||
           (each.second.content == 0 && sharers[each.first] == expired.size());
  });
  ARROW_RETURN_NOT_OK(SpareFilesOf(table, live, needed, candidates, stop));

  // Each group names the files of the one before, so a second attempt finds all that are left.
  std::array<std::vector<std::string>, 3> doomed;
  for (auto& [name, uri] : candidates) doomed[0].push_back(std::move(uri));
  for (const auto& [path, manifest] : unneeded) doomed[1].push_back(path);
  doomed[2] = OwnFilesOf(expired, before, metadata);
  for (const auto& group : doomed) ARROW_RETURN_NOT_OK(CheckNoneIsLive(group, IsLiveIn(live)));
  for (auto& group : doomed) {
    std::erase_if(group, [&](const std::string& uri) { return !IsInTable(table, uri); });
    ARROW_RETURN_NOT_OK(DeleteUntilStopped(store, group, stop));
  }
  // Other engines write to a folder for each partition. Tarn's own folders stay, for its rewrites.
  std::erase_if(doomed[0], [&](const std::string& uri) { return BegunAt(table, uri).has_value(); });
  if (!table.layout.hashes_folders)
    RemoveEmptyFolders(store, table.head.location + "/data", doomed[0]);
  return Status::OK();
}

Status FinishExpiries(const TableState& table, const HeadFiles& live,
                      const std::vector<std::string>& stored, const std::atomic<bool>& stop) {
  const Json& metadata = *table.head.metadata;
  // The lists of Tarn's that no snapshot has. Those of commits that failed are among them, but only
  // the others are in an earlier version.
  std::set<std::string> strays;
  for (const std::string& uri : stored) {
    if (BaseName(uri).starts_with("snap-") && BegunAt(table, uri)) strays.emplace(BaseName(uri));
  }
  for (const Json& snapshot : SnapshotsOf(metadata)) strays.erase(ListNameOf(snapshot));
  const Json log = metadata.value("metadata-log", Json::array());
  for (auto entry = log.rbegin(); entry != log.rend() && !strays.empty(); ++entry) {
    ARROW_RETURN_NOT_OK(CheckNotStopped(stop));
    const std::string uri = entry->at("metadata-file");
    if (!IsInTable(table, uri)) continue;
    ARROW_ASSIGN_OR_RAISE(const std::string text, EmptyIfMissing(table.deps.store.Get(uri)));
    // A catalog may have deleted the file, or compressed it.
    const Json before = ParseJson(text, Code::kCorrupt, uri).ValueOr(nullptr);
    if (!before.is_object()) continue;
    size_t found = 0;
    for (const Json* snapshot : LostSnapshots(before, metadata))
      found += strays.erase(ListNameOf(*snapshot));
    if (found > 0) ARROW_RETURN_NOT_OK(DeleteExpiredFiles(table, live, before, stop));
  }
  return Status::OK();
}

Result<std::vector<std::vector<std::string>>> FilesToPurge(const TableState& table) {
  ObjectStore& store = table.deps.store;
  ManifestsByPath manifests;
  std::set<std::string> lists, files = StatisticsFiles(*table.head.metadata);
  const auto add_list = [&](const std::string& uri) -> Status {
    lists.insert(uri);
    ARROW_ASSIGN_OR_RAISE(const auto listed, EmptyIfUnreadable(ReadManifestList(store, uri)));
    for (const ManifestInfo& manifest : listed) manifests.emplace(manifest.path, manifest);
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(VisitLists(store, AllSnapshots(*table.head.metadata), add_list));
  const auto add_files = [&](const ManifestInfo& manifest) -> Status {
    ARROW_ASSIGN_OR_RAISE(const auto entries, EmptyIfUnreadable(ReadLiveFiles(store, manifest)));
    for (const FileEntry& entry : entries) files.insert(entry.file.uri);
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(VisitManifests(store, WithFiles(manifests), add_files));

  std::vector<std::vector<std::string>> doomed(3);
  doomed[0].assign(files.begin(), files.end());
  for (const auto& [path, manifest] : manifests) doomed[1].push_back(path);
  doomed[2].assign(lists.begin(), lists.end());
  std::set<std::string, std::less<>> named;
  for (auto& group : doomed) {
    std::erase_if(group, [&](const std::string& uri) { return !IsInTable(table, uri); });
    for (const std::string& uri : group) named.emplace(BaseName(uri));
  }
  ARROW_ASSIGN_OR_RAISE(const auto stored, ListOwnFolders(table));
  for (const std::string& uri : stored) {
    if (BegunAt(table, uri) && !named.contains(BaseName(uri))) doomed[2].push_back(uri);
  }
  return doomed;
}

Status DeleteOrphans(const TableState& table, const HeadFiles& live,
                     const std::vector<std::string>& stored, const std::atomic<bool>& stop) {
  ObjectStore& store = table.deps.store;
  OrphanRemoval orphans(table.refreshed_ms);
  for (const std::string& uri : stored) orphans.Consider(uri, BegunAt(table, uri));
  for (const std::string_view uri : live.uris()) orphans.Spare(uri);
  const std::vector<const Json*> snapshots = AllSnapshots(*table.head.metadata);
  for (const Json* snapshot : snapshots) orphans.Spare(ListNameOf(*snapshot));
  if (orphans.candidates().empty()) return Status::OK();

  ARROW_ASSIGN_OR_RAISE(const ManifestsByPath manifests, ManifestsOfAll(store, snapshots, stop));
  for (const auto& [path, manifest] : manifests) orphans.Spare(path);
  ARROW_RETURN_NOT_OK(SpareFilesOf(table, live, manifests, orphans.candidates(), stop));
  return orphans.Delete(store, table.Name(), IsLiveIn(live), stop).status();
}

}  // namespace tarn::iceberg
