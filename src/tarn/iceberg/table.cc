#include "tarn/iceberg/table.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "tarn/iceberg/manifest.h"
#include "tarn/iceberg/metadata.h"
#include "tarn/iceberg/schema.h"
#include "tarn/iceberg/transforms.h"
#include "tarn/iceberg/version_files.h"
#include "tarn/lake/conform.h"
#include "tarn/iceberg/evolution.h"
#include "tarn/model/partition_name.h"

namespace tarn::iceberg {
namespace {

/// A table, as of its last Refresh.
struct TableState {
  Dependencies deps;
  std::string location;
  LakeSource source;
  VersionFiles files{deps.store, location};
  VersionFiles::Version head;
  WriteLayout layout;

  std::string Name() const { return "the lake table at " + location; }

  Result<std::vector<ManifestInfo>> CurrentManifests() const {
    const Json* snapshot = CurrentSnapshot(*head.metadata);
    if (snapshot == nullptr) return std::vector<ManifestInfo>();
    return ReadManifestList(deps.store, snapshot->at("manifest-list"));
  }
};

class AppendWriter final : public LakeWriter {
 public:
  AppendWriter(TableState& table, const std::atomic<bool>& stop)
      : table_(table),
        stop_(stop),
        layout_(table.layout),
        schema_(FileSchema(layout_.columns)),
        round_id_(table.deps.random.NextUuid()),
        data_(table.deps.store, std::bind_front(&AppendWriter::PartitionKeys, this),
              std::bind_front(&AppendWriter::NextDataUri, this), {}) {}

  Status Write(const LakeRows& rows) override {
    if (std::ranges::any_of(rows.change_types, [](uint8_t change) { return change > 1; })) {
      return Error(Code::kInvalid, "a log table's lake takes no updates or deletes");
    }
    ARROW_ASSIGN_OR_RAISE(RowsPtr conformed, ConformRows(*rows.rows, schema_));
    return data_.Write(std::move(conformed));
  }

  bool IsFull() const override {
    // The statistics of each column of each file stay in memory until the manifest is written.
    constexpr size_t kMaxColumnChunks = 100'000;
    return data_.files_expected() * fields_ >= kMaxColumnChunks;
  }

  Status Finish() override {
    ARROW_ASSIGN_OR_RAISE(const auto files, data_.Finish());
    if (files.empty()) return Status::OK();
    for (const PartitionFile& file : files) added_bytes_ += file.file.bytes;
    const std::string& uri = NewMetadataUri(round_id_ + "-m0.avro");
    ARROW_ASSIGN_OR_RAISE(
        manifest_, WriteManifest(table_.deps.store, uri, layout_, files, table_.deps.random));
    return Status::OK();
  }

  Result<CommitResult> Commit(const LakeMark& mark) override {
    ARROW_ASSIGN_OR_RAISE(
        Json next, Catching(Code::kCorrupt, table_.Name(), [&] { return NextMetadata(mark); }));
    return table_.files.Commit(table_.head, std::move(next));
  }

  void Discard() override {
    data_.Discard();
    for (const std::string& uri : metadata_uris_) (void)table_.deps.store.Delete(uri);
  }

 private:
  Result<arrow::ArrayVector> PartitionKeys(const arrow::RecordBatch& rows) const {
    arrow::ArrayVector keys;
    for (const PartitionField& field : layout_.partitioning.fields) {
      ARROW_ASSIGN_OR_RAISE(keys.emplace_back(),
                            ApplyTransform(field.term, rows.column(field.column)));
    }
    return keys;
  }

  // Readers take partition values from manifests, so a file's name needs only to be unique.
  Result<std::string> NextDataUri() const {
    if (stop_) return Error(Code::kCancelled, "tiering has stopped");
    return fmt::format("{}/data/{}-{:05}.parquet", table_.location, round_id_,
                       data_.files_started());
  }

  const std::string& NewMetadataUri(std::string_view name) {
    return metadata_uris_.emplace_back(fmt::format("{}/{}", table_.files.directory(), name));
  }

  /// Stores a manifest list, and returns the metadata that points to it.
  Result<Json> NextMetadata(const LakeMark& mark) {
    const Json& base = *table_.head.metadata;
    if (FindSnapshot(base, mark.commit_id) != nullptr) {
      return Error(Code::kInvalidTable, "{} was rolled back during a commit", table_.Name());
    }
    if (SchemaJson(table_.layout.columns, 0) != SchemaJson(layout_.columns, 0)) {
      return Error(Code::kInvalidTable, "the columns of {} were replaced during a round",
                   table_.Name());
    }
    Append append{.ids = NextSnapshotIds(base, mark.commit_id),
                  .bytes = added_bytes_,
                  .source_uuid = table_.source.uuid,
                  .offsets = mark.offsets};
    ARROW_ASSIGN_OR_RAISE(auto manifests, table_.CurrentManifests());
    if (manifest_) {
      ManifestInfo& added = manifests.emplace_back(*manifest_);
      added.added_snapshot_id = append.ids.id;
      added.sequence = added.min_sequence = append.ids.sequence;
      append.files = added.added_files;
      append.rows = added.added_rows;
    }
    append.manifest_list =
        NewMetadataUri(fmt::format("snap-{}-{}-{}.avro", append.ids.id, ++attempts_, round_id_));
    ARROW_ASSIGN_OR_RAISE(const std::string list,
                          EncodeManifestList(manifests, append.ids, table_.deps.random));
    ARROW_RETURN_NOT_OK(table_.deps.store.Put(append.manifest_list, list));

    Json next = base;
    AddSnapshot(next, append, table_.deps.clock.NowMs());
    return next;
  }

  TableState& table_;
  const std::atomic<bool>& stop_;
  const WriteLayout layout_;
  const std::shared_ptr<arrow::Schema> schema_;
  const size_t fields_ = LastColumnId(layout_.columns);
  const std::string round_id_;
  PartitionedWriter data_;
  std::optional<ManifestInfo> manifest_;
  int64_t added_bytes_ = 0;
  int attempts_ = 0;
  std::vector<std::string> metadata_uris_;
};

class IcebergTable final : public LakeTable {
 public:
  IcebergTable(Dependencies dependencies, std::string location, LakeSource source)
      : state_{dependencies, std::move(location), std::move(source)} {}

  void Follow(TableDescriptor descriptor) override { state_.source.descriptor = std::move(descriptor); }

  Result<LakeHistory> Refresh() override {
    constexpr int kAttempts = 5;
    ARROW_ASSIGN_OR_RAISE(const WriteLayout planned, PlanLayout(state_.source.descriptor));
    Status cause = Error(Code::kStorage, "other writers keep committing first");
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      ARROW_ASSIGN_OR_RAISE(auto head, state_.files.Load());
      if (head.metadata == nullptr) {
        return Error(Code::kNotFound, "{} is missing; put it back, and tiering goes on", state_.Name());
      }
      ARROW_ASSIGN_OR_RAISE(auto evolved, Inspect([&] { return EvolvedIfOurs(*head.metadata, planned); }));
      if (!evolved) {
        ARROW_ASSIGN_OR_RAISE(state_.layout, Inspect([&] { return BindLayout(*head.metadata, planned); }));
        state_.head = std::move(head);
        return Inspect([&] { return HistoryOf(*state_.head.metadata, state_.source.uuid); });
      }
      const CommitResult result = state_.files.Commit(head, *std::move(evolved));
      if (!result.cause.ok()) cause = result.cause;
    }
    return WithContext(cause, "cannot alter " + state_.Name());
  }

  Result<NamedOffsets> ScanOffsets() override {
    ARROW_ASSIGN_OR_RAISE(const auto manifests, Catching(Code::kCorrupt, state_.Name(), [&] { return state_.CurrentManifests(); }));
    const std::vector<Field>& columns = state_.layout.columns;
    std::vector<int> ids{columns.end()[-3].id, columns.end()[-2].id};
    std::vector<DataType> key_types;
    const PartitionNamer namer(state_.source.descriptor);
    for (const int column : namer.columns()) {
      ids.push_back(columns[column].id);
      key_types.push_back({.kind = columns[column].type.kind, .precision = 6});
    }
    NamedOffsets offsets;
    for (const ManifestInfo& manifest : manifests) {
      if (manifest.content != 0) continue;
      ARROW_ASSIGN_OR_RAISE(const auto files, ReadLiveFiles(state_.deps.store, manifest.path));
      for (const std::string& file : files) {
        ARROW_RETURN_NOT_OK(ReadParquetColumns(state_.deps.store, file, ids, [&](const arrow::RecordBatch& rows) {
          return RaiseOffsets(rows, key_types, offsets);
        }));
      }
    }
    return offsets;
  }

  Result<std::unique_ptr<LakeWriter>> NewWriter(const std::atomic<bool>& stop) override {
    return std::make_unique<AppendWriter>(state_, stop);
  }

 private:
  /// Runs `body` on metadata that another engine may have changed.
  template <typename Body>
  auto Inspect(const Body& body) const -> decltype(body()) {
    auto result = Catching(Code::kCorrupt, "its metadata is malformed", body);
    if (result.ok()) return result;
    return Error(CodeOf(result.status()), "{} was changed: {}; undo that, and tiering goes on",
                 state_.Name(), result.status().message());
  }

  Result<std::optional<Json>> EvolvedIfOurs(const Json& metadata, const WriteLayout& planned) const {
    if (SourceUuidOf(metadata) != state_.source.uuid) {
      return Error(Code::kInvalidTable, "it belongs to another table: its tarn.table-uuid is not {}", state_.source.uuid);
    }
    return Evolved(metadata, state_.source, planned, state_.deps.clock.NowMs());
  }

  /// The rows have the bucket, the offset, and then the partition keys.
  static Status RaiseOffsets(const arrow::RecordBatch& rows, const std::vector<DataType>& key_types, NamedOffsets& offsets) {
    const arrow::ArrayVector& columns = rows.columns();
    const auto buckets = std::dynamic_pointer_cast<arrow::Int32Array>(columns[0]);
    const auto positions = std::dynamic_pointer_cast<arrow::Int64Array>(columns[1]);
    if (!buckets || !positions) return Error(Code::kCorrupt, "its system columns have other types");
    for (int64_t row = 0; row < rows.num_rows(); ++row) {
      if (buckets->IsNull(row) || positions->IsNull(row)) continue;
      std::string partition;
      for (size_t i = 0; i < key_types.size(); ++i) {
        const Datum value = DatumAt(*columns[2 + i], row);
        partition.append(i > 0 ? "$" : "").append(value.IsNull() ? "" : PartitionValueText(key_types[i], value));
      }
      int64_t& end = offsets[{std::move(partition), buckets->Value(row)}];
      end = std::max(end, positions->Value(row) + 1);
    }
    return Status::OK();
  }

  TableState state_;
};

}  // namespace

std::unique_ptr<LakeTable> OpenTable(Dependencies dependencies, std::string location,
                                     LakeSource source) {
  return std::make_unique<IcebergTable>(dependencies, std::move(location), std::move(source));
}

}  // namespace tarn::iceberg
