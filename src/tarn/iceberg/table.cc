#include "tarn/iceberg/table.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "tarn/iceberg/append_writer.h"
#include "tarn/iceberg/cleanup.h"
#include "tarn/iceberg/compaction.h"
#include "tarn/iceberg/evolution.h"
#include "tarn/iceberg/expiry.h"
#include "tarn/iceberg/file_names.h"
#include "tarn/iceberg/manifest.h"
#include "tarn/iceberg/metadata.h"
#include "tarn/iceberg/schema.h"
#include "tarn/iceberg/upsert_writer.h"
#include "tarn/iceberg/version_files.h"
#include "tarn/lake/files/parquet_reader.h"
#include "tarn/lake/orphans.h"
#include "tarn/lake/rows/partition_buckets.h"

namespace tarn::iceberg {
namespace {

class IcebergTable final : public LakeTable {
 public:
  IcebergTable(Dependencies dependencies, std::unique_ptr<MetadataSource> metadata,
               LakeSource source)
      : state_(dependencies, std::move(metadata), std::move(source)) {}

  void UpdateTable(TableDescriptor descriptor) override { altered_ = std::move(descriptor); }
  void Define(std::string definition) override { state_.source.definition = std::move(definition); }

  Result<LakeHistory> Refresh() override {
    constexpr int kAttempts = 5;
    if (altered_) state_.source.descriptor = *std::exchange(altered_, std::nullopt);
    ARROW_ASSIGN_OR_RAISE(const WriteLayout planned, PlanLayout(state_.source.descriptor));
    Status cause = Error(Code::kStorage, "other writers keep committing first");
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const int64_t now_ms = state_.deps.clock.NowMs();
      ARROW_ASSIGN_OR_RAISE(auto head, state_.catalog->Load());
      if (head.metadata == nullptr) {
        return Error(Code::kNotFound, "{} is missing; put it back, and tiering goes on",
                     state_.Name());
      }
      ARROW_ASSIGN_OR_RAISE(LakeOwners owners,
                            Inspect([&] { return Result<LakeOwners>(OwnersOf(*head.metadata)); }));
      ARROW_RETURN_NOT_OK(owners.CheckPresent(state_.source.uuid, state_.Name()));
      ARROW_ASSIGN_OR_RAISE(auto evolved, Inspect([&] {
                              return Evolved(*head.metadata, state_.source, planned,
                                             state_.deps.clock.NowMs());
                            }));
      if (!evolved) {
        ARROW_ASSIGN_OR_RAISE(state_.layout,
                              Inspect([&] { return WritableLayout(head, planned); }));
        state_.head = std::move(head);
        state_.refreshed_ms = now_ms;
        state_.owners = std::move(owners);
        ARROW_ASSIGN_OR_RAISE(LakeHistory history,
                              Inspect([&] { return HistoryOf(*state_.head.metadata); }));
        history.has_taken_columns = std::exchange(has_taken_columns_, false);
        return history;
      }
      if (TakesForeignColumns(*head.metadata, state_.source.descriptor.schema))
        has_taken_columns_ = true;
      const CommitResult result = state_.catalog->Commit(head, *std::move(evolved));
      if (!result.cause.ok()) cause = result.cause;
    }
    return WithContext(cause, "cannot alter " + state_.Name());
  }

  Result<bool> NamesFileOf(int64_t sequence) override {
    return Catching(Code::kCorrupt, state_.Name(), [&]() -> Result<bool> {
      ObjectStore& store = state_.deps.store;
      const std::vector<const Json*> ancestry = MainAncestry(*state_.head.metadata);
      if (ancestry.empty()) return false;
      ARROW_ASSIGN_OR_RAISE(const auto manifests, ManifestsOf(store, *ancestry.back()));
      for (const ManifestInfo& manifest : manifests) {
        ARROW_ASSIGN_OR_RAISE(const bool has_entry, HasEntryFrom(store, manifest, sequence));
        if (has_entry) return true;
      }
      return false;
    });
  }

  Result<NamedOffsets> ScanOffsets() override {
    return Catching(Code::kCorrupt, state_.Name(), [&]() -> Result<NamedOffsets> {
      ARROW_RETURN_NOT_OK(live_.CatchUp(state_));
      ARROW_ASSIGN_OR_RAISE(const auto projection,
                            Projection::Make(*state_.head.metadata, state_.layout.columns));
      const TableDescriptor& table = state_.source.descriptor;
      const SystemColumns system(table);
      std::vector<int> columns = BucketColumnsOf(table);
      columns.push_back(system.offset);
      NamedOffsets offsets;
      for (const auto& [name, listed] : live_.files()) {
        if (listed.entry->content != FileEntry::kData) continue;
        ARROW_ASSIGN_OR_RAISE(auto file, projection->Open(state_.deps.store, *listed.entry));
        file = WithFractions(std::move(file), FractionsOf(table.schema), system.timestamp + 1);
        ARROW_RETURN_NOT_OK(RaiseOffsets(ReadParts(std::move(file), columns), offsets));
      }
      return offsets;
    });
  }

  Status Prepare(const std::atomic<bool>& stop) override {
    if (state_.source.descriptor.schema.primary_key.empty()) return Status::OK();
    if (!finder_) finder_.emplace(state_, live_, *state_.deps.key_index);
    return Catching(Code::kCorrupt, state_.Name(), [&] { return finder_->CatchUp(stop); });
  }

  Result<std::unique_ptr<LakeWriter>> NewWriter(size_t tasks,
                                                const std::atomic<bool>& stop) override {
    orphans_.NoteWrite();
    ARROW_RETURN_NOT_OK(Prepare(stop));
    return finder_ ? MakeUpsertWriter(state_, *finder_, tasks, stop)
                   : std::make_unique<AppendWriter>(state_, tasks, stop);
  }

  Result<std::unique_ptr<LakeCompaction>> PlanCompaction(
      const CompactionRequest& request) override {
    return Catching(
        Code::kCorrupt, state_.Name(), [&]() -> Result<std::unique_ptr<LakeCompaction>> {
          ARROW_RETURN_NOT_OK(live_.CatchUp(state_));
          ARROW_ASSIGN_OR_RAISE(auto plan, planner_.Next(request));
          sweep_due_ = sweep_due_ || request.full;
          if (!plan) return nullptr;
          orphans_.NoteWrite();
          auto pin = std::make_shared<const int64_t>(state_.CurrentSnapshotId().value_or(0));
          compacted_snapshot_ = pin;
          return MakeCompaction(state_, live_, *std::move(plan), std::move(pin));
        });
  }

  Result<LakeCleanup> Expire(const std::set<int64_t>& kept,
                             const std::atomic<bool>& stop) override {
    return Catching(Code::kCorrupt, state_.Name(), [&]() -> Result<LakeCleanup> {
      if (!MayDeleteFiles(*state_.head.metadata)) return LakeCleanup();
      ARROW_RETURN_NOT_OK(ExpireSnapshots(WithCompacted(kept), stop));
      const bool is_asked = std::exchange(sweep_due_, false);
      if (is_asked) ARROW_RETURN_NOT_OK(Prepare(stop));
      if (is_asked && finder_) ARROW_RETURN_NOT_OK(finder_->Sweep(stop));
      ARROW_ASSIGN_OR_RAISE(LakeCleanup cleanup, PlanCleanup(is_asked));
      if (cleanup == nullptr || IsRemoteUri(state_.head.location)) return cleanup;
      ARROW_RETURN_NOT_OK(cleanup(stop));
      return LakeCleanup();
    });
  }

  int64_t ExpiryDueMs(const std::set<int64_t>& kept) const override {
    const Json& metadata = *state_.head.metadata;
    if (!MayDeleteFiles(metadata)) return INT64_MAX;
    const auto has_expired = [&](const std::set<int64_t>& spared, int64_t at_ms) {
      return WithoutExpiredRefs(metadata, at_ms).has_value() ||
             !SnapshotsToExpire(metadata, state_.source.descriptor.properties, spared, at_ms)
                  .empty();
    };
    const int64_t now = state_.deps.clock.NowMs();
    if (!before_expiry_.empty() || has_expired(WithCompacted(kept), now)) return now;
    // To ask again costs no request, so any later time will do.
    constexpr int64_t kSoonMs = 1000;
    return std::min(orphans_.last_due_ms(),
                    has_expired({}, INT64_MAX / 2) ? now + kSoonMs : INT64_MAX);
  }

  std::string Warning() const override { return IgnoredOptionWarning(state_.source.descriptor); }

 private:
  static Result<WriteLayout> WritableLayout(const MetadataSource::Version& head,
                                            const WriteLayout& planned) {
    const Json& metadata = *head.metadata;
    ARROW_ASSIGN_OR_RAISE(WriteLayout layout, BindLayout(metadata, planned));
    ARROW_RETURN_NOT_OK(CheckForeignProperties(PropertiesOf(metadata),
                                               AppliedOf(metadata).properties, head.location));
    ARROW_RETURN_NOT_OK(CheckForeignDefaults(CurrentSchema(metadata), layout.columns));
    return layout;
  }

  std::set<int64_t> WithCompacted(std::set<int64_t> kept) const {
    if (const auto pinned = compacted_snapshot_.lock()) kept.insert(*pinned);
    return kept;
  }

  Status ExpireSnapshots(const std::set<int64_t>& kept, const std::atomic<bool>& stop) {
    constexpr int kAttempts = 3;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const auto base = state_.head.metadata;
      std::erase_if(before_expiry_,
                    [&](const auto& before) { return LostSnapshots(*before, *base).empty(); });
      const int64_t now = state_.deps.clock.NowMs();
      const auto fewer_refs = WithoutExpiredRefs(*base, now);
      const Json& left = fewer_refs ? *fewer_refs : *base;
      const auto ids = SnapshotsToExpire(left, state_.source.descriptor.properties, kept, now);
      if ((ids.empty() && !fewer_refs) || !MayDeleteFiles(*base)) break;
      // The key index is built again if it stands at a snapshot that has gone.
      ARROW_RETURN_NOT_OK(Prepare(stop));
      before_expiry_.push_back(base);
      const CommitResult result =
          state_.catalog->Commit(state_.head, WithoutSnapshots(left, ids, now));
      ARROW_RETURN_NOT_OK(Refresh());
      const Json& after = *state_.head.metadata;
      if (ids.empty() ? !WithoutExpiredRefs(after, now)
                      : FindSnapshot(after, *ids.begin()) == nullptr)
        break;
      ARROW_RETURN_NOT_OK(result.cause);
      if (result.outcome == CommitOutcome::kCommitted) {
        return Error(Code::kStorage, "the catalog accepts the expiry of snapshots, but keeps them");
      }
    }
    return Status::OK();
  }

  /// Whatever the catalog answered, files go only with snapshots that the head has lost.
  Result<LakeCleanup> PlanCleanup(bool is_asked) {
    const bool sweeps = is_asked || is_unfinished_ || orphans_.IsDue();
    if (!sweeps && before_expiry_.empty()) return LakeCleanup();
    ARROW_RETURN_NOT_OK(live_.CatchUp(state_));
    if (sweeps) orphans_.NoteSearch(state_.refreshed_ms);
    return LakeCleanup([&is_unfinished = is_unfinished_, table = state_,
                        manifests = live_.manifests(), versions = std::exchange(before_expiry_, {}),
                        sweeps](const std::atomic<bool>& stop) {
      return Catching(Code::kCorrupt, table.Name(), [&]() -> Status {
        const HeadFiles live(manifests);
        const bool resumes = is_unfinished.exchange(true);
        for (const auto& before : versions)
          ARROW_RETURN_NOT_OK(DeleteExpiredFiles(table, live, *before, stop));
        is_unfinished = false;
        if (!sweeps) return Status::OK();
        ARROW_ASSIGN_OR_RAISE(const auto stored, ListOwnFolders(table));
        if (resumes) ARROW_RETURN_NOT_OK(FinishExpiries(table, live, stored, stop));
        return DeleteOrphans(table, live, stored, stop);
      });
    });
  }

  /// Runs `body` on metadata that another engine may have changed.
  template <typename Body>
  auto Inspect(const Body& body) const -> decltype(body()) {
    auto result = Catching(Code::kCorrupt, "its metadata is malformed", body);
    if (result.ok()) return result;
    return Error(CodeOf(result.status()), "{} was changed: {}; undo that, and tiering goes on",
                 state_.Name(), result.status().message());
  }

  TableState state_;
  std::optional<TableDescriptor> altered_;
  LiveFiles live_;
  std::optional<RowFinder> finder_;
  CompactionPlanner planner_{state_, live_};
  std::weak_ptr<const int64_t> compacted_snapshot_;  ///< The snapshot that a rewrite is reading.
  /// The metadata from before each expiry whose files no cleanup has taken on.
  std::vector<std::shared_ptr<const Json>> before_expiry_;
  /// A cleanup may have been cut short, by a failure or by the end of an earlier process.
  std::atomic<bool> is_unfinished_ = true;
  OrphanSchedule orphans_{state_.deps.clock, std::chrono::hours(6)};
  bool sweep_due_ = false;
  bool has_taken_columns_ = false;  ///< Until a Refresh has reported it.
};

}  // namespace

std::unique_ptr<LakeTable> OpenTable(Dependencies dependencies,
                                     std::unique_ptr<MetadataSource> metadata, LakeSource source) {
  return std::make_unique<IcebergTable>(dependencies, std::move(metadata), std::move(source));
}

}  // namespace tarn::iceberg
