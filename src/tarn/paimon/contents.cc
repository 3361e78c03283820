#include "tarn/paimon/contents.h"
#include "tarn/store/concurrent_requests.h"

#include <algorithm>

namespace tarn::paimon {

Status Contents::MoveTo(const Folder& folder, const std::optional<Snapshot>& target,
                        bool is_child) {
  if (snapshot_ ? target && snapshot_->IsSame(*target) : !target) return Status::OK();
  Status status = target ? Move(folder, *target, is_child) : Status::OK();
  if (!target || !status.ok()) Clear();
  return status;
}

Status Contents::Move(const Folder& folder, const Snapshot& target, bool is_child) {
  ARROW_ASSIGN_OR_RAISE(const bool applied, is_child ? true : ApplyDeltas(folder, target));
  if (!applied) Clear();
  std::vector<Manifest> delta;
  const bool has_new_hashes = !snapshot_ || snapshot_->index_manifest != target.index_manifest;
  ARROW_RETURN_NOT_OK(AllAtOnce(
      folder.location,
      {[&] { return ReadManifestList(folder, target.base).Value(&manifests_); },
       [&] { return ReadManifestList(folder, target.delta).Value(&delta); },
       [&] {
         return has_new_hashes ? ReadHashFiles(folder, target.index_manifest).Value(&hash_files_)
                               : Status::OK();
       }}));
  manifests_.insert(manifests_.end(), delta.begin(), delta.end());
  ARROW_RETURN_NOT_OK(VisitEntries(folder, applied ? delta : manifests_,
                                   [this](Entries entries) { Apply(std::move(entries)); }));
  if (target.kind != kCompactKind) ++version_;
  snapshot_ = target;
  return Status::OK();
}

Result<bool> Contents::ApplyDeltas(const Folder& folder, const Snapshot& target) {
  constexpr int64_t kMostDeltas = 64;
  if (!snapshot_ || target.id <= snapshot_->id || target.id > snapshot_->id + kMostDeltas)
    return false;
  const Snapshot& from = *snapshot_;
  const auto steps = MapAtOnce<Snapshot>(folder.location, target.id - from.id, [&](size_t i) {
    return folder.ReadSnapshot(from.id + static_cast<int64_t>(i));
  });
  if (CodeOf(steps.status()) == Code::kNotFound) return false;
  ARROW_RETURN_NOT_OK(steps);
  if (!steps->front().IsSame(from)) return false;
  const auto between = std::span(*steps).subspan(1);
  ARROW_ASSIGN_OR_RAISE(const auto lists, MapAtOnce<std::vector<Manifest>>(
                                              folder.location, between.size(), [&](size_t i) {
                                                return ReadManifestList(folder, between[i].delta);
                                              }));
  std::vector<Manifest> manifests;
  for (const auto& list : lists) manifests.insert(manifests.end(), list.begin(), list.end());
  ARROW_RETURN_NOT_OK(
      VisitEntries(folder, manifests, [this](Entries entries) { Apply(std::move(entries)); }));
  for (const Snapshot& step : between) version_ += step.kind != kCompactKind ? 1 : 0;
  return true;
}

void Contents::Apply(Entries entries) {
  constexpr int64_t kLargeSlotBytes = 1'000'000'000;
  std::set<Slot> touched;
  for (Entry& entry : entries) {
    touched.insert(entry.slot);
    Files& files = slots_[entry.slot];
    auto identity = entry.Identity();
    if (const auto old = files.extract(identity)) {
      if (const int buckets = old.mapped().total_buckets; --bucket_counts_[buckets] == 0)
        bucket_counts_.erase(buckets);
    }
    if (entry.deletes) continue;
    ++bucket_counts_[entry.total_buckets];
    files.emplace(std::move(identity), std::move(entry));
  }
  for (const Slot& slot : touched) {
    const Files& files = slots_.at(slot);
    int64_t bytes = 0;
    for (const auto& [identity, entry] : files) bytes += entry.file->bytes;
    large_slots_.erase(slot);
    if (bytes > kLargeSlotBytes) large_slots_[slot] = bytes;
    if (files.empty()) {
      slots_.erase(slot);
      unsettled_.erase(slot);
    } else {
      unsettled_.insert(slot);
    }
  }
}

void Contents::UnsettleAll() const {
  for (const auto& [slot, files] : slots_) unsettled_.insert(unsettled_.end(), slot);
}

void Contents::Clear() {
  snapshot_.reset();
  manifests_.clear();
  slots_.clear();
  hash_files_.clear();
  bucket_counts_.clear();
  large_slots_.clear();
  unsettled_.clear();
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
