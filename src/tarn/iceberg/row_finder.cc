#include "tarn/iceberg/row_finder.h"

#include <arrow/record_batch.h>
#include <algorithm>

#include "tarn/base/logging.h"
#include "tarn/iceberg/schema.h"
#include "tarn/lake/conform.h"

namespace tarn::iceberg {

Status RowFinder::ReadManifests() {
  const auto head = table_.CurrentSnapshotId();
  if (head && listed_ == head) return Status::OK();
  listed_.reset();
  data_files_.clear();
  ARROW_ASSIGN_OR_RAISE(const auto manifests, table_.CurrentManifests());
  auto known = std::exchange(manifests_, {});
  for (const ManifestInfo& manifest : manifests) {
    if (!manifests_.insert(known.extract(manifest.path)).inserted) {
      ARROW_ASSIGN_OR_RAISE(const Spec spec, table_.SpecOf(static_cast<int>(manifest.spec_id)));
      ARROW_ASSIGN_OR_RAISE(auto entries, ReadLiveFiles(table_.deps.store, manifest, &spec));
      manifests_.emplace(manifest.path, std::move(entries));
    }
    for (const FileEntry& entry : manifests_.at(manifest.path)) {
      if (entry.content == FileEntry::kData) data_files_[entry.file.uri] = &entry;
      if (entry.content != FileEntry::kEqualityDeletes) continue;
      return Error(Code::kInvalidTable,
                   "another engine has written equality deletes to {}; have it compact them away, "
                   "and tiering goes on",
                   table_.Name());
    }
  }
  listed_ = head;
  return Status::OK();
}

Status RowFinder::Follow(const std::atomic<bool>& stop) {
  ARROW_RETURN_NOT_OK(ReadManifests());
  ARROW_RETURN_NOT_OK(index_.Load());
  // After a rollback, an older row of a key is the live one again, and the index has lost it.
  if (index_.snapshot() && !IsInHistory(*table_.head.metadata, *index_.snapshot())) {
    LogInfo("the key index of {} is not of its lake's history; building it again",
            table_.source.path.ToString());
    ARROW_RETURN_NOT_OK(index_.Clear());
  }
  const auto [deleting, deleted_keys] = std::exchange(deleted_, {});
  if (!listed_) return Status::OK();
  ARROW_RETURN_NOT_OK(index_.SetSnapshot(*listed_));
  if (deleting == listed_) ARROW_RETURN_NOT_OK(index_.Remove(deleted_keys));

  std::vector<std::string> gone;
  for (const auto& [path, file] : index_.files()) {
    if (!data_files_.contains(path)) gone.push_back(path);
  }
  for (const std::string& path : gone) ARROW_RETURN_NOT_OK(index_.RemoveFile(path));
  Positions unentered;
  for (const auto& [path, entry] : data_files_) {
    if (const auto file = index_.files().find(path);
        file == index_.files().end() || !file->second.whole)
      unentered[path];
  }
  ARROW_RETURN_NOT_OK(AddDeleted(unentered));
  for (const auto& [path, deleted] : unentered) ARROW_RETURN_NOT_OK(Enter(path, deleted, stop));
  return Status::OK();
}

Status RowFinder::AddDeleted(Positions& positions) const {
  int64_t oldest = INT64_MAX;
  for (const auto& [path, rows] : positions) oldest = std::min(oldest, DataFile(path).sequence);
  for (const auto& [path, entries] : manifests_) {
    for (const FileEntry& entry : entries) {
      if (entry.content != FileEntry::kData && entry.sequence >= oldest)
        ARROW_RETURN_NOT_OK(ReadDeletes(table_.deps.store, entry, positions));
    }
  }
  return Status::OK();
}

Status RowFinder::Enter(const std::string& path, const roaring::Roaring64Map& deleted,
                        const std::atomic<bool>& stop) {
  const RowKeys row_keys(table_.source.descriptor);
  std::vector<Field> columns;
  std::vector<int> ids;
  for (const int column : row_keys.columns())
    ids.push_back(columns.emplace_back(table_.layout.columns[column]).id);
  const auto schema = FileSchema(columns);
  ARROW_ASSIGN_OR_RAISE(const uint64_t file, index_.StartFile(path));
  uint64_t position = 0;
  ARROW_RETURN_NOT_OK(ReadParquetColumns(
      table_.deps.store, path, ids, [&](const arrow::RecordBatch& read) -> Status {
        if (stop) return Error(Code::kCancelled, "tiering has stopped");
        ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, ConformRows(read, schema));
        ARROW_ASSIGN_OR_RAISE(auto keys, row_keys.Of(*rows));
        std::vector<std::pair<std::string, KeyIndex::Place>> entries;
        for (std::string& key : keys) {
          if (!deleted.contains(position))
            entries.emplace_back(std::move(key), KeyIndex::Place{file, position});
          ++position;
        }
        return index_.Add(std::move(entries));
      }));
  return index_.EndFile(path);
}

void RowFinder::Add(KeyIndex::Place place, Positions& found) const {
  if (const std::string* path = index_.PathOf(place.file)) found[*path].add(place.row);
}

Status RowFinder::Find(std::span<const std::string> keys, Positions& found) {
  constexpr size_t kKeysAtOnce = 65'536;
  if (index_.files().empty()) return Status::OK();
  std::vector<std::string_view> sorted(keys.begin(), keys.end());
  std::ranges::sort(sorted);
  for (size_t start = 0; start < sorted.size(); start += kKeysAtOnce) {
    ARROW_ASSIGN_OR_RAISE(const auto places,
                          index_.Find(std::span(sorted).subspan(
                              start, std::min(kKeysAtOnce, sorted.size() - start))));
    for (const auto& place : places) {
      if (place) Add(*place, found);
    }
  }
  return Status::OK();
}

Status RowFinder::FindAll(std::string_view prefix, Positions& found) {
  return index_.ForEachUnder(prefix, [&](KeyIndex::Place place) { Add(place, found); });
}

}  // namespace tarn::iceberg
