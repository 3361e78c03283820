#include "tarn/paimon/expiry.h"

#include <algorithm>
#include <numeric>

#include <nlohmann/json.hpp>

#include "tarn/base/logging.h"
#include "tarn/lake/files/warehouse.h"
#include "tarn/lake/orphans.h"
#include "tarn/lake/uris.h"
#include "tarn/model/paimon_options.h"
#include "tarn/model/table_json.h"
#include "tarn/model/table_options.h"
#include "tarn/paimon/holders.h"
#include "tarn/paimon/named_files.h"
#include "tarn/paimon/pending_commit.h"
#include "tarn/paimon/schema.h"
#include "tarn/store/concurrent_requests.h"
#include "tarn/store/disk.h"

namespace tarn::paimon {
namespace {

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

/// For the last check before these files are deleted.
IsLiveFile IsLiveAmong(const std::vector<std::string>& uris, const TableState& state) {
  NamedFiles dead(*state.definition);
  for (const std::string& uri : uris) dead.Add(uri);
  if (!uris.empty()) dead.RemoveLiveFiles(state.contents);
  return [dead = std::move(dead)](const std::string& uri) { return !dead.Has(uri); };
}

/// The folders of the partitions and buckets that this empties go too.
Status DeleteFiles(const TableState& state, const std::vector<std::string>& uris,
                   const std::atomic<bool>& stop) {
  const Folder& folder = state.definition->folder;
  ARROW_RETURN_NOT_OK(CheckNoneIsLive(uris, IsLiveAmong(uris, state)));
  ARROW_RETURN_NOT_OK(DeleteUntilStopped(folder.deps.store, uris, stop));
  RemoveEmptyFolders(folder.deps.store, folder.location, uris);
  return Status::OK();
}

/// All but the last of these consecutive snapshots go.
Status ExpireAllButLast(const TableState& state, const std::vector<Snapshot>& snapshots,
                        const std::atomic<bool>& stop) {
  const Definition& table = *state.definition;
  const Folder& folder = table.folder;
  PrefetchSnapshots(folder, snapshots);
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
  dead.RemoveLiveFiles(state.contents);
  const std::vector<std::string> files = dead.Without(needed);
  ARROW_RETURN_NOT_OK(CheckHeadIsThere(state));

  // The snapshots go first, so that none is ever listed without its files. Nothing then names the
  // files but a note, without which they would stay as orphans. A full disk may refuse it.
  ObjectStore& store = folder.deps.store;
  (void)store.Put(folder.location + kExpiryNote, DumpJson(Json(files)));
  std::vector<std::string> expired;
  for (size_t i = 0; i + 1 < snapshots.size(); ++i)
    expired.push_back(folder.SnapshotUri(snapshots[i].id));
  ARROW_RETURN_NOT_OK(store.DeleteMany(expired));
  ARROW_RETURN_NOT_OK(folder.PutHint("EARLIEST", snapshots.back().id));
  ARROW_RETURN_NOT_OK(DeleteFiles(state, files, stop));
  return store.Delete(folder.location + kExpiryNote);
}

}  // namespace

int64_t FirstSnapshotToKeep(const TableState& state, const std::set<int64_t>& kept,
                            int64_t earliest) {
  using namespace paimon_option;
  const Definition& table = *state.definition;
  const int64_t head = state.contents.snapshot() ? state.contents.snapshot()->id : 0;
  const int64_t fewest =
      kMinSnapshots.IsSet(table.options)
          ? kMinSnapshots.Number(table.options)
          : table_option::kSnapshotCount.Number(table.source.descriptor.properties);
  const int64_t end = head + 1 - std::min(fewest, kMaxSnapshots.Number(table.options));
  const auto first = kept.lower_bound(earliest);
  return first == kept.end() ? end : std::min(end, *first);
}

Status FinishExpiry(const TableState& state, const std::atomic<bool>& stop) {
  const Definition& table = *state.definition;
  const Folder& folder = table.folder;
  const std::string note = folder.location + kExpiryNote;
  const auto text = folder.deps.store.Get(note);
  if (!text.ok()) return IgnoreMissing(text.status());
  NamedFiles dead(table), needed(table);
  for (const Json& file : ParseJson(*text, Code::kCorrupt, note).ValueOr(nullptr)) {
    const std::string uri = file.is_string() ? file.get<std::string>() : "";
    if (uri.starts_with(folder.location + "/") && uri.find("/../") == std::string::npos)
      dead.Add(uri);
  }
  // The expiry may not have come as far as to delete all of its snapshots.
  if (const auto& head = state.contents.snapshot()) {
    ARROW_ASSIGN_OR_RAISE(const int64_t earliest, EarliestSnapshot(state, head->id));
    ARROW_RETURN_NOT_OK(folder.PutHint("EARLIEST", earliest));
  }
  dead.RemoveLiveFiles(state.contents);
  ARROW_RETURN_NOT_OK(needed.AddAllSnapshots(stop));
  ARROW_RETURN_NOT_OK(needed.AddTagsAndBranches());
  ARROW_RETURN_NOT_OK(CheckHeadIsThere(state));
  ARROW_RETURN_NOT_OK(DeleteFiles(state, dead.Without(needed), stop));
  return folder.deps.store.Delete(note);
}

Status ExpireSnapshots(const TableState& state, const std::set<int64_t>& kept,
                       ExpiryOutlook& outlook, const std::atomic<bool>& stop) {
  using namespace paimon_option;
  constexpr size_t kAtOnce = 100;
  const Definition& table = *state.definition;
  const int64_t head = state.contents.snapshot().value_or(Snapshot()).id;
  const int64_t most = kMaxSnapshots.Number(table.options);
  const int64_t now_ms = table.folder.deps.clock.NowMs();
  const int64_t kept_ms = std::min(
      INT64_MAX / 2, kSnapshotTime.IsSet(table.options)
                         ? kSnapshotTime.Number(table.options)
                         : table_option::kSnapshotTime.Number(table.source.descriptor.properties));
  if (FirstSnapshotToKeep(state, {}, 1) <= 1) return Status::OK();

  ARROW_ASSIGN_OR_RAISE(const int64_t earliest, EarliestSnapshot(state, head));
  outlook.earliest = earliest;
  int64_t end = FirstSnapshotToKeep(state, kept, earliest);
  if (end <= earliest) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const Consumers consumers, ReadConsumers(table));
  for (const std::string& uri : consumers.expired) {
    ARROW_RETURN_NOT_OK(table.folder.deps.store.Delete(uri));
    LogInfo("removed {} of {}, which has expired", BaseName(uri), table.folder.Name());
  }
  if (consumers.first_unread < end) {
    // Nothing tells of a consumer's progress.
    outlook.snapshots_due_ms = now_ms + Millis(std::chrono::hours(1)).count();
    end = consumers.first_unread;
  }

  std::vector<Snapshot> snapshots, ahead;
  for (int64_t id = earliest; id <= end; ++id) {
    ARROW_RETURN_NOT_OK(CheckNotStopped(stop));
    if (ahead.empty()) {
      // As many again as have turned out to be due.
      std::vector<int64_t> ids(
          std::min<int64_t>({id - earliest + 2, end - id + 1, kRequestsAtOnce}));
      std::iota(ids.rbegin(), ids.rend(), id);
      ARROW_ASSIGN_OR_RAISE(ahead, table.folder.ReadSnapshots(ids));
    }
    // A snapshot is as old as the one that replaced it.
    const int64_t due_ms = ahead.back().time_ms + kept_ms;
    if (id > earliest && due_ms > now_ms && id > head + 1 - most) {
      outlook.snapshots_due_ms = due_ms;
      break;
    }
    snapshots.push_back(std::move(ahead.back()));
    ahead.pop_back();
    if (snapshots.size() > kAtOnce) {
      ARROW_RETURN_NOT_OK(ExpireAllButLast(state, snapshots, stop));
      snapshots.erase(snapshots.begin(), snapshots.end() - 1);
    }
  }
  if (snapshots.size() > 1) ARROW_RETURN_NOT_OK(ExpireAllButLast(state, snapshots, stop));
  if (!snapshots.empty()) outlook.earliest = snapshots.back().id;
  return Status::OK();
}

Status ExpireTags(const TableState& state, ExpiryOutlook& outlook, const std::atomic<bool>& stop) {
  const Definition& table = *state.definition;
  ARROW_ASSIGN_OR_RAISE(const Tags found, ReadTags(table.folder));
  outlook.tags_due_ms = found.next_expiry_ms;
  const std::vector<std::string>& tags = found.expired;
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
  return DeleteFiles(state, dead.Without(needed), stop);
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
  std::vector<std::string> doomed;
  for (const auto& [name, uri] : orphans.candidates()) doomed.push_back(uri);
  ARROW_ASSIGN_OR_RAISE(const auto deleted,
                        orphans.Delete(store, folder.Name(), IsLiveAmong(doomed, state), stop));
  RemoveEmptyFolders(store, folder.location, deleted);
  return Status::OK();
}

}  // namespace tarn::paimon
