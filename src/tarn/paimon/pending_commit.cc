#include "tarn/paimon/pending_commit.h"

#include <algorithm>
#include <set>

#include <arrow/buffer.h>

#include "tarn/base/text.h"
#include "tarn/model/paimon_options.h"
#include "tarn/store/immutable_objects.h"

namespace tarn::paimon {
namespace {

constexpr std::string_view kNameMarker = "-tarn-";
constexpr int64_t kLargeManifestBytes = 4 << 20;

int64_t NetRows(const Entries& entries) {
  int64_t rows = 0;
  for (const Entry& entry : entries) rows += entry.deletes ? -entry.file->rows : entry.file->rows;
  return rows;
}

/// Without the entries that cancel each other, and in the same order.
Entries WithoutCancelled(Entries entries) {
  std::map<std::pair<Slot, std::pair<std::string, int>>, Entry*> added;
  for (Entry& entry : entries) {
    if (!entry.deletes) {
      added[{entry.slot, entry.Identity()}] = &entry;
    } else if (const auto cancelled = added.extract({entry.slot, entry.Identity()})) {
      cancelled.mapped()->file = entry.file = nullptr;
    }
  }
  std::erase_if(entries, [](const Entry& entry) { return entry.file == nullptr; });
  return entries;
}

/// Those that these entries leave with no file.
std::set<std::string> EmptiedPartitions(const Contents& contents, const Entries& entries) {
  std::map<std::string, int64_t> gains;
  for (const Entry& entry : entries) gains[entry.slot.partition] += entry.deletes ? -1 : 1;
  std::set<std::string> emptied;
  const auto& slots = contents.slots();
  for (auto& [partition, files] : gains) {
    for (auto at = slots.lower_bound({partition, INT32_MIN});
         at != slots.end() && at->first.partition == partition; ++at)
      files += std::ssize(at->second);
    if (files == 0) emptied.insert(partition);
  }
  return emptied;
}

}  // namespace

PendingCommit::PendingCommit(DefinitionPtr table, std::string_view kind)
    : table_(std::move(table)),
      kind_(kind),
      stem_(fmt::format("{}{}-{:016x}-", kNameMarker, table_->folder.deps.clock.NowMs(),
                        table_->folder.deps.random.Next())),
      uploads_(table_->folder.deps.store) {}

std::string PendingCommit::NewName(std::string_view prefix) {
  return fmt::format("{}{}{}", prefix, stem_, named_++);
}

Result<std::string> PendingCommit::NewDataUri(const Slot& slot, std::string_view prefix) {
  return table_->UriOf(slot, NewName(prefix) + ".parquet");
}

Result<HashFile> PendingCommit::ExtendHashFile(const Slot& slot, const HashFile* before,
                                               std::span<const int32_t> hashes) {
  const Folder& folder = table_->folder;
  std::string bytes;
  if (before != nullptr) {
    ARROW_ASSIGN_OR_RAISE(const BufferPtr stored,
                          GetImmutable(folder.deps.store, folder.IndexUri(before->name)));
    bytes = std::string_view(*stored);
  }
  bytes.reserve(bytes.size() + hashes.size_bytes());
  for (const int32_t hash : hashes) tarn::Put(bytes, __builtin_bswap32(hash));
  const HashFile file{NewName("index"), std::ssize(bytes) / 4};
  ARROW_RETURN_NOT_OK(uploads_.Put(folder.IndexUri(file.name), std::move(bytes)));
  return hash_files_[slot] = file;
}

Status PendingCommit::WriteManifests(std::span<const Entry> files,
                                     std::vector<Manifest>& manifests) {
  // Some 8 MB, most of it the columns' bounds.
  const size_t most = std::max<size_t>(400'000 / table_->fields.size(), 16);
  while (!files.empty()) {
    const auto part = files.first(std::min(most, files.size()));
    files = files.subspan(part.size());
    ARROW_ASSIGN_OR_RAISE(Manifest manifest, Summarize(*table_, part));
    ARROW_ASSIGN_OR_RAISE(std::string bytes, EncodeEntries(part, table_->folder.deps.random));
    manifest.name = NewName("manifest");
    manifest.bytes = std::ssize(bytes);
    ARROW_RETURN_NOT_OK(uploads_.Put(table_->folder.ManifestUri(manifest.name), std::move(bytes)));
    manifests.push_back(std::move(manifest));
  }
  return Status::OK();
}

Result<Snapshot::List> PendingCommit::WriteList(std::span<const Manifest> manifests) {
  ARROW_ASSIGN_OR_RAISE(std::string bytes,
                        EncodeManifestList(manifests, table_->folder.deps.random));
  Snapshot::List list{NewName("manifest-list"), std::ssize(bytes)};
  ARROW_RETURN_NOT_OK(uploads_.Put(table_->folder.ManifestUri(list.name), std::move(bytes)));
  return list;
}

Result<std::vector<Manifest>> PendingCommit::BaseManifests(const TableState& state) {
  std::vector<Manifest> manifests = state.contents.manifests();
  const auto trigger =
      static_cast<size_t>(paimon_option::kManifestsToMerge.Number(state.definition->options));
  size_t first_small = manifests.size();
  while (first_small > 0 && manifests[first_small - 1].bytes < kLargeManifestBytes) --first_small;
  if (manifests.size() - first_small < trigger) return manifests;

  int64_t added = 0, deleted = 0;
  for (const Manifest& manifest : manifests) {
    added += manifest.added;
    deleted += manifest.deleted;
  }
  Entries merged;
  if (2 * deleted >= added - deleted) {
    // Half of the entries are dead, so writing the live ones anew costs no more than they did.
    manifests.clear();
    for (const auto& [slot, files] : state.contents.slots())
      std::ranges::move(state.contents.FilesOf(slot), std::back_inserter(merged));
  } else {
    // The newer half, and those before it that are no larger than what has been gathered.
    size_t first = manifests.size();
    for (int64_t gathered = 0; first > first_small; --first) {
      const int64_t count = manifests[first - 1].added + manifests[first - 1].deleted;
      if (first < first_small + trigger / 2 && count > gathered) break;
      gathered += count;
    }
    ARROW_ASSIGN_OR_RAISE(merged, ReadEntries(table_->folder, std::span(manifests).subspan(first)));
    merged = WithoutCancelled(std::move(merged));
    manifests.resize(first);
  }
  ARROW_RETURN_NOT_OK(WriteManifests(merged, manifests));
  return manifests;
}

Result<CommitResult> PendingCommit::Commit(const TableState& state,
                                           const std::optional<CommittedOffsets>& committed) {
  const Folder& folder = table_->folder;
  const auto write_once = [&](const Entries& files, Snapshot::List& list) {
    std::vector<Manifest> manifests;
    if (!list.name.empty()) return Status::OK();
    ARROW_RETURN_NOT_OK(WriteManifests(files, manifests));
    return WriteList(manifests).Value(&list);
  };
  ARROW_RETURN_NOT_OK(write_once(entries, delta_list_));
  if (!changelog.empty()) ARROW_RETURN_NOT_OK(write_once(changelog, changelog_list_));

  const Snapshot parent = state.contents.snapshot().value_or(Snapshot());
  Snapshot next{.id = parent.id + 1,
                .schema_id = state.definition->schema_id,
                .kind = kind_,
                // Readers search the snapshots by time, whatever the clock does.
                .time_ms = std::max(folder.deps.clock.NowMs(), parent.time_ms),
                .delta = delta_list_,
                .changelog = changelog_list_,
                .index_manifest = parent.index_manifest,
                .total_rows = parent.total_rows + NetRows(entries),
                .delta_rows = NetRows(entries),
                .changelog_rows = NetRows(changelog),
                .watermark = std::max(parent.watermark, watermark)};
  if (committed) next.SetMark(table_->source.uuid, *committed);
  ARROW_ASSIGN_OR_RAISE(const auto base, BaseManifests(state));
  ARROW_ASSIGN_OR_RAISE(next.base, WriteList(base));
  const auto emptied = EmptiedPartitions(state.contents, entries);
  if (!hash_files_.empty() || !emptied.empty()) {
    HashFiles all = hash_files_;
    all.insert(state.contents.hash_files().begin(), state.contents.hash_files().end());
    const size_t dropped = std::erase_if(
        all, [&](const auto& file) { return emptied.contains(file.first.partition); });
    if (all.empty() && dropped > 0) {
      next.index_manifest.clear();
    } else if (!hash_files_.empty() || dropped > 0) {
      ARROW_ASSIGN_OR_RAISE(std::string bytes, EncodeHashFiles(all, folder.deps.random));
      next.index_manifest = NewName("index-manifest");
      ARROW_RETURN_NOT_OK(uploads_.Put(folder.ManifestUri(next.index_manifest), std::move(bytes)));
    }
  }
  ARROW_RETURN_NOT_OK(uploads_.Wait());
  state.sent = next;
  return folder.Publish(next);
}

std::optional<int64_t> CommitTimeOf(std::string_view file_name) {
  const size_t marker = file_name.find(kNameMarker);
  if (marker == std::string_view::npos) return std::nullopt;
  file_name.remove_prefix(marker + kNameMarker.size());
  constexpr std::string_view kDataSuffix = ".parquet";
  if (file_name.ends_with(kDataSuffix)) file_name.remove_suffix(kDataSuffix.size());
  // The time, a random number and a count are all that may follow.
  if (std::ranges::count(file_name, '-') != 2 ||
      file_name.find_first_not_of("0123456789abcdef-") != std::string_view::npos)
    return std::nullopt;
  return ParseNumber<int64_t>(file_name.substr(0, file_name.find('-')));
}

}  // namespace tarn::paimon
