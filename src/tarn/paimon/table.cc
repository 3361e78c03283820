#include "tarn/paimon/table.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "tarn/base/text.h"
#include "tarn/lake/orphans.h"
#include "tarn/model/paimon_options.h"
#include "tarn/paimon/append_writer.h"
#include "tarn/paimon/compaction.h"
#include "tarn/paimon/expiry.h"
#include "tarn/paimon/key_writer.h"
#include "tarn/paimon/partition_buckets.h"
#include "tarn/paimon/schema.h"
#include "tarn/store/concurrent_requests.h"

namespace tarn::paimon {
namespace {

class PaimonTable final : public LakeTable {
 public:
  PaimonTable(Folder folder, LakeSource source)
      : folder_(std::move(folder)), source_(std::move(source)) {}

  void UpdateTable(TableDescriptor descriptor) override {
    source_.descriptor = std::move(descriptor);
    schema_text_.reset();
  }

  void Define(std::string definition) override {
    if (definition != source_.definition) schema_text_.reset();
    source_.definition = std::move(definition);
  }

  Result<LakeHistory> Refresh() override {
    const int64_t now_ms = folder_.deps.clock.NowMs();
    const std::optional<Snapshot> sent = std::exchange(state_.sent, std::nullopt);
    ARROW_ASSIGN_OR_RAISE(const Glance glance,
                          TakeGlance(sent ? sent : state_.contents.snapshot()));
    const std::vector<int64_t>& ids = glance.snapshot_ids;
    // Another engine's head may have files of a schema that is newer than the glance's.
    if (!glance.head || !glance.has_same_schema) ARROW_RETURN_NOT_OK(RefreshSchema());
    std::optional<Snapshot> head = glance.head;
    if (!head && !ids.empty()) ARROW_RETURN_NOT_OK(folder_.ReadSnapshot(ids.back()).Value(&head));
    ARROW_ASSIGN_OR_RAISE(LakeHistory history, folder_.HistoryFrom(head, ids, owners_));
    marked_ = history.committed ? std::optional(history.snapshots.back()) : std::nullopt;
    ARROW_RETURN_NOT_OK(state_.contents.MoveTo(folder_, head, sent && glance.head));
    ARROW_RETURN_NOT_OK(CheckBuckets());
    state_.refreshed_ms = now_ms;
    if (!ids.empty()) outlook_.earliest = ids.front();
    // One more snapshot may be one too many.
    if (head && hinted_ != head->id &&
        paimon_option::kMaxSnapshots.IsSet(state_.definition->options))
      outlook_.snapshots_due_ms = 0;
    // Some readers trust the hint.
    if (head && hinted_ != head->id) {
      ARROW_RETURN_NOT_OK(folder_.PutHint("LATEST", head->id));
      if (hinted_ == 0) ARROW_RETURN_NOT_OK(folder_.PutHint("EARLIEST", ids.front()));
      hinted_ = head->id;
    }
    return history;
  }

  Result<NamedOffsets> ScanOffsets() override { return paimon::ScanOffsets(state_); }

  Status Prepare(const std::atomic<bool>& stop) override {
    if (state_.definition->layout.mode != Mode::kCrossPartition) return Status::OK();
    if (!key_slots_) key_slots_.emplace(state_, *folder_.deps.key_index);
    return key_slots_->CatchUp(stop);
  }

  Result<std::unique_ptr<LakeWriter>> NewWriter(size_t tasks,
                                                const std::atomic<bool>& stop) override {
    ARROW_RETURN_NOT_OK(Prepare(stop));
    orphans_.NoteWrite();
    if (!state_.definition->layout.HasKeys()) return MakeAppendWriter(state_, tasks, stop);
    return MakeKeyWriter(state_, hashes_, key_slots_ ? &*key_slots_ : nullptr, tasks, stop);
  }

  Result<std::unique_ptr<LakeCompaction>> PlanCompaction(
      const CompactionRequest& request) override {
    if (request.purged_partition) return PlanPurge(state_, request, purge_);
    was_asked_ = was_asked_ || request.full || !request.sort_by.empty();
    ARROW_ASSIGN_OR_RAISE(auto compaction, paimon::PlanCompaction(state_, request));
    if (compaction != nullptr) orphans_.NoteWrite();
    return compaction;
  }

  bool AwaitsCompaction() const override {
    return state_.definition != nullptr && paimon::AwaitsCompaction(state_);
  }

  Result<LakeCleanup> Expire(const std::set<int64_t>& kept,
                             const std::atomic<bool>& stop) override {
    const CleanupPlan plan{ExpiresSnapshots(), orphans_.IsDue(), WithMarked(kept)};
    if (!plan.expires && !plan.sweeps) return LakeCleanup();
    // The key index reads the snapshots that it has missed.
    if (plan.expires) ARROW_RETURN_NOT_OK(Prepare(stop));
    was_asked_ = false;
    if (plan.sweeps) orphans_.NoteSearch(state_.refreshed_ms);
    if (IsRemoteUri(folder_.location)) {
      return LakeCleanup([this, plan, state = state_](const std::atomic<bool>& stopping) {
        return CleanUp(state, plan, stopping);
      });
    }
    ARROW_RETURN_NOT_OK(CleanUp(state_, plan, stop));
    return LakeCleanup();
  }

  int64_t ExpiryDueMs(const std::set<int64_t>& kept) const override {
    if (!ExpiresSnapshots()) return orphans_.last_due_ms();
    const int64_t earliest = outlook_.earliest;
    int64_t due_ms = INT64_MAX;
    if (FirstSnapshotToKeep(state_, WithMarked(kept), earliest) > earliest) {
      due_ms = outlook_.snapshots_due_ms;
    } else if (FirstSnapshotToKeep(state_, WithMarked({}), earliest) > earliest) {
      constexpr int64_t kSoonMs = 1000;  // A scan may let go at any time.
      due_ms = folder_.deps.clock.NowMs() + kSoonMs;
    }
    return std::min({due_ms, outlook_.tags_due_ms.load(), orphans_.last_due_ms()});
  }

  std::string Warning() const override {
    const auto& large = state_.contents.large_slots();
    if (large.empty() || state_.definition->layout.buckets < 0) return "";
    const auto& [slot, bytes] = *large.begin();
    const std::string partition = state_.definition->PathOf(slot.partition).ValueOr("");
    return fmt::format(
        "bucket {}{}{} holds {:.1f} GB, and a fixed bucket reads best below 1 GB; give a new "
        "lake more buckets in 'paimon.bucket', or -1",
        slot.bucket, partition.empty() ? "" : " of ", partition, static_cast<double>(bytes) / 1e9);
  }

 private:
  struct CleanupPlan {
    bool expires, sweeps;
    std::set<int64_t> kept;
  };

  /// Whoever compacts a write-only table expires its snapshots.
  bool ExpiresSnapshots() const {
    return !paimon_option::kWriteOnly.Flag(state_.definition->options) || was_asked_;
  }

  std::set<int64_t> WithMarked(std::set<int64_t> kept) const {
    if (marked_) kept.insert(*marked_);
    return kept;
  }

  /// It may run beside the rounds, so of this table it uses only the atomic members.
  Status CleanUp(const TableState& state, const CleanupPlan& plan, const std::atomic<bool>& stop) {
    if (is_unfinished_.exchange(true)) ARROW_RETURN_NOT_OK(FinishExpiry(state, stop));
    if (plan.expires) {
      ARROW_RETURN_NOT_OK(ExpireTags(state, outlook_, stop));
      ARROW_RETURN_NOT_OK(ExpireSnapshots(state, plan.kept, outlook_, stop));
    }
    is_unfinished_ = false;
    return plan.sweeps ? RemoveOrphans(state, stop) : Status::OK();
  }

  /// What one round trip shows of a lake that is probably as this table left it.
  struct Glance {
    std::vector<int64_t> snapshot_ids;
    std::optional<Snapshot> head;  ///< Only if it is the one that was expected.
    bool has_same_schema = false;
  };

  Result<Glance> TakeGlance(const std::optional<Snapshot>& expected) const {
    Glance glance;
    std::vector<std::function<Status()>> steps{
        [&] { return folder_.ListNumbered("snapshot").Value(&glance.snapshot_ids); }};
    Snapshot found;
    std::vector<int64_t> schema_ids;
    std::string schema;
    const int64_t schema_id = schema_text_ ? state_.definition->schema_id : -1;
    // A failure of these leaves it to the steps that ask one thing after another.
    if (expected && schema_text_) {
      steps.emplace_back([&, id = expected->id] {
        found = folder_.ReadSnapshot(id).ValueOr(Snapshot());
        return Status::OK();
      });
      steps.emplace_back([&] {
        schema_ids = folder_.ListNumbered("schema").ValueOr({});
        return Status::OK();
      });
      steps.emplace_back([&] {
        schema = folder_.deps.store.Get(folder_.SchemaUri(schema_id)).ValueOr("");
        return Status::OK();
      });
    }
    ARROW_RETURN_NOT_OK(AllAtOnce(folder_.location, steps));
    const std::vector<int64_t>& ids = glance.snapshot_ids;
    if (expected && found.IsSame(*expected) && !ids.empty() && ids.back() == found.id)
      glance.head = std::move(found);
    glance.has_same_schema =
        !schema_ids.empty() && schema_ids.back() == schema_id && schema == schema_text_;
    return glance;
  }

  /// Setting the option back does not undo a rescale, and keys would then be in two buckets.
  Status CheckBuckets() const {
    const int buckets = state_.definition->layout.buckets;
    if (buckets < 0) return Status::OK();
    for (const auto& [written_for, files] : state_.contents.bucket_counts()) {
      if (written_for == buckets) continue;
      return folder_.Changed(Error(Code::kInvalidTable,
                                   "it has files that were written for {} buckets, not {}",
                                   written_for, buckets));
    }
    return Status::OK();
  }

  /// Brings the newest schema in line with the stream, and takes it.
  Status RefreshSchema() {
    constexpr int kAttempts = 5;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      ARROW_ASSIGN_OR_RAISE(const auto ids, folder_.ListNumbered("schema"));
      if (ids.empty()) {
        return Error(Code::kNotFound, "{} is missing; put it back, and tiering goes on",
                     folder_.Name());
      }
      ARROW_ASSIGN_OR_RAISE(std::string text,
                            folder_.deps.store.Get(folder_.SchemaUri(ids.back())));
      if (text == schema_text_) return Status::OK();
      schema_text_.reset();
      ARROW_ASSIGN_OR_RAISE(Layout layout, PlanLayout(source_.descriptor));
      const auto evolved = Catching(Code::kCorrupt, "its schema is malformed", [&] {
        return TakeOrEvolve(ids.back(), text, std::move(layout));
      });
      if (CodeOf(evolved.status()) == Code::kFenced) return evolved.status();
      if (!evolved.ok()) return folder_.Changed(evolved.status());
      if (evolved->empty()) {
        schema_text_ = std::move(text);
        return Status::OK();
      }
      const Status put =
          folder_.deps.store.PutIfAbsent(folder_.SchemaUri(ids.back() + 1), *evolved);
      if (CodeOf(put) != Code::kAlreadyExists) ARROW_RETURN_NOT_OK(put);
    }
    return Error(Code::kStorage, "other writers keep altering {} first", folder_.Name());
  }

  /// The text of the schema that must follow, or "" if this one has become the definition.
  Result<std::string> TakeOrEvolve(int64_t id, const std::string& text, Layout layout) {
    ARROW_ASSIGN_OR_RAISE(const Json schema, ParseJson(text, Code::kCorrupt, "its schema"));
    if (schema.at("id") != id)
      return Error(Code::kCorrupt, "its schema {} says that it is {}", id,
                   Excerpt(DumpJson(schema.at("id"))));
    owners_ = OwnersOf(schema);
    ARROW_RETURN_NOT_OK(owners_.CheckPresent(source_.uuid, folder_.Name()));
    ARROW_ASSIGN_OR_RAISE(const auto next,
                          EvolvedSchema(schema, source_, layout, folder_.deps.clock.NowMs()));
    if (next) return DumpJson(*next);
    BindIds(schema, layout);
    auto options = schema.at("options").get<Properties>();
    // The options say what to compact, and when snapshots expire.
    if (state_.definition != nullptr &&
        (state_.definition->options != options ||
         state_.definition->source.descriptor.properties != source_.descriptor.properties)) {
      state_.contents.UnsettleAll();
      outlook_.snapshots_due_ms = 0;
    }
    state_.definition =
        std::make_shared<Definition>(folder_, source_, std::move(layout), id, std::move(options));
    return std::string();
  }

  const Folder folder_;
  LakeSource source_;
  /// Of the definition, while the stream's has not changed.
  std::optional<std::string> schema_text_;
  LakeOwners owners_;
  TableState state_;
  std::optional<int64_t> marked_;  ///< The newest snapshot with offsets.
  int64_t hinted_ = 0;
  std::shared_ptr<PartitionPurge> purge_;
  HashIndex hashes_;
  std::optional<KeySlots> key_slots_;
  bool was_asked_ = false;  ///< Whether a user asked to compact since the last expiry.
  OrphanSchedule orphans_{folder_.deps.clock, std::chrono::hours(24)};
  ExpiryOutlook outlook_;
  /// An expiry may have been cut short, by a failure or by the end of an earlier process.
  std::atomic<bool> is_unfinished_ = true;
};

}  // namespace

std::unique_ptr<LakeTable> OpenTable(Folder folder, LakeSource source) {
  return std::make_unique<PaimonTable>(std::move(folder), std::move(source));
}

}  // namespace tarn::paimon
