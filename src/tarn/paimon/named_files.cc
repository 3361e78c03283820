#include "tarn/paimon/named_files.h"

#include <algorithm>
#include <span>

#include "tarn/lake/stopping.h"
#include "tarn/lake/uris.h"
#include "tarn/store/concurrent_requests.h"

namespace tarn::paimon {

bool NamedFiles::Has(const std::string& uri) const { return uris_.contains(BaseName(uri)); }

Status NamedFiles::AddMetadata(const Snapshot& snapshot) {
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

Status NamedFiles::AddFile(const Entry& entry) {
  ARROW_ASSIGN_OR_RAISE(const std::string uri, entry.Uri(table_));
  Add(uri);
  for (const std::string& extra : entry.file->extra_files)
    Add(uri.substr(0, uri.rfind('/') + 1) + extra);
  return Status::OK();
}

Status NamedFiles::AddFilesOf(const Snapshot::List& list) {
  ARROW_ASSIGN_OR_RAISE(const Entries entries, ReadEntries(folder_, list));
  for (const Entry& entry : entries) ARROW_RETURN_NOT_OK(AddFile(entry));
  return Status::OK();
}

void NamedFiles::AddLiveFiles(const Contents& contents) {
  for (const auto& [slot, files] : contents.slots()) {
    for (const auto& [identity, entry] : files) {
      uris_.try_emplace(entry.file->name);
      for (const std::string& extra : entry.file->extra_files) uris_.try_emplace(extra);
    }
  }
}

Status NamedFiles::AddRemovedBy(const Snapshot& snapshot) {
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

Status NamedFiles::AddAllSnapshots(const std::atomic<bool>& stop) {
  ARROW_ASSIGN_OR_RAISE(const auto ids, folder_.ListNumbered("snapshot"));
  for (std::span<const int64_t> left = ids; !left.empty();) {
    ARROW_RETURN_NOT_OK(CheckNotStopped(stop));
    ARROW_ASSIGN_OR_RAISE(
        const auto snapshots,
        folder_.ReadSnapshots(left.first(std::min(left.size(), kRequestsAtOnce))));
    left = left.subspan(snapshots.size());
    PrefetchSnapshots(folder_, snapshots);
    for (const Snapshot& snapshot : snapshots) {
      ARROW_RETURN_NOT_OK(AddMetadata(snapshot));
      ARROW_RETURN_NOT_OK(AddFilesOf(snapshot.changelog));
      ARROW_ASSIGN_OR_RAISE(const Entries entries, ReadEntries(folder_, snapshot.delta));
      for (const Entry& entry : entries) {
        // What the earliest removed was only in snapshots that have gone.
        if (!entry.deletes || snapshot.id != ids.front()) ARROW_RETURN_NOT_OK(AddFile(entry));
      }
    }
  }
  return Status::OK();
}

Status NamedFiles::AddTag(const std::string& uri) {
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

std::vector<std::string> NamedFiles::Without(const NamedFiles& others) const {
  std::vector<std::string> left;
  for (const auto& [name, uri] : uris_) {
    if (!others.Has(uri)) left.push_back(uri);
  }
  return left;
}

Status NamedFiles::AddTagsAndBranches() {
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

Status NamedFiles::AddBranch(const Folder& branch) {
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

Status NamedFiles::AddTagsOf(const Folder& branch) {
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

Status NamedFiles::AddWhole(const std::string& snapshot_uri, Contents& contents) {
  ARROW_ASSIGN_OR_RAISE(Snapshot snapshot, folder_.ReadSnapshotAt(snapshot_uri));
  snapshot.changelog = {};  // That goes with the main branch's own.
  ARROW_RETURN_NOT_OK(AddMetadata(snapshot));
  ARROW_RETURN_NOT_OK(contents.MoveTo(folder_, snapshot));
  AddLiveFiles(contents);
  return Status::OK();
}

bool NamedFiles::Add(const std::string& uri) { return uris_.emplace(BaseName(uri), uri).second; }

void NamedFiles::RemoveLiveFiles(const Contents& contents) {
  for (const auto& [slot, files] : contents.slots()) {
    for (const auto& [identity, entry] : files) {
      uris_.erase(entry.file->name);
      for (const std::string& extra : entry.file->extra_files) uris_.erase(extra);
    }
  }
}

}  // namespace tarn::paimon
