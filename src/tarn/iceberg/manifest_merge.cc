#include "tarn/iceberg/manifest_merge.h"

#include <map>
#include <tuple>

#include "tarn/iceberg/size_tiers.h"

namespace tarn::iceberg {
namespace {

/// It bounds what a compaction must copy to take one file out.
constexpr int64_t kManifestEntries = 1000;

}  // namespace

std::set<std::string> ManifestsToMerge(const LiveFiles& live, bool all) {
  constexpr size_t kDueAt = 16;
  const auto entries_of = [](const LiveFiles::Manifest* each) {
    return std::ssize(*each->entries);
  };
  std::map<std::pair<int64_t, int64_t>, std::vector<const LiveFiles::Manifest*>> small;
  for (const auto& [path, manifest] : live.manifests()) {
    if (entries_of(&manifest) < kManifestEntries / 2)
      small[{manifest.info.spec_id, manifest.info.content}].push_back(&manifest);
  }
  std::set<std::string> paths;
  for (auto& [kind, manifests] : small) {
    if (manifests.size() < (all ? 2 : kDueAt)) continue;
    KeepSmallestTier(manifests, entries_of, 4 * kManifestEntries, all);
    for (const auto* manifest : manifests) paths.insert(manifest->info.path);
  }
  return paths;
}

Status RewriteManifests(const TableState& table, const LiveFiles& live,
                        const std::set<std::string>& removed, std::set<std::string> merged,
                        SnapshotWriter& snapshot) {
  for (const std::string& name : removed) merged.insert(live.files().at(name).manifest->info.path);
  // Files of about one age tend to be of one partition, which keeps the summaries narrow.
  std::multimap<int64_t, const ManifestInfo*> by_age;
  for (const std::string& path : merged) {
    const ManifestInfo& info = live.manifests().at(path).info;
    by_age.emplace(info.min_sequence, &info);
  }
  // Removed entries get manifests of their own, which the next snapshot leaves out.
  std::map<std::tuple<int64_t, int64_t, FileEntry::State>, std::vector<FileEntry>> drafts;
  const auto copy = [&](const ManifestInfo& info) -> Status {
    snapshot.RemoveManifest(info.path);
    ARROW_ASSIGN_OR_RAISE(const Spec spec, table.SpecOf(static_cast<int>(info.spec_id)));
    ARROW_ASSIGN_OR_RAISE(auto entries,
                          ReadLiveFiles(table.deps.store, info, &spec, Details::kRead));
    for (FileEntry& entry : entries) {
      if (removed.contains(entry.name())) entry.state = FileEntry::kDeleted;
      // Iceberg's snapshot expiry removes the file of any deleted entry, with all of its vectors.
      if (entry.state == FileEntry::kDeleted && entry.vector &&
          live.Needs(entry.file.uri, removed)) {
        snapshot.Count(entry);
        continue;
      }
      auto& pending_commit = drafts[{info.spec_id, info.content, entry.state}];
      pending_commit.push_back(std::move(entry));
      if (std::ssize(pending_commit) == kManifestEntries)
        ARROW_RETURN_NOT_OK(snapshot.AddManifest(std::exchange(pending_commit, {})));
    }
    return Status::OK();
  };
  std::vector<const ManifestInfo*> in_order;
  in_order.reserve(by_age.size());
  for (const auto& [age, info] : by_age) in_order.push_back(info);
  ARROW_RETURN_NOT_OK(VisitManifests(table.deps.store, in_order, copy));
  for (const auto& [kind, pending_commit] : drafts) {
    if (!pending_commit.empty()) ARROW_RETURN_NOT_OK(snapshot.AddManifest(pending_commit));
  }
  return Status::OK();
}

}  // namespace tarn::iceberg
