#include "tarn/iceberg/table.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "tarn/iceberg/evolution.h"
#include "tarn/iceberg/manifest.h"
#include "tarn/iceberg/metadata.h"
#include "tarn/iceberg/snapshot_writer.h"
#include "tarn/iceberg/upsert_writer.h"
#include "tarn/iceberg/version_files.h"
#include "tarn/model/partition_name.h"

namespace tarn::iceberg {
namespace {

class IcebergTable final : public LakeTable {
 public:
  IcebergTable(Dependencies dependencies, std::unique_ptr<MetadataSource> metadata,
               LakeSource source)
      : state_{{metadata->store(), dependencies.clock, dependencies.random, dependencies.key_index},
               std::move(metadata),
               std::move(source)} {}

  void Follow(TableDescriptor descriptor) override {
    state_.source.descriptor = std::move(descriptor);
  }

  Result<LakeHistory> Refresh() override {
    constexpr int kAttempts = 5;
    ARROW_ASSIGN_OR_RAISE(const WriteLayout planned, PlanLayout(state_.source.descriptor));
    Status cause = Error(Code::kStorage, "other writers keep committing first");
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      ARROW_ASSIGN_OR_RAISE(auto head, state_.catalog->Load());
      if (head.metadata == nullptr) {
        return Error(Code::kNotFound, "{} is missing; put it back, and tiering goes on",
                     state_.Name());
      }
      ARROW_ASSIGN_OR_RAISE(auto evolved,
                            Inspect([&] { return EvolvedIfOurs(*head.metadata, planned); }));
      if (!evolved) {
        ARROW_ASSIGN_OR_RAISE(state_.layout,
                              Inspect([&] { return BindLayout(*head.metadata, planned); }));
        state_.head = std::move(head);
        return Inspect([&] { return HistoryOf(*state_.head.metadata, state_.source.uuid); });
      }
      const CommitResult result = state_.catalog->Commit(head, *std::move(evolved));
      if (!result.cause.ok()) cause = result.cause;
    }
    return WithContext(cause, "cannot alter " + state_.Name());
  }

  Result<NamedOffsets> ScanOffsets() override {
    ARROW_ASSIGN_OR_RAISE(const auto manifests, Catching(Code::kCorrupt, state_.Name(), [&] {
                            return state_.CurrentManifests();
                          }));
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
      ARROW_ASSIGN_OR_RAISE(const auto files, ReadLiveFiles(state_.deps.store, manifest));
      for (const FileEntry& entry : files) {
        ARROW_RETURN_NOT_OK(ReadParquetColumns(state_.deps.store, entry.file.uri, ids,
                                               [&](const arrow::RecordBatch& rows) {
                                                 return RaiseOffsets(rows, key_types, offsets);
                                               }));
      }
    }
    return offsets;
  }

  Status Prepare(const std::atomic<bool>& stop) override {
    if (state_.source.descriptor.schema.primary_key.empty()) return Status::OK();
    if (!finder_) finder_.emplace(state_, *state_.deps.key_index);
    return Catching(Code::kCorrupt, state_.Name(), [&] { return finder_->Follow(stop); });
  }

  Result<std::unique_ptr<LakeWriter>> NewWriter(const std::atomic<bool>& stop) override {
    ARROW_RETURN_NOT_OK(Prepare(stop));
    return finder_ ? MakeUpsertWriter(state_, *finder_, stop)
                   : std::make_unique<SnapshotWriter>(state_, stop);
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

  Result<std::optional<Json>> EvolvedIfOurs(const Json& metadata,
                                            const WriteLayout& planned) const {
    if (SourceUuidOf(metadata) != state_.source.uuid) {
      return Error(Code::kInvalidTable,
                   "it belongs to another table: its tarn.table-uuid is not {}",
                   state_.source.uuid);
    }
    return Evolved(metadata, state_.source, planned, state_.deps.clock.NowMs());
  }

  /// The rows have the bucket, the offset, and then the partition keys.
  static Status RaiseOffsets(const arrow::RecordBatch& rows, const std::vector<DataType>& key_types,
                             NamedOffsets& offsets) {
    const arrow::ArrayVector& columns = rows.columns();
    const auto buckets = std::dynamic_pointer_cast<arrow::Int32Array>(columns[0]);
    const auto positions = std::dynamic_pointer_cast<arrow::Int64Array>(columns[1]);
    if (!buckets || !positions) return Error(Code::kCorrupt, "its system columns have other types");
    for (int64_t row = 0; row < rows.num_rows(); ++row) {
      if (buckets->IsNull(row) || positions->IsNull(row)) continue;
      std::string partition;
      for (size_t i = 0; i < key_types.size(); ++i) {
        const Datum value = DatumAt(*columns[2 + i], row);
        partition.append(i > 0 ? "$" : "")
            .append(value.IsNull() ? "" : PartitionValueText(key_types[i], value));
      }
      int64_t& end = offsets[{std::move(partition), buckets->Value(row)}];
      end = std::max(end, positions->Value(row) + 1);
    }
    return Status::OK();
  }

  TableState state_;
  std::optional<RowFinder> finder_;
};

}  // namespace

std::unique_ptr<LakeTable> OpenTable(Dependencies dependencies,
                                     std::unique_ptr<MetadataSource> metadata, LakeSource source) {
  return std::make_unique<IcebergTable>(dependencies, std::move(metadata), std::move(source));
}

}  // namespace tarn::iceberg
