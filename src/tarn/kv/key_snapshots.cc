#include "tarn/kv/key_snapshots.h"

#include <algorithm>
#include <set>

#include <nlohmann/json.hpp>
#include "tarn/base/logging.h"
#include "tarn/kv/snapshot_export.h"
#include "tarn/model/table_json.h"

namespace tarn {
namespace {

// docs/formats/metadata.md describes these.
constexpr std::string_view kSnapshotPrefix = "kv-snapshot/";
constexpr std::string_view kLeasePrefix = "kv-lease/";

std::string SnapshotKey(int64_t id) { return fmt::format("{}{}", kSnapshotPrefix, id); }
Json BucketJson(const BucketKey& bucket) {
  return {bucket.table, bucket.id.partition, bucket.id.bucket};
}
BucketKey BucketOfJson(const Json& json) { return {json.at(0), {json.at(1), json.at(2)}}; }

}  // namespace

Status KeySnapshots::Load() { return Read() & RemoveTree(deps_.disk, options_.scratch); }

Status KeySnapshots::Read() {
  const MutexLock lease_lock(lease_mutex_);
  ARROW_ASSIGN_OR_RAISE(const auto snapshots, deps_.meta.List(std::string(kSnapshotPrefix)));
  ARROW_ASSIGN_OR_RAISE(const auto leases, deps_.meta.List(std::string(kLeasePrefix)));
  const MutexLock lock(mutex_);
  snapshots_.clear();
  leases_.clear();
  return Catching(Code::kCorrupt, "the record of a key snapshot or a lease", [&] {
    mutex_.AssumeHeld();
    lease_mutex_.AssumeHeld();
    for (const MetaStore::Entry& entry : snapshots) {
      const Json json = Json::parse(entry.value);
      const KeySnapshot snapshot{
          json.at("id"),
          BucketOfJson(json.at("bucket")),
          json.at("offset"),
          json.at("uri"),
          json.at("files"),
          json.at("made"),
          options_.shared ? json.value("used", int64_t{0}) : deps_.clock.NowMs(),
          entry.revision,
          json.at("crc")};
      snapshots_[{snapshot.bucket, snapshot.id}] = snapshot;
    }
    for (const MetaStore::Entry& entry : leases) {
      const Json json = Json::parse(entry.value);
      Lease& lease = leases_[entry.key.substr(kLeasePrefix.size())] = {json.at("ends")};
      for (const Json& held : json.at("snapshots"))
        lease.snapshots[BucketOfJson(held.at(0))] = held.at(1);
    }
    return Status::OK();
  });
}

Status KeySnapshots::Verify(const KeySnapshot& snapshot) const {
  const auto crc = CrcOfExport(deps_.store, snapshot.uri, snapshot.files);
  ARROW_RETURN_NOT_OK(IgnoreMissing(crc.status()));
  if (crc.ok() && *crc == snapshot.crc) return Status::OK();
  return Error(Code::kCorrupt, "the key snapshot {} is damaged", snapshot.uri);
}

Result<size_t> KeySnapshots::VerifyAll(TableId table) const {
  MutexLock lock(mutex_);
  auto snapshots = snapshots_;
  lock.unlock();
  std::erase_if(snapshots, [&](const auto& entry) {
    return entry.second.bucket.table != table || entry.second.files.empty();
  });
  for (const auto& [name, snapshot] : snapshots) ARROW_RETURN_NOT_OK(Verify(snapshot));
  return snapshots.size();
}

Status KeySnapshots::Store(KeySnapshot& snapshot) {
  const Json json{{"id", snapshot.id},         {"bucket", BucketJson(snapshot.bucket)},
                  {"offset", snapshot.offset}, {"uri", snapshot.uri},
                  {"files", snapshot.files},   {"made", snapshot.made_ms},
                  {"used", snapshot.used_ms},  {"crc", snapshot.crc}};
  const std::string key = SnapshotKey(snapshot.id);
  MetaStore::Transaction change{.changes = {{key, DumpJson(json)}}};
  if (options_.shared) change.expect.emplace_back(key, snapshot.revision);
  ARROW_RETURN_NOT_OK(deps_.meta.Commit(change));
  ARROW_ASSIGN_OR_RAISE(const auto stored, deps_.meta.Get(key));
  if (!stored || stored->value != change.changes[0].value)
    return Error(Code::kStale, "another node has changed snapshot {}", snapshot.id);
  snapshot.revision = stored->revision;
  const MutexLock lock(mutex_);
  snapshots_[{snapshot.bucket, snapshot.id}] = snapshot;
  return Status::OK();
}

Result<std::optional<KeySnapshot>> KeySnapshots::Latest(const TablePath& table,
                                                        const BucketLog& log, KeyBucket& keys) {
  const BucketKey& bucket = log.key();
  const int64_t now = deps_.clock.NowMs();
  if (log.durable_offset() == 0) return std::nullopt;
  ARROW_RETURN_NOT_OK(Refresh());
  std::optional<Name> recent;
  {
    const MutexLock lock(mutex_);
    for (auto at = snapshots_.lower_bound({bucket, 0});
         !recent && at != snapshots_.end() && at->first.first == bucket; ++at) {
      const KeySnapshot& old = at->second;
      // A start may move keys between buckets, which a reader of an earlier snapshot would have
      // to follow in the right order across their changelogs.
      const bool is_young =
          old.made_ms >= started_ms_ && deps_.clock.Since(old.made_ms) < options_.reuse_time;
      if (!old.files.empty() && old.offset >= std::max(log.repaired_offset(), log.floor_offset()) &&
          (old.offset >= log.durable_offset() || is_young))
        recent = at->first;
    }
  }
  if (recent) {
    ARROW_ASSIGN_OR_RAISE(KeySnapshot old, Use(*recent));
    // A client's RocksDB takes some damage to a manifest for an empty database.
    const Status verified = Verify(old);
    if (verified.ok()) return old;
    if (CodeOf(verified) != Code::kCorrupt) return verified;
    LogWarning("{}; making a new one", verified.message());
    old.files.clear();
    ARROW_RETURN_NOT_OK(Delete(old));
  }
  // The record comes first: it holds the changelog, and tells what a crash has left behind.
  KeySnapshot snapshot{
      .bucket = bucket, .offset = keys.flushed_offset(), .made_ms = now, .used_ms = now};
  ARROW_ASSIGN_OR_RAISE(snapshot.id, deps_.meta.AllocateIds("kv-snapshot", 1));
  snapshot.uri = fmt::format("{}/kv/{}/{}/{}", options_.root, table.database, table.table,
                             deps_.random.NextUuid());
  ARROW_RETURN_NOT_OK(Store(snapshot));
  ARROW_ASSIGN_OR_RAISE(KeyCursor cursor, keys.OpenCursor());
  ARROW_ASSIGN_OR_RAISE(snapshot.files,
                        ExportKeys(cursor, deps_.rocks, deps_.disk, options_.scratch, deps_.store,
                                   snapshot.uri, stop_, snapshot.crc));
  snapshot.offset = cursor.offset();
  snapshot.used_ms = deps_.clock.NowMs();
  ARROW_RETURN_NOT_OK(Store(snapshot));
  return snapshot;
}

Result<KeySnapshot> KeySnapshots::Find(const BucketKey& bucket, int64_t id) {
  ARROW_RETURN_NOT_OK(Refresh());
  return Use({bucket, id});
}

Result<KeySnapshot> KeySnapshots::Use(const Name& name) {
  MutexLock lock(mutex_);
  const auto found = snapshots_.find(name);
  if (found == snapshots_.end() || found->second.files.empty()) {
    return Error(Code::kKvSnapshotNotExist,
                 "{} has no snapshot {}; one that is neither leased nor read is deleted",
                 name.first.ToString(), name.second);
  }
  const int64_t before = std::exchange(found->second.used_ms, deps_.clock.NowMs());
  KeySnapshot snapshot = found->second;
  lock.unlock();
  if (!options_.shared || snapshot.used_ms - before <= options_.idle_time.count() / 10)
    return snapshot;
  // Another node has used it too, or has begun to delete it.
  ARROW_RETURN_NOT_OK(Recode(Store(snapshot), Code::kStorage, "try again"));
  return snapshot;
}

Status KeySnapshots::StoreLease(const std::string& name, Lease lease) {
  MetaStore::Change change{std::string(kLeasePrefix) + name};
  Json json{{"ends", lease.ends_ms}};
  for (const auto& [bucket, id] : lease.snapshots)
    json["snapshots"].push_back(Json::array({BucketJson(bucket), id}));
  if (!lease.snapshots.empty()) change.value = DumpJson(json);
  ARROW_RETURN_NOT_OK(deps_.meta.Apply(std::move(change)));
  leases_.erase(name);
  if (!lease.snapshots.empty()) leases_[name] = std::move(lease);
  return Status::OK();
}

Result<KeySnapshots::Ids> KeySnapshots::Acquire(const std::string& lease, Millis duration,
                                                const Ids& snapshots) {
  constexpr Millis kLongest = std::chrono::years(100);
  ARROW_RETURN_NOT_OK(Refresh());
  const MutexLock lock(lease_mutex_);
  Lease next = leases_.contains(lease) ? leases_.at(lease) : Lease();
  next.ends_ms = deps_.clock.NowMs() + std::clamp(duration, Millis(0), kLongest).count();
  Ids gone;
  for (const auto& [bucket, id] : snapshots) {
    const Status used = Use({bucket, id}).status();
    if (CodeOf(used) != Code::kKvSnapshotNotExist) ARROW_RETURN_NOT_OK(used);
    (used.ok() ? next.snapshots : gone)[bucket] = id;
  }
  ARROW_RETURN_NOT_OK(StoreLease(lease, std::move(next)));
  return gone;
}

Status KeySnapshots::Release(const std::string& lease, const std::vector<BucketKey>& buckets) {
  ARROW_RETURN_NOT_OK(Refresh());
  const MutexLock lock(lease_mutex_);
  if (!leases_.contains(lease)) return Status::OK();
  Lease next = leases_.at(lease);
  for (const BucketKey& bucket : buckets) next.snapshots.erase(bucket);
  return StoreLease(lease, std::move(next));
}

Status KeySnapshots::DropLease(const std::string& lease) {
  const MutexLock lock(lease_mutex_);
  return StoreLease(lease, {});
}

std::set<TableId> KeySnapshots::TablesOf(const std::string& lease) {
  const MutexLock lock(lease_mutex_);
  std::set<TableId> tables;
  if (const auto found = leases_.find(lease); found != leases_.end()) {
    for (const auto& [bucket, id] : found->second.snapshots) tables.insert(bucket.table);
  }
  return tables;
}

Offset KeySnapshots::HeldOffset(const BucketKey& bucket) const {
  const MutexLock lock(mutex_);
  Offset offset = Offset::Max();
  for (auto at = snapshots_.lower_bound({bucket, 0});
       at != snapshots_.end() && at->first.first == bucket; ++at)
    offset = std::min(offset, at->second.offset);
  return offset;
}

Offset KeySnapshots::FurthestOffset(const BucketKey& bucket) const {
  const MutexLock lock(mutex_);
  Offset offset;
  for (auto at = snapshots_.lower_bound({bucket, 0});
       at != snapshots_.end() && at->first.first == bucket; ++at)
    offset = std::max(offset, at->second.offset);
  return offset;
}

Status KeySnapshots::Delete(KeySnapshot& snapshot) {
  const Status marked = Store(snapshot);
  if (CodeOf(marked) == Code::kStale) return Status::OK();  // It has just been used.
  ARROW_RETURN_NOT_OK(marked);
  ARROW_RETURN_NOT_OK(deps_.store.DeleteAll(snapshot.uri));
  ARROW_RETURN_NOT_OK(deps_.meta.Apply({SnapshotKey(snapshot.id)}));
  const MutexLock lock(mutex_);
  snapshots_.erase({snapshot.bucket, snapshot.id});
  return Status::OK();
}

Status KeySnapshots::Expire(const std::function<bool(const BucketKey&)>& exists) {
  ARROW_RETURN_NOT_OK(Refresh());
  const int64_t now = deps_.clock.NowMs();
  std::vector<KeySnapshot> unneeded;
  {
    const MutexLock lease_lock(lease_mutex_);
    std::set<Name> leased;
    for (const auto& [name, lease] : std::map(leases_)) {
      if (lease.ends_ms > now) leased.insert(lease.snapshots.begin(), lease.snapshots.end());
      if (lease.ends_ms <= now) ARROW_RETURN_NOT_OK(StoreLease(name, {}));
    }
    const MutexLock lock(mutex_);
    for (auto& [name, snapshot] : snapshots_) {
      const bool is_wanted =
          leased.contains(name) || now - snapshot.used_ms < options_.idle_time.count();
      // One with no files may be still being written by another node.
      if (is_wanted && (options_.shared || !snapshot.files.empty()) && exists(snapshot.bucket))
        continue;
      snapshot.files.clear();
      snapshot.used_ms = 0;
      unneeded.push_back(snapshot);
    }
  }
  for (KeySnapshot& snapshot : unneeded) ARROW_RETURN_NOT_OK(Delete(snapshot));
  return Status::OK();
}

}  // namespace tarn
