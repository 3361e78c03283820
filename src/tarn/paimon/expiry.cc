#include "tarn/paimon/expiry.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "tarn/base/logging.h"
#include "tarn/lake/files/warehouse.h"
#include "tarn/lake/orphans.h"
#include "tarn/lake/uris.h"
#include "tarn/model/paimon_options.h"
#include "tarn/model/table_json.h"
#include "tarn/model/table_options.h"
#include "tarn/paimon/holders.h"
#include "tarn/paimon/pending_commit.h"
#include "tarn/paimon/schema.h"
#include "tarn/store/disk.h"

namespace tarn::paimon {
namespace {

/// Gathers the files that snapshots name. They are told apart by their names alone, which are
/// unique, since a store may list a folder under another spelling.
class NamedFiles {
 public:
  explicit NamedFiles(const Definition& table) : table_(table), folder_(table.folder) {}

  bool Has(const std::string& uri) const { return uris_.contains(BaseName(uri)); }

  /// Its lists, manifests and hash files.
  Status AddMetadata(const Snapshot& snapshot) {
    for (const Snapshot::List* list : {&snapshot.base, &snapshot.delta, &snapshot.changelog}) {
      if (list->name.empty()) continue;
      ARROW_ASSIGN_OR_RAISE(const auto manifests, ReadManifestList(folder_, *list));
      Add(folder_.ManifestUri(list->name));
      for (const Manifest& manifest : manifests) Add(folder_.ManifestUri(manifest.name));
    }
    const std::string& index = snapshot.index_manifest;
    if (index.empty() || !Add(folder_.ManifestUri(index))) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const HashFiles files, ReadHashFiles(folder_, index));
    for (const auto& [slot, file] : files) Add(folder_.IndexUri(file.name));
    return Status::OK();
  }

  Status AddFile(const Entry& entry) {
    ARROW_ASSIGN_OR_RAISE(const std::string uri, entry.Uri(table_));
    Add(uri);
    for (const std::string& extra : entry.file->extra_files)
      Add(uri.substr(0, uri.rfind('/') + 1) + extra);
    return Status::OK();
  }

  Status AddFilesOf(const Snapshot::List& list) {
    ARROW_ASSIGN_OR_RAISE(const Entries entries, ReadEntries(folder_, list));
    for (const Entry& entry : entries) ARROW_RETURN_NOT_OK(AddFile(entry));
    return Status::OK();
  }

  void AddLiveFiles(const Contents& contents) {
    for (const auto& [slot, files] : contents.slots()) {
      for (const auto& [identity, entry] : files) {
        uris_.try_emplace(entry.file->name);
        for (const std::string& extra : entry.file->extra_files) uris_.try_emplace(extra);
      }
    }
  }

  /// Adds the files that the snapshot took out of the table, and takes back those that it put in:
  /// at another level, or again after a rollback.
  Status AddRemovedBy(const Snapshot& snapshot) {
    ARROW_ASSIGN_OR_RAISE(const Entries entries, ReadEntries(folder_, snapshot.delta));
    for (const Entry& entry : entries) {
      if (entry.deletes) ARROW_RETURN_NOT_OK(AddFile(entry));
    }
    for (const Entry& entry : entries) {
      if (entry.deletes) continue;
      uris_.erase(entry.file->name);
      for (const std::string& extra : entry.file->extra_files) uris_.erase(extra);
    }
    return Status::OK();
  }

  /// With the head's live files, these are all that any snapshot has: a file that an earlier one
  /// has is either live, or named by the one that removed it.
  Status AddAllSnapshots(const std::atomic<bool>& stop) {
    ARROW_ASSIGN_OR_RAISE(const auto ids, folder_.ListNumbered("snapshot"));
    for (const int64_t id : ids) {
      ARROW_RETURN_NOT_OK(CheckNotStopped(stop));
      ARROW_ASSIGN_OR_RAISE(const Snapshot snapshot, folder_.ReadSnapshot(id));
      ARROW_RETURN_NOT_OK(AddMetadata(snapshot));
      ARROW_RETURN_NOT_OK(AddFilesOf(snapshot.changelog));
      ARROW_ASSIGN_OR_RAISE(const Entries entries, ReadEntries(folder_, snapshot.delta));
      for (const Entry& entry : entries) {
        // What the earliest removed was only in snapshots that have gone.
        if (!entry.deletes || id != ids.front()) ARROW_RETURN_NOT_OK(AddFile(entry));
      }
    }
    return Status::OK();
  }

  /// All that a tag holds on to, in a form that can be deleted.
  Status AddTag(const std::string& uri) {
    ARROW_ASSIGN_OR_RAISE(Snapshot snapshot, folder_.ReadSnapshotAt(uri));
    snapshot.changelog = {};
    ARROW_RETURN_NOT_OK(AddMetadata(snapshot));
    Contents contents;
    ARROW_RETURN_NOT_OK(contents.MoveTo(folder_, snapshot));
    for (const auto& [slot, files] : contents.slots()) {
      for (const auto& [identity, entry] : files) ARROW_RETURN_NOT_OK(AddFile(entry));
    }
    return Status::OK();
  }

  /// The URIs of those that `others` lacks.
  std::vector<std::string> Without(const NamedFiles& others) const {
    std::vector<std::string> left;
    for (const auto& [name, uri] : uris_) {
      if (!others.Has(uri)) left.push_back(uri);
    }
    return left;
  }

  Status AddTagsAndBranches() {
    ARROW_RETURN_NOT_OK(AddTagsOf(folder_));
    const std::string directory = folder_.location + "/branch";
    ARROW_ASSIGN_OR_RAISE(const auto names, folder_.deps.store.List(directory, "branch-"));
    for (const std::string& name : names) {
      const Status added = AddBranch({folder_.deps, fmt::format("{}/{}", directory, name)});
      ARROW_RETURN_NOT_OK(
          WithContext(added, fmt::format("repair or delete {}, which cannot be read", name)));
    }
    return Status::OK();
  }

 private:
  /// It shares the files of its first snapshot or, once it is fast-forwarded, those of any.
  Status AddBranch(const Folder& branch) {
    ARROW_RETURN_NOT_OK(AddTagsOf(branch));
    ARROW_ASSIGN_OR_RAISE(const auto ids, branch.ListNumbered("snapshot"));
    if (ids.empty()) return Status::OK();
    Contents contents;
    ARROW_RETURN_NOT_OK(AddWhole(branch.SnapshotUri(ids.front()), contents));
    for (const int64_t id : std::span(ids).subspan(1)) {
      ARROW_ASSIGN_OR_RAISE(const Snapshot snapshot, branch.ReadSnapshot(id));
      ARROW_RETURN_NOT_OK(AddMetadata(snapshot));
      ARROW_RETURN_NOT_OK(AddFilesOf(snapshot.delta));
    }
    return Status::OK();
  }

  Status AddTagsOf(const Folder& branch) {
    const std::string directory = branch.location + "/tag";
    ARROW_ASSIGN_OR_RAISE(const auto names, folder_.deps.store.List(directory, "tag-"));
    Contents contents;
    for (const std::string& name : names) {
      // Contents go from one snapshot to the next by those of the main branch.
      if (&branch != &folder_) contents = {};
      ARROW_RETURN_NOT_OK(AddWhole(fmt::format("{}/{}", directory, name), contents));
    }
    return Status::OK();
  }

  Status AddWhole(const std::string& snapshot_uri, Contents& contents) {
    ARROW_ASSIGN_OR_RAISE(Snapshot snapshot, folder_.ReadSnapshotAt(snapshot_uri));
    snapshot.changelog = {};  // That goes with the main branch's own.
    ARROW_RETURN_NOT_OK(AddMetadata(snapshot));
    ARROW_RETURN_NOT_OK(contents.MoveTo(folder_, snapshot));
    AddLiveFiles(contents);
    return Status::OK();
  }

  /// False if it was there.
  bool Add(const std::string& uri) { return uris_.emplace(BaseName(uri), uri).second; }

  const Definition& table_;
  const Folder& folder_;
  /// By name. Those of AddLiveFiles are empty, as they are never deleted.
  std::map<std::string, std::string, std::less<>> uris_;
};

/// Whether the table has the same owner, and what has just been listed and read belongs with the
/// state. A rollback removes the newest snapshot first, so this comes after those reads, and before
/// anything is deleted.
Status CheckHeadIsThere(const TableState& state) {
  const Folder& folder = state.definition->folder;
  ARROW_ASSIGN_OR_RAISE(const Json schema, ReadNewestSchema(folder));
  ARROW_RETURN_NOT_OK(Catching(Code::kCorrupt, folder.Name(), [&] {
    return OwnersOf(schema).CheckPresent(state.definition->source.uuid, folder.Name());
  }));
  if (const std::optional<Snapshot>& head = state.contents.snapshot()) {
    const auto found = folder.ReadSnapshot(head->id);
    ARROW_RETURN_NOT_OK(IgnoreMissing(found.status()));
    if (found.ok() && found->IsSame(*head)) return Status::OK();
  } else {
    ARROW_ASSIGN_OR_RAISE(const auto ids, folder.ListNumbered("snapshot"));
    if (ids.empty()) return Status::OK();
  }
  return Error(Code::kStale, "{} has changed since it was read", folder.Name());
}

/// The first id from which all up to the head are there. A committer that was paused can leave a
/// snapshot before that, under a name that expiry had freed.
Result<int64_t> EarliestSnapshot(const TableState& state, int64_t head) {
  const Folder& folder = state.definition->folder;
  ARROW_ASSIGN_OR_RAISE(const auto ids, folder.ListNumbered("snapshot"));
  ARROW_RETURN_NOT_OK(CheckHeadIsThere(state));
  int64_t earliest = head;
  while (std::ranges::binary_search(ids, earliest - 1)) --earliest;
  for (const int64_t id : ids) {
    if (id < earliest) ARROW_RETURN_NOT_OK(folder.deps.store.Delete(folder.SnapshotUri(id)));
  }
  return earliest;
}

IsLiveFile IsLiveIn(const TableState& state) {
  NamedFiles live(*state.definition);
  live.AddLiveFiles(state.contents);
  return [live = std::move(live)](const std::string& uri) { return live.Has(uri); };
}

/// The folders of the partitions and buckets that this empties go too.
Status DeleteFiles(const TableState& state, const std::vector<std::string>& uris) {
  const Folder& folder = state.definition->folder;
  ARROW_RETURN_NOT_OK(CheckNoneIsLive(uris, IsLiveIn(state)));
  for (const std::string& uri : uris) ARROW_RETURN_NOT_OK(folder.deps.store.Delete(uri));
  RemoveEmptyFolders(folder.deps.store, folder.location, uris);
  return Status::OK();
}

/// All but the last of these consecutive snapshots go.
Status ExpireAllButLast(const TableState& state, const std::vector<Snapshot>& snapshots) {
  const Definition& table = *state.definition;
  const Folder& folder = table.folder;
  NamedFiles dead(table), needed(table);
  for (size_t i = 0; i + 1 < snapshots.size(); ++i) {
    // Another engine may have been stopped while it expired them, or may be at it now.
    ARROW_RETURN_NOT_OK(IgnoreMissing(dead.AddMetadata(snapshots[i])));
    ARROW_RETURN_NOT_OK(IgnoreMissing(dead.AddFilesOf(snapshots[i].changelog)));
    ARROW_RETURN_NOT_OK(IgnoreMissing(dead.AddRemovedBy(snapshots[i + 1])));
  }
  ARROW_RETURN_NOT_OK(needed.AddMetadata(snapshots.back()));
  ARROW_RETURN_NOT_OK(needed.AddTagsAndBranches());
  // A later snapshot may have brought files back.
  ARROW_RETURN_NOT_OK(needed.AddMetadata(state.contents.snapshot().value_or(Snapshot())));
  needed.AddLiveFiles(state.contents);
  ARROW_RETURN_NOT_OK(CheckHeadIsThere(state));
  // The snapshots go first, so that none is ever listed without its files.
  for (size_t i = 0; i + 1 < snapshots.size(); ++i)
    ARROW_RETURN_NOT_OK(folder.deps.store.Delete(folder.SnapshotUri(snapshots[i].id)));
  ARROW_RETURN_NOT_OK(folder.PutHint("EARLIEST", snapshots.back().id));
  return DeleteFiles(state, dead.Without(needed));
}

}  // namespace

Status ExpireSnapshots(const TableState& state, const std::set<int64_t>& kept,
                       const std::atomic<bool>& stop) {
  using namespace paimon_option;
  constexpr size_t kAtOnce = 100;
  const Definition& table = *state.definition;
  const Properties& own = table.source.descriptor.properties;
  const int64_t head = state.contents.snapshot().value_or(Snapshot()).id;
  const int64_t most = kMaxSnapshots.Number(table.options);
  const int64_t fewest = kMinSnapshots.IsSet(table.options)
                             ? kMinSnapshots.Number(table.options)
                             : table_option::kSnapshotCount.Number(own);
  const int64_t cutoff_ms =
      table.folder.deps.clock.NowMs() - (kSnapshotTime.IsSet(table.options)
                                             ? kSnapshotTime.Number(table.options)
                                             : table_option::kSnapshotTime.Number(own));
  int64_t end = head + 1 - std::min(fewest, most);
  if (end <= 1) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const int64_t earliest, EarliestSnapshot(state, head));
  if (const auto first = kept.lower_bound(earliest); first != kept.end())
    end = std::min(end, *first);
  if (end <= earliest) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const Consumers consumers, ReadConsumers(table));
  for (const std::string& uri : consumers.expired) {
    ARROW_RETURN_NOT_OK(table.folder.deps.store.Delete(uri));
    LogInfo("removed {} of {}, which has expired", BaseName(uri), table.folder.Name());
  }
  end = std::min(end, consumers.first_unread);

  std::vector<Snapshot> snapshots;
  for (int64_t id = earliest; id <= end; ++id) {
    ARROW_RETURN_NOT_OK(CheckNotStopped(stop));
    ARROW_ASSIGN_OR_RAISE(Snapshot snapshot, table.folder.ReadSnapshot(id));
    // A snapshot is as old as the one that replaced it.
    if (id > earliest && snapshot.time_ms > cutoff_ms && id > head + 1 - most) break;
    snapshots.push_back(std::move(snapshot));
    if (snapshots.size() > kAtOnce) {
      ARROW_RETURN_NOT_OK(ExpireAllButLast(state, snapshots));
      snapshots.erase(snapshots.begin(), snapshots.end() - 1);
    }
  }
  return snapshots.size() > 1 ? ExpireAllButLast(state, snapshots) : Status::OK();
}

Status ExpireTags(const TableState& state, const std::atomic<bool>& stop) {
  const Definition& table = *state.definition;
  ARROW_ASSIGN_OR_RAISE(const auto tags, ExpiredTags(table.folder));
  if (tags.empty()) return Status::OK();
  NamedFiles dead(table), needed(table);
  for (const std::string& uri : tags) ARROW_RETURN_NOT_OK(IgnoreMissing(dead.AddTag(uri)));
  needed.AddLiveFiles(state.contents);
  ARROW_RETURN_NOT_OK(needed.AddAllSnapshots(stop));
  ARROW_RETURN_NOT_OK(CheckHeadIsThere(state));
  for (const std::string& uri : tags) {
    ARROW_RETURN_NOT_OK(table.folder.deps.store.Delete(uri));
    LogInfo("removed {} of {}, which has expired", BaseName(uri), table.folder.Name());
  }
  ARROW_RETURN_NOT_OK(needed.AddTagsAndBranches());
  return DeleteFiles(state, dead.Without(needed));
}

Status RemoveOrphans(const TableState& state, const std::atomic<bool>& stop) {
  const Definition& table = *state.definition;
  const Folder& folder = table.folder;
  ObjectStore& store = folder.deps.store;
  // A branch has snapshots and tags of its own, and shares the files.
  ARROW_ASSIGN_OR_RAISE(const auto branches, store.List(folder.location + "/branch", ""));
  if (!branches.empty()) return Status::OK();

  NamedFiles needed(table);
  needed.AddLiveFiles(state.contents);
  OrphanRemoval orphans(state.refreshed_ms);
  std::vector<std::string> empty_folders;
  const auto note = [&](const std::string& uri) {
    if (uri.ends_with('/')) empty_folders.push_back(uri);
    if (!needed.Has(uri)) orphans.Consider(uri, CommitTimeOf(BaseName(uri)));
    return CheckNotStopped(stop);
  };
  ARROW_RETURN_NOT_OK(folder.VisitFiles(folder.location, table.layout.partition.size() + 1, note));
  RemoveEmptyFolders(store, folder.location, empty_folders);
  for (const char* directory : {"/manifest", "/index"})
    ARROW_RETURN_NOT_OK(folder.VisitFiles(folder.location + directory, 0, note));
  if (orphans.candidates().empty()) return Status::OK();

  ARROW_RETURN_NOT_OK(needed.AddAllSnapshots(stop));
  ARROW_RETURN_NOT_OK(needed.AddTagsAndBranches());
  ARROW_RETURN_NOT_OK(CheckHeadIsThere(state));
  std::erase_if(orphans.candidates(), [&](const auto& file) { return needed.Has(file.second); });
  ARROW_ASSIGN_OR_RAISE(const auto deleted,
                        orphans.Delete(store, folder.Name(), IsLiveIn(state), stop));
  RemoveEmptyFolders(store, folder.location, deleted);
  return Status::OK();
}

}  // namespace tarn::paimon
