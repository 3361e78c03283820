#include "tarn/iceberg/snapshot_writer.h"

#include <algorithm>

#include "tarn/base/parallel.h"
#include "tarn/iceberg/file_names.h"
#include "tarn/iceberg/schema.h"
#include "tarn/store/request_scope.h"

namespace tarn::iceberg {

SnapshotWriter::SnapshotWriter(TableState& table, const std::atomic<bool>& stop)
    : table_(table),
      stop_(stop),
      layout_(table.layout),
      round_id_(NewRoundId(table)),
      uploads_(table.deps.store) {}

void SnapshotWriter::Count(const FileEntry& entry) {
  if (entry.state == FileEntry::kExisting) return;
  FileCounts& counts = entry.state == FileEntry::kAdded ? added_ : removed_;
  const bool is_data = entry.content == FileEntry::kData;
  ++(is_data ? counts.data_files : counts.delete_files);
  (is_data ? counts.rows : counts.deletes) += entry.file.rows;
  counts.bytes += entry.vector ? entry.vector->size : entry.file.bytes;
}

// Each has a Puffin file of its own. DuckDB 1.5 misses deletes when one file holds several vectors.
Result<std::vector<FileEntry>> SnapshotWriter::WriteVectors(Positions& positions) {
  std::vector<FileEntry> entries;
  for (const auto& [path, rows] : positions) {
    entries.push_back({.data_file = path});
    ARROW_ASSIGN_OR_RAISE(entries.back().file.uri, NewFileUri("-deletes.puffin"));
  }
  const WriterPool& writer_pool = table_.source.writer_pool;
  const RequestScope::Context context = RequestScope::Current();
  ARROW_RETURN_NOT_OK(
      InParallel(writer_pool.helpers, writer_pool.width, entries.size(), [&](size_t i) {
        const RequestScope scope(context);
        const std::string path = entries[i].data_file.value_or("");
        return WriteDeletionVector(uploads_, entries[i].file.uri, path, positions.at(path))
            .Value(&entries[i]);
      }));
  return entries;
}

Status SnapshotWriter::AddManifest(const std::vector<FileEntry>& entries) {
  for (const FileEntry& entry : entries) Count(entry);
  ARROW_ASSIGN_OR_RAISE(const Spec spec, Catching(Code::kCorrupt, table_.Name(), [&] {
                          return table_.SpecOf(entries[0].spec_id);
                        }));
  const std::string uri = MetadataUri(fmt::format("{}-m{}.avro", round_id_, manifests_.size()));
  return WriteManifest(uploads_, uri, layout_, spec, entries, table_.deps.random)
      .Value(&manifests_.emplace_back());
}

Result<CommitResult> SnapshotWriter::Commit(const CommittedOffsets& committed) {
  ARROW_ASSIGN_OR_RAISE(Json next, Catching(Code::kCorrupt, table_.Name(), [&] {
                          return NextMetadata(committed.commit_id, committed);
                        }));
  return table_.catalog->Commit(table_.head, std::move(next));
}

Result<CommitResult> SnapshotWriter::CommitWithoutOffsets(int64_t id,
                                                          const Properties& properties) {
  ARROW_ASSIGN_OR_RAISE(Json next, Catching(Code::kCorrupt, table_.Name(),
                                            [&] { return NextMetadata(id, std::nullopt); }));
  for (const auto& [key, value] : properties) next["properties"][key] = value;
  return table_.catalog->Commit(table_.head, std::move(next));
}

// Readers take partition values from manifests, so a file's name needs only to be unique.
Result<std::string> SnapshotWriter::NewDataUri() {
  if (stop_) return Error(Code::kCancelled, "tiering has stopped");
  return DataUri(table_.head.location, layout_.hashes_folders,
                 fmt::format("{}-{:05}.parquet", round_id_, data_files_++));
}

Result<std::string> SnapshotWriter::NewFileUri(std::string_view suffix) {
  if (stop_) return Error(Code::kCancelled, "tiering has stopped");
  return DataUri(table_.head.location, layout_.hashes_folders,
                 fmt::format("{}-{:05}{}", round_id_, delete_files_++, suffix));
}

std::string SnapshotWriter::MetadataUri(std::string_view name) const {
  return fmt::format("{}/metadata/{}", table_.head.location, name);
}

Result<Json> SnapshotWriter::NextMetadata(int64_t id,
                                          const std::optional<CommittedOffsets>& committed) {
  const Json& base = *table_.head.metadata;
  if (FindSnapshot(base, id) != nullptr)
    return Error(Code::kInvalidTable, "{} was rolled back during a commit", table_.Name());
  if (SchemaJson(table_.layout.columns, 0) != SchemaJson(layout_.columns, 0)) {
    return Error(Code::kInvalidTable, "the columns of {} were replaced during a round",
                 table_.Name());
  }
  if (table_.layout.format_version != layout_.format_version)
    return Error(Code::kStale, "{} was upgraded during a round", table_.Name());
  NewSnapshot snapshot{.ids = NextSnapshotIds(base, id),
                       .added = added_,
                       .removed = removed_,
                       .source_uuid = table_.source.uuid,
                       .committed = committed,
                       .operation = operation_};
  const SnapshotIds& ids = snapshot.ids;
  ARROW_ASSIGN_OR_RAISE(auto manifests, table_.CurrentManifests());
  std::erase_if(manifests, [&](const ManifestInfo& manifest) {
    return manifest.added_files + manifest.existing_files == 0 ||
           removed_manifests_.contains(manifest.path);
  });
  for (const ManifestInfo& manifest : manifests_) {
    ManifestInfo& added = manifests.emplace_back(manifest);
    added.added_snapshot_id = ids.id;
    added.sequence = ids.sequence;
    added.min_sequence = std::min(added.min_sequence, ids.sequence);
  }
  for (ManifestInfo& manifest : manifests) {
    if (!ids.first_row_id || manifest.content != 0 || manifest.first_row_id) continue;
    manifest.first_row_id = *ids.first_row_id + snapshot.numbered_rows;
    snapshot.numbered_rows += manifest.added_rows + manifest.existing_rows;
  }
  snapshot.manifests = manifests.size();
  snapshot.manifest_list =
      MetadataUri(fmt::format("snap-{}-{}-{}.avro", ids.id, ++attempts_, round_id_));
  ARROW_ASSIGN_OR_RAISE(std::string list, EncodeManifestList(manifests, ids, table_.deps.random));
  ARROW_RETURN_NOT_OK(uploads_.Put(snapshot.manifest_list, std::move(list)));
  ARROW_RETURN_NOT_OK(uploads_.Wait());
  Json next = base;
  AddSnapshot(next, snapshot, table_.deps.clock.NowMs());
  return next;
}

}  // namespace tarn::iceberg
