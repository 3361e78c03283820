#include "tarn/paimon/contents.h"

#include <algorithm>

namespace tarn::paimon {

Status Contents::MoveTo(const Folder& folder, const std::optional<Snapshot>& target) {
  if (snapshot_ ? target && snapshot_->IsSame(*target) : !target) return Status::OK();
  Status status = target ? Move(folder, *target) : Status::OK();
  if (!target || !status.ok()) Clear();
  return status;
}

Status Contents::Move(const Folder& folder, const Snapshot& target) {
  ARROW_ASSIGN_OR_RAISE(const bool applied, ApplyDeltas(folder, target));
  if (!applied) Clear();
  ARROW_ASSIGN_OR_RAISE(manifests_, ReadManifestList(folder, target.base));
  ARROW_ASSIGN_OR_RAISE(const auto delta, ReadManifestList(folder, target.delta));
  manifests_.insert(manifests_.end(), delta.begin(), delta.end());
  for (size_t i = applied ? manifests_.size() - delta.size() : 0; i < manifests_.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(Entries entries, ReadEntries(folder, {&manifests_[i], 1}));
    Apply(std::move(entries));
  }
  if (target.kind != kCompactKind) ++version_;
  if (!snapshot_ || snapshot_->index_manifest != target.index_manifest) {
    ARROW_ASSIGN_OR_RAISE(hash_files_, ReadHashFiles(folder, target.index_manifest));
  }
  snapshot_ = target;
  return Status::OK();
}

Result<bool> Contents::ApplyDeltas(const Folder& folder, const Snapshot& target) {
  constexpr int64_t kMostDeltas = 64;
  if (!snapshot_ || target.id <= snapshot_->id || target.id > snapshot_->id + kMostDeltas)
    return false;
  for (int64_t id = snapshot_->id; id < target.id; ++id) {
    const auto step = folder.ReadSnapshot(id);
    if (CodeOf(step.status()) == Code::kNotFound) return false;
    ARROW_RETURN_NOT_OK(step);
    if (id == snapshot_->id) {
      if (!step->IsSame(*snapshot_)) return false;
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(Entries entries, ReadEntries(folder, step->delta));
    Apply(std::move(entries));
    if (step->kind != kCompactKind) ++version_;
  }
  return true;
}

void Contents::Apply(Entries entries) {
  for (Entry& entry : entries) {
    const auto slot = slots_.try_emplace(entry.slot).first;
    auto identity = entry.Identity();
    if (!entry.deletes) {
      slot->second[std::move(identity)] = std::move(entry);
    } else if (slot->second.erase(identity); slot->second.empty()) {
      slots_.erase(slot);
    }
  }
}

void Contents::Clear() {
  snapshot_.reset();
  manifests_.clear();
  slots_.clear();
  hash_files_.clear();
  ++version_;
}

Entries Contents::FilesOf(const Slot& slot) const {
  Entries files;
  if (const auto found = slots_.find(slot); found != slots_.end()) {
    for (const auto& [identity, entry] : found->second) files.push_back(entry);
  }
  std::ranges::stable_sort(files, {}, [](const Entry& entry) { return entry.file->min_sequence; });
  return files;
}

bool Contents::IsLive(const Entry& entry) const {
  const auto found = slots_.find(entry.slot);
  return found != slots_.end() && found->second.contains(entry.Identity());
}

int64_t Contents::NextSequence(const Slot& slot) const {
  int64_t next = 0;
  if (const auto found = slots_.find(slot); found != slots_.end()) {
    for (const auto& [identity, entry] : found->second)
      next = std::max(next, entry.file->max_sequence + 1);
  }
  return next;
}

}  // namespace tarn::paimon
