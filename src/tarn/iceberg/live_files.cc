#include "tarn/iceberg/live_files.h"

namespace tarn::iceberg {

Status LiveFiles::CatchUp(const TableState& table) {
  const auto head = table.CurrentSnapshotId();
  if (head == snapshot_) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto listed, table.CurrentManifests());
  std::set<std::string> staying;
  std::vector<const ManifestInfo*> unread;
  for (const ManifestInfo& info : listed) {
    if (info.added_files + info.existing_files == 0) continue;
    // After an upgrade, a manifest is given the row ids that its entries inherit.
    if (const auto known = manifests_.find(info.path);
        known != manifests_.end() && known->second.info.first_row_id == info.first_row_id) {
      staying.insert(info.path);
      continue;
    }
    unread.push_back(&info);
  }
  std::vector<Manifest> fresh;
  const auto read = [&](const ManifestInfo& info) -> Status {
    ARROW_ASSIGN_OR_RAISE(const Spec spec, table.SpecOf(static_cast<int>(info.spec_id)));
    ARROW_ASSIGN_OR_RAISE(auto entries, ReadLiveFiles(table.deps.store, info, &spec));
    fresh.push_back({info, std::make_shared<const std::vector<FileEntry>>(std::move(entries))});
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(VisitManifests(table.deps.store, unread, read));
  std::erase_if(manifests_, [&](const auto& known) {
    if (staying.contains(known.first)) return false;
    Remove(known.second);
    return true;
  });
  for (Manifest& manifest : fresh) {
    const std::string path = manifest.info.path;
    if (const Status added = Add(manifests_.emplace(path, std::move(manifest)).first->second);
        !added.ok()) {
      *this = {};
      return WithContext(added, table.Name());
    }
  }
  snapshot_ = head;
  return Status::OK();
}

Status LiveFiles::Add(const Manifest& manifest) {
  for (const FileEntry& entry : *manifest.entries) {
    const auto [position, is_new] = files_.emplace(entry.name(), Listed{&entry, &manifest});
    if (!is_new) return Error(Code::kCorrupt, "its snapshot lists {} twice", position->first);
    Partition& partition = partitions_[*changed_.insert(entry.key()).first];
    (entry.content == FileEntry::kData ? partition.data : partition.deletes)[position->first] =
        &entry;
    if (entry.content == FileEntry::kEqualityDeletes) ++equality_deletes_;
  }
  return Status::OK();
}

void LiveFiles::Remove(const Manifest& manifest) {
  for (const FileEntry& entry : *manifest.entries) {
    const std::string name = entry.name();
    const PartitionKey key = entry.key();
    Partition& partition = partitions_.at(key);
    (entry.content == FileEntry::kData ? partition.data : partition.deletes).erase(name);
    files_.erase(name);
    changed_.insert(key);
    if (partition.data.empty() && partition.deletes.empty()) {
      partitions_.erase(key);
      changed_.erase(key);
    }
    if (entry.content == FileEntry::kEqualityDeletes) --equality_deletes_;
  }
}

bool LiveFiles::Needs(const std::string& uri, const std::set<std::string>& except) const {
  for (auto at = files_.lower_bound(uri); at != files_.end() && at->first.starts_with(uri); ++at) {
    if (at->second.entry->file.uri == uri && !except.contains(at->first)) return true;
  }
  return false;
}

Status LiveFiles::CheckDeletes(const TableState& table) const {
  if (equality_deletes_ == 0) return Status::OK();
  return Error(Code::kInvalidTable,
               "another engine has written equality deletes to {}; have it compact them away",
               table.Name());
}

}  // namespace tarn::iceberg
