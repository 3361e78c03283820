#include "tarn/iceberg/row_finder.h"

#include <arrow/record_batch.h>
#include <algorithm>

#include "tarn/base/logging.h"
#include "tarn/base/mutex.h"
#include "tarn/base/parallel.h"
#include "tarn/base/text.h"
#include "tarn/iceberg/schema.h"
#include "tarn/lake/files/parquet_reader.h"
#include "tarn/lake/rows/row_filter.h"
#include "tarn/lake/stopping.h"
#include "tarn/store/concurrent_requests.h"

namespace tarn::iceberg {

Status RowFinder::CatchUp(const std::atomic<bool>& stop) {
  ARROW_RETURN_NOT_OK(live_.CatchUp(table_));
  ARROW_RETURN_NOT_OK(live_.CheckDeletes(table_));
  ARROW_RETURN_NOT_OK(index_.Load());
  // After a rollback, an older row of a key is the live one again, and the index has lost it.
  if (const auto entered = ParseNumber<int64_t>(index_.position());
      entered && !IsInHistory(*table_.head.metadata, *entered)) {
    LogInfo("the key index of {} is not of its lake's history; building it again",
            table_.source.path.ToString());
    ARROW_RETURN_NOT_OK(index_.Clear());
  }
  Round own = std::exchange(expected_, {});
  const auto head = table_.CurrentSnapshotId();
  if (!head) return Status::OK();
  std::set<std::string> known = std::exchange(entered_, {});
  if (index_.position() != entered_position_) known.clear();
  // The position is the last snapshot that any entry came from. They all hold for its descendants.
  ARROW_RETURN_NOT_OK(index_.SetPosition(std::to_string(*head)));
  if (own.snapshot != head) own = {};
  ARROW_RETURN_NOT_OK(index_.Remove(own.deleted.Views()));

  ARROW_RETURN_NOT_OK(EnterNewFiles(known, own, stop));
  for (const auto& [path, manifest] : live_.manifests()) {
    if (manifest.info.content == 0) entered_.insert(path);
  }
  entered_position_ = index_.position();
  return Status::OK();
}

Status RowFinder::EnterNewFiles(const std::set<std::string>& known, const Round& own,
                                const std::atomic<bool>& stop) {
  // A file goes only with its manifest.
  const auto is_live = [&](const std::string& path) { return live_.manifests().contains(path); };
  if (known.empty() || !std::ranges::all_of(known, is_live)) {
    std::vector<std::string> gone;
    for (const auto& [path, file] : index_.parts()) {
      if (!live_.files().contains(path)) gone.push_back(path);
    }
    for (const std::string& path : gone) ARROW_RETURN_NOT_OK(index_.RemovePart(path));
  }

  Positions unentered;
  for (const auto& [path, manifest] : live_.manifests()) {
    if (known.contains(path) || manifest.info.content != 0) continue;
    for (const FileEntry& entry : *manifest.entries) {
      if (entry.content != FileEntry::kData) continue;
      if (const auto file = index_.parts().find(entry.file.uri);
          file == index_.parts().end() || !file->second.whole)
        unentered[entry.file.uri];
    }
  }
  // Nothing has deleted a row of these yet.
  for (const auto& [path, keys] : own.files) {
    if (unentered.erase(path) == 0) continue;
    ARROW_RETURN_NOT_OK(CheckNotStopped(stop));
    ARROW_ASSIGN_OR_RAISE(const uint64_t file, index_.StartPart(path));
    ARROW_RETURN_NOT_OK(EnterKeys(keys, file, 0, {}));
    ARROW_RETURN_NOT_OK(index_.EndPart(path));
  }
  ARROW_RETURN_NOT_OK(AddDeleted(unentered));
  std::vector<std::pair<const Positions::value_type*, uint64_t>> files;
  for (const auto& file : unentered)
    ARROW_RETURN_NOT_OK(index_.StartPart(file.first).Value(&files.emplace_back(&file, 0).second));
  if (files.empty()) return Status::OK();
  std::vector<Field> columns = table_.layout.columns;
  for (Field& column : columns) column = StoredField(std::move(column));
  ARROW_ASSIGN_OR_RAISE(const auto projection,
                        Projection::Make(*table_.head.metadata, std::move(columns)));
  Mutex mutex;  // Guards the index's list of files.
  const auto enter = [&](size_t i) {
    const auto& [path, deleted] = *files[i].first;
    ARROW_RETURN_NOT_OK(Enter(*projection, path, files[i].second, deleted, stop));
    const MutexLock lock(mutex);
    return index_.EndPart(path);
  };
  const std::string& location = table_.head.location;
  const WriterPool& writer_pool = table_.source.writer_pool;
  if (!IsRemoteUri(location))
    return InParallel(writer_pool.helpers, writer_pool.width, files.size(), enter);
  // Small files are fetched many at a time. A large one holds more memory while it is read.
  constexpr size_t kReadersAtOnce = 8;
  std::vector<StoredFile> stored;
  stored.reserve(files.size());
  for (const auto& [path, deleted] : unentered) stored.push_back({path, DataFile(path).file.bytes});
  for (size_t done = 0; done < stored.size();) {
    const size_t count =
        Prefetch(table_.deps.store, ObjectCache::OfData(), std::span(stored).subspan(done));
    ARROW_RETURN_NOT_OK(
        ForEachAtOnce(location, count, [&](size_t i) { return enter(done + i); }, kReadersAtOnce));
    done += count;
  }
  return Status::OK();
}

Status RowFinder::AddDeleted(Positions& positions) const {
  std::map<PartitionKey, int64_t> oldest;
  for (const auto& [path, rows] : positions) {
    const FileEntry& data = DataFile(path);
    int64_t& sequence = oldest.emplace(data.key(), data.sequence).first->second;
    sequence = std::min(sequence, data.sequence);
  }
  std::vector<const FileEntry*> deletes;
  for (const auto& [key, sequence] : oldest) {
    for (const auto& [name, entry] : live_.partitions().at(key).deletes) {
      if (entry->sequence >= sequence) deletes.push_back(entry);
    }
  }
  return ReadDeletes(table_.deps.store, std::move(deletes), positions);
}

Status RowFinder::EnterKeys(const KeyList& keys, uint64_t file, uint64_t first,
                            const roaring::Roaring64Map& deleted) {
  constexpr size_t kKeysAtOnce = 65'536;
  const bool is_whole = deleted.isEmpty();
  for (size_t start = 0; start < keys.size(); start += kKeysAtOnce) {
    std::vector<std::string_view> live;
    std::vector<KeyIndex::Entry> positions;
    for (size_t row = start; row < std::min(keys.size(), start + kKeysAtOnce); ++row) {
      if (!is_whole && deleted.contains(first + row)) continue;
      live.push_back(keys[row]);
      positions.push_back({file, first + row});
    }
    ARROW_RETURN_NOT_OK(index_.Add(live, positions));
  }
  return Status::OK();
}

Status RowFinder::Enter(const Projection& projection, const std::string& path, uint64_t file,
                        const roaring::Roaring64Map& deleted, const std::atomic<bool>& stop) {
  const RowKeys row_keys(table_.source.descriptor);
  ARROW_ASSIGN_OR_RAISE(auto opened, projection.Open(table_.deps.store, DataFile(path)));
  uint64_t position = 0;
  return ForEachBatch(ReadParts(std::move(opened), row_keys.columns()),
                      [&](const RowsPtr& rows) -> Status {
                        ARROW_RETURN_NOT_OK(CheckNotStopped(stop));
                        KeyList keys;
                        ARROW_RETURN_NOT_OK(row_keys.Append(*rows, keys));
                        position += keys.size();
                        return EnterKeys(keys, file, position - keys.size(), deleted);
                      });
}

Status RowFinder::Find(std::span<const std::string_view> sorted_keys, Positions& found) {
  constexpr size_t kKeysAtOnce = 65'536;
  if (index_.parts().empty()) return Status::OK();
  for (size_t start = 0; start < sorted_keys.size(); start += kKeysAtOnce) {
    const size_t count = std::min(kKeysAtOnce, sorted_keys.size() - start);
    ARROW_ASSIGN_OR_RAISE(const auto entries, index_.Find(sorted_keys.subspan(start, count)));
    std::map<uint64_t, std::vector<uint64_t>> rows_by_file;
    for (const auto& entry : entries) {
      if (entry) rows_by_file[entry->part].push_back(entry->value);
    }
    for (const auto& [file, rows] : rows_by_file) {
      if (const std::string* path = index_.NameOf(file))
        found[*path].addMany(rows.size(), rows.data());
    }
  }
  return Status::OK();
}

Status RowFinder::Sweep(const std::atomic<bool>& stop) {
  const auto has_gone = [&](KeyIndex::Entry entry) { return index_.NameOf(entry.part) == nullptr; };
  return index_.RemoveIf(has_gone, stop).status();
}

Status RowFinder::FindAll(std::string_view prefix, Positions& found) {
  return index_.ForEachUnder(prefix, [&](KeyIndex::Entry entry) {
    if (const std::string* path = index_.NameOf(entry.part)) found[*path].add(entry.value);
  });
}

}  // namespace tarn::iceberg
